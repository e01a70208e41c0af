"""A log that would take too much memory or time is refused, with its limit named."""

import gzip
import json
import zipfile
from pathlib import Path

import pytest

import gatebench
from gatebench import GatebenchError
from gatebench.base.inputs.files import MIB
from gatebench.sources.logs import files

TRACE = {"calls": [{"tool": "bash", "args": {"command": "ls"}}]}
LINE = json.dumps(TRACE).encode() + b"\n"
WIDE = {"calls": [{"tool": "x", "args": {"a": [[]] * 100}}]}


def found(log):
    return gatebench.backtest(log, quiet=True, out="run").summary["backtest"]["found"]


@pytest.mark.parametrize(
    ("filler", "times", "limit"),
    [(b"\n", 3, "2,000,000 lines"), (b"{}\r", 3, "2,000,000 lines"), (b" ", 300, "256 MiB")],
)
def test_a_small_gzip_file_that_unpacks_to_too_much(filler, times, limit):
    Path("log.jsonl.gz").write_bytes(gzip.compress(LINE) + gzip.compress(filler * MIB) * times)
    with pytest.raises(GatebenchError, match=f"log.jsonl.gz: unpacks .* limit of {limit}"):
        found("log.jsonl.gz")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    "lines", [[LINE, b"WIDE"], [b"WIDE\n", LINE], [b"WIDE\n", b"\n[1]\n", LINE]]
)
def test_a_line_with_too_many_parts_is_skipped_and_the_rest_is_read(monkeypatch, lines):
    monkeypatch.setattr(files, "MOST_PARTS", 50)
    Path("log.jsonl").write_bytes(b"".join(lines).replace(b"WIDE", json.dumps(WIDE).encode()))
    read = found("log.jsonl")
    assert read["formats"]["Plain"]["calls"] == 1 and "limit of 50 commas" in read["reasons"][0]


def test_a_document_or_an_archive_past_a_limit(monkeypatch, write):
    monkeypatch.setattr(files, "MOST_PARTS", 50)
    with zipfile.ZipFile("log.eval", "w") as archive:
        archive.writestr("samples/1.json", json.dumps(WIDE))
    for log in (write("log.json", json.dumps(WIDE, indent=1)), "log.eval"):
        with pytest.raises(GatebenchError, match="limit of 50 commas"):
            found(log)
    monkeypatch.setattr(files, "MAX_RECORD", MIB)
    with zipfile.ZipFile("log.eval", "w", zipfile.ZIP_BZIP2) as archive:
        for number in range(3):
            archive.writestr(f"{number}.json", " " * MIB)
    with pytest.raises(GatebenchError, match="unpacks to more than the limit of 1 MiB"):
        found("log.eval")


def test_running_out_of_memory_names_the_file(monkeypatch):
    def parse(*_):
        raise MemoryError

    monkeypatch.setattr(files, "parse_json", parse)
    Path("log.jsonl").write_bytes(LINE)
    with pytest.raises(GatebenchError, match=r"log.jsonl: holds a record that is too large"):
        found("log.jsonl")
