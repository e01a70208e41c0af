"""The architecture page and the tree show the same thing."""

import ast
import re
import tomllib
from collections import Counter

from support import ROOT

SOURCE = ROOT / "src" / "gatebench"
PAGE = (ROOT / "docs" / "architecture.md").read_text()


def test_its_table_has_the_layers_that_import_linter_holds():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    table = PAGE.partition("## Packages")[2].partition("\n## ")[0]
    shown = [re.findall(r"`(\w+)`", row) for row in re.findall(r"(?m)^\| (`.*?) \|", table)]
    assert shown == [layer.split(" | ") for layer in layers if layer != "__main__"]


def test_each_file_that_it_names_is_there():
    names = re.findall(r"`([\w/]+\.py)`", PAGE)
    assert len(names) > 10
    assert [name for name in names if not (SOURCE / name).is_file()] == []


def test_no_two_classes_share_a_name():
    trees = (ast.parse(file.read_text()) for file in SOURCE.rglob("*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
