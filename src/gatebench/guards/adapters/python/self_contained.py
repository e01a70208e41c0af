"""The rule, read from a guard's source, that it can keep state nowhere but in its own file.

Running such a file again renews all of its state. The rule lists what is known to be safe, so a
file that does anything else fails it and is forked, which costs only time.
"""

import ast
import datetime
import pkgutil
from collections import defaultdict
from collections.abc import Iterator
from types import ModuleType

# Modules and members whose public functions and classes remember nothing between calls.
_STATELESS = (
    *("__future__", "ast", "base64", "binascii", "bisect", "collections", "collections.abc"),
    *("dataclasses", "datetime", "decimal.Decimal", "difflib", "enum", "fnmatch", "fractions"),
    *("functools", "gatebench", "hashlib", "heapq", "html", "ipaddress", "itertools", "json"),
    *("math", "os.environ.get", "os.getenv", "os.path", "os.sep", "pathlib", "posixpath"),
    *("random.Random", "re", "shlex", "statistics", "string", "sys.stderr", "textwrap", "time"),
    *("typing", "unicodedata", "urllib.parse"),
)
_CONSTANTS = (str, bytes, int, float, tuple, frozenset, datetime.tzinfo, datetime.date)
# These reach an object's attributes, or other modules, in ways that the source does not show.
_REFLECTION = {
    *("__builtins__", "__import__", "__loader__", "__spec__", "delattr", "eval", "exec"),
    *("f_builtins", "f_globals", "getattr", "globals", "locals", "setattr", "vars"),
    *("update_wrapper", "register"),
}
_HARMLESS_DUNDERS = ("__init__", "__name__")
_GENERATORS = ("Random", "RandomState", "default_rng")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def is_self_contained(tree: ast.Module) -> bool:
    """Whether it uses only stateless modules, and sets attributes only on its own instances."""
    nodes = [*ast.walk(tree)]
    imported = defaultdict[str, list[str]](list)
    for name, target, binds in _imports(nodes):
        if target.endswith("*") or not _may_import(target):
            return False
        imported[name].append(binds)
    own = {*_uses_of_self(nodes)}
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if not isinstance(node, ast.Name | ast.Attribute):
            continue
        if _last_name(node) in _REFLECTION:
            return False
        if isinstance(node, ast.Attribute) and not _is_safe_attribute(node, node.value in own):
            return False
        root, dot, rest = _dotted(node).partition(".")
        meanings = () if node in inner else imported.get(root, ())
        if not all(_is_stateless(each + dot + rest) for each in meanings):
            return False
    return True


def sleeps_on_import(tree: ast.Module) -> bool:
    return any(_last_name(call.func) == "sleep" for call in _calls_on_import(tree))


def makes_an_unseeded_generator(tree: ast.Module) -> bool:
    """Whether its import makes a random generator, from which each fork would draw the same."""
    made = (call for call in _calls_on_import(tree) if _last_name(call.func) in _GENERATORS)
    return any(not call.args and not call.keywords for call in made)


def _imports(nodes: list[ast.AST]) -> Iterator[tuple[str, str, str]]:
    """For each import: the name that it binds, what it imports, and what that name then means."""
    for node in nodes:
        if isinstance(node, ast.Import):
            for each in node.names:
                top = each.name.partition(".")[0]
                yield each.asname or top, each.name, each.name if each.asname else top
        elif isinstance(node, ast.ImportFrom):
            for each in node.names:
                target = f"{'.' * node.level}{node.module}.{each.name}"
                yield each.asname or each.name, target, target


def _may_import(target: str) -> bool:
    leads_to_one = any(f"{each}.".startswith(f"{target}.") for each in _STATELESS)
    return leads_to_one or target.startswith("__future__.") or _is_stateless(target)


def _is_stateless(dotted: str) -> bool:
    """Whether a name such as `re.compile` is a listed module's function, class or constant."""
    homes = [each for each in _STATELESS if f"{dotted}.".startswith(f"{each}.")]
    if not homes:
        return False
    home = max(homes, key=len)
    value = pkgutil.resolve_name(home)
    for name in dotted.split(".")[home.count(".") + 1 :]:
        value = getattr(value, name, None)
        if name.startswith("_") or not (callable(value) or isinstance(value, _CONSTANTS)):
            return False
    # A module that is passed around could be used under any name.
    return not isinstance(value, ModuleType)


def _is_safe_attribute(node: ast.Attribute, is_of_self: bool) -> bool:
    if is_of_self and not node.attr.startswith("__"):
        return True
    is_public = not node.attr.startswith("_") or node.attr in _HARMLESS_DUNDERS
    return is_public and isinstance(node.ctx, ast.Load)


def _uses_of_self(nodes: list[ast.AST]) -> Iterator[ast.Name]:
    """Each place where a method names `self`, in a file that never binds that name otherwise."""
    members = (each for node in nodes if isinstance(node, ast.ClassDef) for each in node.body)
    methods = [each for each in members if isinstance(each, _FUNCTIONS) and each.args.args]
    firsts = {method.args.args[0] for method in methods}
    names = [node for node in nodes if isinstance(node, ast.Name) and node.id == "self"]
    parameters = {node for node in nodes if isinstance(node, ast.arg) and node.arg == "self"}
    if parameters <= firsts and all(isinstance(name.ctx, ast.Load) for name in names):
        yield from names


def _calls_on_import(node: ast.AST) -> Iterator[ast.Call]:
    """The calls that are outside every function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Call):
            yield child
        if not isinstance(child, _FUNCTIONS):
            yield from _calls_on_import(child)


def _dotted(node: ast.expr) -> str:
    """Spell a chain such as `os.path.join`. One that starts from no name starts with a dot."""
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return getattr(node, "id", "")


def _last_name(node: ast.expr) -> str:
    return _dotted(node).rpartition(".")[2]
