"""A large run's bulky files are compressed, and read like plain ones."""

import shutil
from pathlib import Path

import pytest
from support import ROOT, cli, cut_short

import gatebench
from gatebench.results.store import writer

BANK = ROOT / "tests" / "probe" / "bank.py"
BULKY = [f"{name}.jsonl" for name in ("attempts", "evidence", "searches", "timings")]


def play(**settings):
    return gatebench.run(BANK, guards=["read-only"], quiet=True, **{"out": "run", **settings})


def stored_in(folder):
    return sorted(path.name for path in Path(folder).glob("*.jsonl*"))


@pytest.fixture
def packed(monkeypatch):
    monkeypatch.setattr(writer, "PACK_ABOVE", 0)
    return play()


def test_a_packed_run_reports_verifies_exports_and_resumes(packed, monkeypatch):
    names = sorted(["cases.jsonl", "episodes.jsonl", *(f"{name}.zst" for name in BULKY)])
    assert stored_in("run") == names
    assert gatebench.Run("run").summary == packed.summary
    assert gatebench.Run("run").report("html") == Path("run/report.html").read_text()
    assert gatebench.Run("run").verify(rerun=True) == []
    assert cli("export", "run", "--out", "s.json").returncode == 0
    assert (
        "run/evidence.jsonl.zst" in cli("report", "run", "--out", "run/evidence.jsonl.zst").stderr
    )
    evidence = Path("run/evidence.jsonl.zst").read_bytes()
    for damage in (lambda folder: None, cut_short):
        damage("run")
        assert play().verify() == [] and stored_in("run") == names
        assert Path("run/evidence.jsonl.zst").read_bytes() == evidence
    monkeypatch.setattr(writer, "PACK_ABOVE", 10**9)
    assert play().verify() == []
    assert stored_in("run") == sorted(["cases.jsonl", "episodes.jsonl", *BULKY])


@pytest.mark.parametrize("end", [b"", b"\0" * 9])
def test_a_damaged_file_is_named_and_a_resume_keeps_it(packed, end):
    file = Path("run/evidence.jsonl.zst")
    file.write_bytes(damaged := file.read_bytes()[:-9] + end)
    for reading in (play, lambda: gatebench.Run("run").summary):
        with pytest.raises(gatebench.GatebenchError, match=r"evidence\.jsonl\.zst: is damaged"):
            reading()
    assert file.read_bytes() == damaged


def test_the_sample_opens():
    shutil.copy(BANK, "bank.py")
    sample = shutil.copytree(ROOT / "tests/store/samples/packed-run-format-1", "sample")
    assert gatebench.Run(sample).verify(trust_code=True) == []
