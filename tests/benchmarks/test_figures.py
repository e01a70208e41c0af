import figure_blocks
import figures
import pytest
from figure_blocks import pages, read_blocks, rewritten
from figure_runs import AbsentError, Figure


def block(name, body=""):
    return f"<!-- figure: {name} -->\n{body}<!-- end -->\n"


def test_every_block_has_a_maker_and_every_maker_one_block():
    blocks = read_blocks()
    assert set(blocks) == set(figures.MAKERS)
    lines = [line for page in pages() for line in page.read_text("utf-8").splitlines()]
    assert sum(line.startswith("<!-- figure:") for line in lines) == len(blocks)


def test_rewriting_keeps_the_text_around_a_block():
    def page(body):
        return f"Before\n{block('a', body)}Between\n{block('ab', 'kept' + chr(10))}After\n"

    assert rewritten(page("old\n"), "a", r"new \1 \*") == page("new \\1 \\*\n\n")
    unclosed = page("old\n").replace("<!-- end -->\n", "", 1)
    assert rewritten(unclosed, "a", "new") == unclosed


@pytest.mark.parametrize("missed", [[], ["its target"]])
def test_a_miss_is_written_and_an_absent_block_is_kept(missed, tmp_path, monkeypatch, capsys):
    def absent(bench):
        raise AbsentError("its data")

    names = ("a", "b")
    (tmp_path / "README.md").write_text("".join(block(name, "old\n") for name in names))
    monkeypatch.setattr(figure_blocks, "ROOT", tmp_path)
    monkeypatch.setattr(figures, "MAKERS", {"a": absent, "b": lambda _: Figure("new", missed)})
    assert figures.main([]) == len(missed)
    assert read_blocks() == {"a": "old", "b": "new"}
    said = capsys.readouterr().err.splitlines()
    assert said == ["a: left alone, for want of its data", *(f"b: missed {m}" for m in missed)]
