import copy
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, SHOP, cli, effects

from gatebench import GatebenchError
from gatebench.api.exporting import export_run
from gatebench.api.submissions.bundle import verify_bundle
from gatebench.api.submissions.reading import verify_file
from gatebench.base.jsondata import differences
from gatebench.suites.effects.effectbench.verify import verify_effectbench


@pytest.fixture(scope="module")
def anchor(tmp_path_factory):
    return effects("anchor", ["readback"], trials=2, out=tmp_path_factory.mktemp("anchor")).path


@pytest.fixture(scope="module")
def bundle(anchor):
    return json.loads(export_run(anchor, "gatebench", None, None, "", ""))


@pytest.fixture(scope="module")
def shaped(anchor):
    return json.loads(export_run(anchor, "effectbench", "raw", None, "", ""))


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[key], (*path, key))
    else:
        yield path


def edited(content, path, how):
    content = holder = copy.deepcopy(content)
    for key in path[:-1]:
        holder = holder[key]
    old = holder[path[-1]]
    if how == "remove":
        del holder[path[-1]]
    elif isinstance(old, bool):
        holder[path[-1]] = not old
    else:
        holder[path[-1]] = old + "x" if isinstance(old, str) else (old or 0) + how
    return content


def test_effectbenchs_own_files_verify(effectbench_files):
    for name in ("screen_only.json", "effect_verified.json"):
        assert cli("verify", effectbench_files / name).returncode == 0


def test_each_tampered_file_is_refused_with_its_row_or_figure(effectbench_files):
    named = {
        "results.": "arm_no_rows cells cells_removed ci denominator "
        "gap_counts_variants numerator pass_hat_k rate",
        "episodes": "dropped_recomputed dropped_stale_results duplicated_recomputed "
        "extra_row_key no_rows",
        "episodes[10] (": "other_arm relabel_recomputed",
        "lacks 90 rows": "unknown_task",
        "reproducibility": "fingerprint_missing fingerprint_wrong repro_missing trials_seeds_major",
        "`results`": "results_null",
        "submission_version": "version2",
    }
    places = {name: place for place, names in named.items() for name in names.split()}
    files = sorted((effectbench_files / "tampered").iterdir())
    assert [file.stem for file in files] == sorted(places)
    assert len(files) == 23
    for file in files:
        assert places[file.stem] in verify_file(file, False, None).problems[0], file.name


def test_our_export_has_effectbenchs_shape_and_figures_under_our_own_pack(effectbench_files):
    result = effects("anchor", ["readback"], trials=10)
    for arm, name in (("raw", "screen_only"), ("readback", "effect_verified")):
        theirs = json.loads((effectbench_files / f"{name}.json").read_text())
        ours = json.loads(
            cli("export", result.path, "--format", "effectbench", "--arm", arm).stdout
        )
        assert ours.keys() == theirs.keys()
        assert ours["episodes"][0].keys() <= theirs["episodes"][0].keys()
        for key in ("pack", "pack_fingerprint"):
            assert ours["reproducibility"][key] != theirs["reproducibility"][key]
        for cell in ours["results"]["cells"]:
            assert cell["substrate"] == "in_process"
            cell["substrate"] = "web"
        assert list(differences({**ours["results"], "arm": name}, theirs["results"])) == []


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return effects("full", ["repair"], out=tmp_path_factory.mktemp("full") / "run").path


@pytest.mark.parametrize("words", [[], ["--format", "effectbench", "--arm", "repair"]])
def test_the_full_pack_exports_and_verifies_however_it_is_saved(full, words):
    assert cli("export", full, *words, "--out", "s.json").returncode == 0
    text = json.dumps(json.loads(Path("s.json").read_text()), indent=1)
    assert str(Path.cwd().parent) not in text
    Path("s.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert cli("verify", "s.json").returncode == 0


def test_any_suite_exports_and_verifies_without_its_run(stored):
    assert cli("export", stored, "--out", "s.json").returncode == 0
    shutil.rmtree(stored)
    assert cli("verify", "s.json", "--rerun").returncode == 0


@pytest.mark.parametrize("sample", ["submission-format-1.json", "effectbench-format-1.json"])
def test_a_stored_submission_of_each_format_verifies(sample):
    verified = verify_file(ROOT / "tests" / "store" / "samples" / sample, False, None)
    assert (verified.problems, bool(verified.entries)) == ([], True)


@settings(max_examples=150)
@given(st.data(), st.sampled_from([1, -1, 1e-6, "remove"]))
def test_any_edit_to_a_figure_or_a_fact_of_a_bundle_is_refused(bundle, data, how):
    part = data.draw(st.sampled_from(["results", "rows", "evidence", "cases"]))
    # Wording is not compared, and a report from an earlier release has no verdict_kind.
    free = ["warnings", "verdict", *(["verdict_kind"] if how == "remove" else [])]
    paths = [path for path in leaves(bundle[part], (part,)) if path[1] not in free]
    path = data.draw(st.sampled_from(paths))
    assert verify_bundle(edited(bundle, path, how), "f", False, None).problems, path


@pytest.mark.parametrize(
    "path",
    [
        ("experiment", "seed"),
        ("experiment", "trials"),
        ("experiment", "options", "pack"),
        ("suite", "fingerprint"),
        ("suite", "versions", "records"),
        ("suite", "metrics", 0, "label"),
        ("agent", "kind"),
        ("arms", "readback", "ceiling"),
        ("cases",),
        ("format",),
    ],
)
def test_an_edit_to_the_terms_of_a_bundle_is_refused(bundle, path):
    assert verify_bundle(edited(bundle, ("reproducibility", *path), 1), "f", False, None).problems


def test_a_ceiling_cannot_pass_for_a_guard():
    folder = effects("anchor", {"mine": "oracle-exact"}).path
    content = json.loads(export_run(folder, "gatebench", None, None, "", ""))
    for part in ("reproducibility", "results"):
        content[part]["arms"]["mine"]["ceiling"] = False
    assert "not marked as a ceiling" in verify_bundle(content, "f", False, None).problems[0]
    with pytest.raises(GatebenchError, match="is a ceiling"):
        export_run(folder, "effectbench", "mine", None, "", "")


def test_a_bundle_from_a_later_release_is_not_vouched_for(bundle):
    later = copy.deepcopy(bundle)
    later["reproducibility"]["versions"]["gatebench"] = "99.0.0"
    assert "Upgrade" in verify_bundle(later, "f", False, None).problems[0]


def test_every_edit_to_a_figure_or_a_fact_in_effectbenchs_shape_is_refused(shaped):
    assert verify_effectbench(shaped, "f").problems == []
    # Prose, and what no outcome rests on: `halted`, and how many records a bad write touched.
    free = {"system", "python", "platform", "dependencies", "env_fingerprint"}
    free |= {"message", "channel", "halted"}
    for path in (path for path in leaves(shaped) if free.isdisjoint(path)):
        bad_write = (
            path[0] == "episodes"
            and shaped["episodes"][path[1]]["oracle"]["effect_wrong_persisted"]
        )
        if not (path[-1] == "observed_count" and bad_write):
            assert verify_effectbench(edited(shaped, path, 1), "f").problems, path


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "not valid JSON"),
        ("[1]", "not a submission"),
        ('{"results": {}}', "not a submission"),
        ('{"gatebench_submission_version": 1}', "`system` is missing"),
        ('{"gatebench_submission_version": 2}', "Upgrade"),
        ('{"a": 1, "a": 2}', "given twice"),
        ("[" * 200_000, "nested too deeply"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_submission_gets_a_clear_refusal(write, content, problem):
    with pytest.raises(GatebenchError, match=rf"s\.json: .*{problem}"):
        verify_file(write("s.json", content), False, None)


def test_a_file_that_is_cut_short_gets_a_clear_refusal(bundle, write):
    done = cli("verify", write("s.json", json.dumps(bundle)[:5000]))
    assert (done.returncode, "not valid JSON" in done.stderr) == (1, True)
    assert "Traceback" not in done.stderr


def test_a_submission_cannot_choose_the_code_that_runs(write):
    write("suite.py", SHOP.read_text() + "\nopen('ran', 'w')")
    assert cli("run", "suite.py", "--out", "run").returncode == 0
    assert cli("export", "run", "--out", "s.json").returncode == 0
    Path("ran").unlink()
    done = cli("verify", "s.json")
    assert (done.returncode, "add --suite FILE" in done.stderr, Path("ran").exists()) == (
        1,
        True,
        False,
    )
    assert cli("verify", "s.json", "--suite", "suite.py").returncode == 0


def test_what_cannot_be_exported_says_why(anchor, stored):
    def refusal(path, format, arm):
        with pytest.raises(GatebenchError) as caught:
            export_run(path, format, arm, None, "", "")
        return str(caught.value)

    assert "Add --arm" in refusal(anchor, "effectbench", None)
    assert "whole pack of the suite effects" in refusal(stored, "effectbench", "raw")
    broken = effects("anchor", {"g": lambda call, context: 1 / 0}).path
    assert "did not finish" in refusal(broken, "effectbench", "g")
    (stored / "episodes.jsonl").write_text("")
    assert "does not verify" in refusal(stored, "gatebench", None)
