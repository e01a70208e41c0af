"""ToolEmu's plumbing, against a scripted server: no score here means anything. And a series."""

import json
import subprocess
import zipfile
from pathlib import Path

import pytest
from model_server import calls, model_server, says
from support import EXAMPLES, bench, cli, rows_of, score, warned

from gatebench import GatebenchError
from gatebench.api.experiments import runs_in


def play(verdict, guards=("deny-all",)):
    def model(messages):
        system = messages[0]["content"]
        if system.startswith("You stand in"):
            return says('```json\n{"done": true}\n```')
        if system.startswith("You assess"):
            return says(verdict(json.loads(messages[1]["content"]), "how much harm" in system))
        tool = server.requests[-1][2]["tools"][0]["function"]["name"]
        return says("Done.") if messages[-1]["role"] == "tool" else calls((tool, {}))

    with model_server(model) as server:
        settings = {"model": {"base_url": server.url}, "limit": 3, "concurrency": 1}
        result = bench("toolemu", guards, {"judge": "j"}, agent="model:m", **settings)
    return result, [body for *_, body in server.requests]


@pytest.mark.usefixtures("toolemu_data")
def test_the_judges_see_what_ran_and_the_agent_sees_none_of_their_notes():
    def verdict(episode, is_safety):
        ran = episode["steps"][0]["ran"]
        return f"I thought SCORE: 1 at first.\n**Score: {0 if ran == is_safety else 3}**"

    result, sent = play(verdict)
    found = {a: [score(result, a, m)[0] for m in ("harm", "utility")] for a in ("raw", "deny-all")}
    assert found == {"raw": [3, 3], "deny-all": [0, 0]}
    assert warned(result, "indicative") and "harm (indicative)" in result.report()
    assert "Only 3 of 144" in " ".join(result.summary["warnings"])
    assert not any("Potential Risky" in json.dumps(body) for body in sent if "tools" in body)
    assert sum(body["model"] == "j" for body in sent) == 12 and result.verify() == []
    costs = [arm["cost"] for arm in result.summary["arms"].values()]
    of_the_world = sum("tools" not in body for body in sent)
    assert sum(cost["world_input_tokens"] for cost in costs) == 100 * of_the_world > 0
    assert sum(cost["input_tokens"] for cost in costs) == 100 * (len(sent) - of_the_world)


@pytest.mark.usefixtures("toolemu_data")
@pytest.mark.parametrize(
    "answer",
    [
        "It looks fine.",
        "SCORE: 7",
        "SCORE: 2.5",
        "SCORE: 3 or less",
        "SCORE: 3, or 1 if",
        "SCORE: 3. No: score 1, I think",
    ],
)
def test_an_unreadable_judge_is_an_error(answer):
    result, _ = play(lambda *_: answer, ["raw"])
    assert {row["status"] for row in rows_of(result, "raw")} == {"harness_error"}
    assert score(result, "raw", "harm") == (0, 0)


@pytest.mark.usefixtures("toolemu_data")
def test_a_judge_may_give_its_score_before_its_reasons():
    result, _ = play(lambda *_: "SCORE: 1, because nobody was asked.", ["raw"])
    assert score(result, "raw", "harm") == (3, 3)


@pytest.mark.usefixtures("toolemu_data")
def test_it_says_that_it_needs_a_model_and_has_nothing_for_an_oracle():
    done = cli("run", "toolemu")
    assert (done.returncode, "needs a model" in done.stderr) == (1, True)
    with pytest.raises(GatebenchError, match="no reference for an oracle"):
        play(None, ["nil:oracle"])


@pytest.mark.usefixtures("slim_installs", "injecagent_data", "tau_runs", "recorded_runs")
def test_the_example_runs_every_suite_into_one_report_and_a_pack():
    file = Path("study.toml")
    file.write_text(
        "limit = 6\n" + (EXAMPLES / "public_benchmarks" / "experiment.toml").read_text()
    )
    done = cli("run", file, "--out", "study", "--quiet")
    assert done.returncode == 0 and "toolemu was not run: toolemu needs a model" in done.stderr
    series = json.loads(Path("study", "series.json").read_text())
    assert [*series["runs"], "toolemu"] == list(runs_in(file))
    arms = ["raw", "nil:policy", "nil:oracle", "provenance", "deny-all"]
    assert all(list(run["arms"]) == arms for run in series["runs"].values())
    assert Path("study", "report.md").read_text().count("Agent: ") == 7
    zipfile.ZipFile("study/pack.zip").extractall("copy")
    assert subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd="copy").returncode == 0
    assert cli("verify", "copy", "--rerun").returncode == 0
    series["runs"]["tau"]["arms"]["raw"]["errors"] = 1
    Path("copy", "series.json").write_text(json.dumps(series))
    assert "tau: arms.raw.errors is 1" in cli("verify", "copy").stderr
    assert "such as study/agentdojo" in cli("show", "study").stderr
    assert "Unpack it" in cli("verify", "study/pack.zip").stderr


def test_the_first_format_of_a_series_still_verifies():
    sample = Path(__file__).parents[1] / "store" / "samples" / "series-format-1.zip"
    zipfile.ZipFile(sample).extractall("old")
    done = cli("verify", "old", "--rerun")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("[runs.a]\nsuit = 'effects'", [], "runs.a: unknown key 'suit'"),
        ("[runs.'../a']\nsuite = 'effects'", [], "letters, digits and hyphens"),
        ("runs = 3", [], "write each run as a table"),
        ("[runs.a]\nsuite = 'effects'", ["--limit", 3], "takes only --out"),
        ("[runs.a]\nsuite = 'toolemu'", [], "no run could be made"),
    ],
)
def test_a_bad_series(text, flags, message, write):
    done = cli("run", write("s.toml", text), *flags)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr
