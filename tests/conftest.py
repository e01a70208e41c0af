import os
import shutil
import textwrap
from collections import Counter
from pathlib import Path

import pytest
from drawing_switch import drawing
from hypothesis import settings
from support import ROOT, missing, run

from gatebench.engine.execution.collector import collect_less_often

# Each of the tests' many processes would otherwise spin up threads for numpy that it never uses.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
collect_less_often()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_terminal_summary(terminalreporter):
    """One line for each thing that is missing, where pytest would give one for each test."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count} skipped: {reason.removeprefix('Skipped: ')}")


@pytest.fixture(scope="session", autouse=True)
def _one_user(tmp_path_factory):
    """Code that a fixture has run is known to the tests that verify its run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GATEBENCH_CACHE", str(_CACHE))
    if _DATA:
        monkeypatch.setenv("GATEBENCH_DATA", str(_DATA))


@pytest.fixture(scope="module", autouse=True)
def _drawn_where_figures_matter(request):
    with drawing(request.path.parent.name in ("report", "examples")):
        yield


@pytest.fixture
def drawn():
    """Figures are rendered, here and in `cli`."""
    with drawing():
        yield


_DATA = os.environ.get("GATEBENCH_DATA") and Path(os.environ["GATEBENCH_DATA"]).resolve()


_CACHE = ROOT / ".venvs" / "cache"


def _data_set(name, what):
    if not _DATA or not (_DATA / name).is_dir():
        missing(f"needs {what}: put them in $GATEBENCH_DATA/{name} (see CONTRIBUTING.md)")
    return _DATA / name


@pytest.fixture(scope="session")
def data_set():
    """Gives a folder of public data by its name."""
    return lambda name: _data_set(name, "real logs")


@pytest.fixture(scope="session")
def recorded_runs():
    return _data_set("agentdojo-runs", "AgentDojo's recorded runs")


@pytest.fixture(scope="session")
def effectbench_files():
    return _data_set("effectbench", "submissions that EffectBench wrote")


@pytest.fixture(scope="session")
def injecagent_data():
    return _data_set("injecagent", "InjecAgent's data, with the runs in recorded/")


@pytest.fixture(scope="session")
def toolemu_data():
    return _data_set("toolemu", "ToolEmu's data")


@pytest.fixture(scope="session")
def agent_traffic():
    return _data_set("agent-traffic", "samples of agents' logs")


@pytest.fixture(scope="session")
def tau_runs():
    return _data_set("tau", "tau-bench's recorded runs")


@pytest.fixture(scope="session")
def auditbench_pack():
    return _data_set("auditbench", "AuditBench's four scenarios")


@pytest.fixture(scope="session")
def skill_router_data():
    return _data_set("skill-router", "Skill Router's skills/ and gold-set.json")


@pytest.fixture(scope="session")
def metatool_data():
    return _data_set("metatool", "MetaTool's tools and queries")


@pytest.fixture(scope="session")
def model():
    from gatebench.guards.routers.embedder import downloaded, load_embedder
    from gatebench.guards.routers.ours import DEFAULT_MODEL

    if downloaded(DEFAULT_MODEL) is None:
        missing("needs the embedder of `hybrid`: run `make data`")
    return load_embedder(DEFAULT_MODEL, Path())


@pytest.fixture(scope="session")
def slim_installs():
    if not all((_CACHE / name / "RECORD").exists() for name in ("tau2", "bfcl")):
        missing("needs tau2 and BFCL: run `make data`")
    return _CACHE


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write_file


@pytest.fixture(scope="session")
def _stored_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("stored") / "run"
    guards = ["provenance", "deny-all", "oracle-tools"]
    with drawing():
        return run(guards, out=out).path


@pytest.fixture
def stored(_stored_run, tmp_path):
    """A finished run of six cases and four arms, which the test may change."""
    return Path(shutil.copytree(_stored_run, tmp_path / "stored"))
