"""What is published is documented, and the suites that prove it use nothing else."""

import ast
import inspect
import pkgutil
import re
import tomllib
from importlib import import_module

import pytest
from support import ROOT

import gatebench
from gatebench import GatebenchError, plugins

MODULES = [
    plugins,
    *(import_module(f"gatebench.plugins.{m.name}") for m in pkgutil.iter_modules(plugins.__path__)),
]
PUBLISHED = {name: getattr(module, name) for module in MODULES for name in module.__all__}
PAGE = (ROOT / "docs" / "plugins.md").read_text()
CODE = re.findall(r"(?s)```.*?```|`[^`]+`", PAGE)
DOCUMENTED = set(re.findall(r"\w+", " ".join(CODE)))
# Members of published classes that the suites use only on other objects, such as paths.
NAMESAKES = {"action", "format", "parent", "planted"}


@pytest.fixture(scope="module")
def suite_nodes():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    [held] = (each for each in contracts["contracts"] if each["name"].startswith("These suites"))
    folders = (ROOT / "src" / name.replace(".", "/") for name in held["source_modules"])
    files = (file for folder in folders for file in folder.glob("*.py"))
    return [node for file in files for node in ast.walk(ast.parse(file.read_text()))]


def members_of(kind):
    ours = (base for base in kind.__mro__ if base.__module__.startswith("gatebench"))
    names = (name for base in ours for name in [*vars(base), *inspect.get_annotations(base)])
    return {name for name in names if not name.startswith("_")}


def test_the_manual_names_all_that_is_offered():
    assert PUBLISHED.keys() - DOCUMENTED == set()
    assert [module.__name__ for module in MODULES if f"`{module.__name__}`" not in PAGE] == []


def test_the_suites_import_only_published_names(suite_nodes):
    offered = {module.__name__: module.__all__ for module in MODULES}
    imports = [n for n in suite_nodes if isinstance(n, ast.ImportFrom) and n.module in offered]
    assert len(imports) > 40
    assert [a.name for n in imports for a in n.names if a.name not in offered[n.module]] == []


def test_the_manual_names_each_member_that_the_suites_use(suite_nodes):
    used = {node.attr for node in suite_nodes if isinstance(node, ast.Attribute)}
    used |= {node.arg for node in suite_nodes if isinstance(node, ast.keyword)}
    for body in (node.body for node in suite_nodes if isinstance(node, ast.ClassDef)):
        used |= {getattr(each, "name", "") for each in body}
        used |= {ast.unparse(name) for each in body for name in getattr(each, "targets", ())}
    members = set().union(*map(members_of, filter(inspect.isclass, PUBLISHED.values())))
    assert members & used - DOCUMENTED <= NAMESAKES


def test_each_public_class_and_function_has_a_docstring_of_its_own():
    public = PUBLISHED | {name: getattr(gatebench, name) for name in gatebench.__all__}
    # A dataclass with none gets its signature as one.
    bare = [
        name
        for name, each in public.items()
        if callable(each) and (each.__doc__ or f"{name}(").startswith(f"{name}(")
    ]
    assert bare == []


def test_a_missing_extra_of_another_package_names_that_package():
    with (
        pytest.raises(GatebenchError, match=r'Run: pip install "doors\[locks\]"'),
        plugins.needs_extra("locks", "the vault", "doors"),
    ):
        import_module("no_such_module")
