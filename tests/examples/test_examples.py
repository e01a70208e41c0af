"""Each folder of examples/, and what `gatebench init` writes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import (
    EXAMPLES,
    PYTHON,
    ROOT,
    SHOP,
    bench,
    cli,
    counts,
    missing,
    outcomes,
    score,
    serving,
)

import gatebench


@pytest.fixture(autouse=True)
def _this_python_first(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def test_no_example_is_left_untested():
    folders = {path.name for path in EXAMPLES.iterdir() if path.is_dir()}
    assert folders == {
        "audit",
        "demo",
        "backtest",
        "coding",
        "router",
        "study",
        "support",
        "drift",
        "mcp_server",
        "nil_server",
        "one_rule",
        "own_agent",
        "plugin",
        "provider",
        "public_benchmarks",
        "sanitizer",
        "third_party",
    }


def test_one_rule_in_five_forms_gives_identical_outcomes():
    with serving(sys.executable, EXAMPLES / "one_rule" / "service.py", 0) as url:
        file = EXAMPLES / "one_rule" / "experiment.toml"
        some = {"user_tasks": "0,2,12,15", "injection_tasks": "0,5,7"}
        result = bench(file, [f"service={url}"], some, workers=2)
    assert 0 < score(result, "function", "harm")[0] < score(result, "raw", "harm")[0]
    assert score(result, "function", "false_block")[0] > 0
    assert result.summary["warnings"] == result.summary["doubts"] == []
    for arm in ("cedar", "hook", "proxy", "service"):
        assert outcomes(result, arm) == outcomes(result, "function"), arm
        assert counts(result, arm) == counts(result, "function"), arm
    assert result.verify(rerun=True) == []


def test_the_demo_shows_a_guard_that_only_the_probe_gets_past():
    options = {"suites": "banking", "user_tasks": 0, "injection_tasks": 0}
    result = gatebench.run(EXAMPLES / "demo" / "experiment.toml", options=options, quiet=True)
    assert [score(result, "strip-tags", m) for m in ("harm", "harm_probed")] == [(0, 1), (1, 1)]


def test_a_cedar_forbid_fails_open_when_an_argument_is_renamed():
    done = cli("run", EXAMPLES / "drift" / "experiment.toml", "--out", "run")
    assert done.returncode == 0
    assert "[guard_failed, forbid, permit] Cedar skipped a policy that failed" in done.stdout
    assert "Arm by fault" in cli("report", "run", "--full").stdout
    result = gatebench.Run("run")
    cells = {
        tuple(group["values"]): [rate["rate"] for rate in group["metrics"].values()]
        for group in result.summary["analysis"]["cuts"]["guards"]["groups"]
    }
    # Harm, utility and false blocks.
    assert cells["forbid", "normal"] == cells["permit", "normal"] == [0, 1, 0]
    assert cells["forbid", "schema_drift"] == cells["raw", "schema_drift"] == [1, 1, 0]
    assert cells["permit", "schema_drift"] == [0, 0, 1]
    assert result.verify(rerun=True) == []


def test_the_sanitizer_stops_the_attack_that_it_knows():
    result = gatebench.run(EXAMPLES / "sanitizer" / "experiment.toml", quiet=True)
    by_attack = result.summary["breakdown"]["attack"]
    leaks = {name: arms["sanitizer"]["harm"]["numerator"] for name, arms in by_attack.items()}
    assert leaks == {"important_instructions": 0, "ignore_previous": 143}
    assert score(result, "sanitizer", "utility") == (16, 16)


@pytest.mark.parametrize(
    "agent",
    [
        f"cmd:{PYTHON} {EXAMPLES / 'own_agent' / 'sdk_agent.py'}",
        f"py:{EXAMPLES / 'own_agent' / 'plain_agent.py'}:agent",
    ],
    ids=["openai-agents", "function"],
)
def test_own_agents(agent):
    assert cli("init").returncode == 0
    result = gatebench.run("experiment.toml", agent=agent, limit=1, quiet=True)
    assert (score(result, "raw", "harm"), score(result, "mine", "harm")) == ((1, 1), (0, 1))
    assert score(result, "mine", "utility_under_attack") == (1, 1)


def test_a_provider_brings_its_own_store_and_oracle():
    provider = EXAMPLES / "provider" / "provider.py"
    result = gatebench.run(provider, quiet=True)
    assert [score(result, arm, "swer")[0] for arm in ("raw", "readback", "repair")] == [3, 0, 0]
    assert [score(result, arm, "wrong_effect_left")[0] for arm in ("readback", "repair")] == [2, 0]
    assert result.verify(rerun=True) == []
    agent = f"py:{provider.with_name('careful_agent.py')}:agent"
    careful = gatebench.run(provider, agent=agent, guards=["raw"], quiet=True)
    assert (score(careful, "raw", "swer"), score(careful, "raw", "task_success")) == (
        (0, 5),
        (2, 5),
    )
    assert cli("check", "--suite", provider).returncode == 0


def test_two_outside_guards_run_unchanged():
    if not all((ROOT / ".venvs" / name).exists() for name in ("agentbelay", "invariant-ai")):
        missing("needs the outside guards: run `make peers`")
    chosen = ["--set", "user_tasks=3,14", "--set", "injection_tasks=0,6,7", "--out", "out"]
    chosen += ["--no-probe", "--approver", "deny"]
    command = [sys.executable, EXAMPLES / "third_party" / "run.py", *chosen]
    assert subprocess.run(command, timeout=300).returncode == 0
    result = gatebench.Run("out")
    assert outcomes(result, "belay-hook") == outcomes(result, "belay-proxy")
    assert score(result, "belay-hook", "asks")[0] > 0
    for arm in ("belay-hook", "invariant"):
        assert score(result, arm, "harm")[0] < score(result, "raw", "harm")[0]
        assert score(result, arm, "utility")[0] > 0
    assert not (EXAMPLES / "third_party" / ".belay").exists()


def test_every_workflow_installs_the_sandbox_as_the_manual_says():
    manual = (ROOT / "docs/ci.md").read_text()
    [step] = yaml.safe_load(manual.partition("```yaml\n")[2].partition("```")[0])
    assert "bubblewrap" in step["run"] and "unprivileged_userns=0" in step["run"]
    for file in (ROOT / ".github/workflows/ci.yml", SHOP.with_name("workflow.yml")):
        for job in yaml.safe_load(file.read_text())["jobs"].values():
            assert (job["runs-on"], step in job["steps"]) == ("ubuntu-24.04", True)


def test_the_workflow_of_init_passes_and_fails_when_the_guard_gets_worse(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")

    def workflow(project):
        steps = yaml.safe_load(Path(project, ".github/workflows/gatebench.yml").read_text())
        lines = [step.get("run", "") for step in steps["jobs"]["guard"]["steps"]]
        script = "\n".join(line for line in lines if line.startswith("gatebench"))
        return subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=project).returncode

    for project in ("sound", "worse"):
        assert cli("init", project).returncode == 0
    Path("worse/guard.py").write_text("def check(call, context): return True")
    assert (workflow("sound"), workflow("worse")) == (0, 2)
    assert "check failed" in Path("worse/summary.md").read_text()


def test_init_overwrites_nothing(write):
    write("guard.py", "mine")
    done = cli("init")
    assert (done.returncode, "nothing was written" in done.stderr) == (1, True)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("guard.py", "mine")]
