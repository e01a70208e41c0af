"""The generated blocks of the docs, and the Markdown tables in them."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# A block that has lost its end must not swallow the text up to the next block's.
BLOCK = re.compile(
    r"^<!-- figure: (\w+) -->\n((?:(?!<!-- figure: ).*\n)*?)<!-- end -->$", re.MULTILINE
)


def pages():
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_blocks():
    found = (BLOCK.findall(page.read_text(encoding="utf-8")) for page in pages())
    return {name: body.strip() for blocks in found for name, body in blocks}


def rewritten(text, name, body):
    # Without the blank line, Markdown takes the end mark for a row of the table.
    block = f"<!-- figure: {name} -->\n{body}\n\n<!-- end -->"
    return BLOCK.sub(lambda found: block if found[1] == name else found[0], text)


def write_block(name, body):
    if name not in read_blocks():
        raise LookupError(f"no page has the block {name}")
    for page in pages():
        text = page.read_text(encoding="utf-8")
        if (new := rewritten(text, name, body)) != text:
            page.write_text(new, encoding="utf-8")


def table(header, rows, labels=1):
    """With figures to the right of `labels` columns of names."""
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (header, rule, *rows))


def tables_in(text):
    """Each as its header and its rows."""
    for found in re.findall(r"(?:^\|.*\|$\n?)+", text, re.MULTILINE):
        lines = [[cell.strip() for cell in line[1:-1].split("|")] for line in found.splitlines()]
        yield lines[0], lines[2:]
