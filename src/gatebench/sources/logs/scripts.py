"""The calls in a script of Codex's code mode. The JavaScript is parsed, and never run."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from gatebench.base.jsondata import Json

_JAVASCRIPT = Language(tree_sitter_javascript.language())
_ESCAPES = dict(zip("bfnrtv0", "\b\f\n\r\t\v\0", strict=True))
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}
_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "method_definition")
_LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")
_MUTATORS = ("push", "pop", "shift", "unshift", "splice", "sort", "reverse", "fill")
_RUNS_TEXT = (b"eval", b"Function")
_CHANGES_NOTHING = re.compile(r"tools\W.*|text|store|JSON\.stringify|Promise\.\w+|console\.\w+")
# Constants can be doubled line by line, and loops nested.
_MOST_STEPS, _LONGEST = 500_000, 10_000_000
Names = Mapping[str, Json]


class _Computed(Exception):
    """The value is known only when the script runs."""


class _TooLong(Exception):
    pass


def calls_in_script(source: str) -> list[tuple[str, Json]]:
    """List each call of `tools.NAME(...)`, in the order written, with its argument.

    The argument is None where it is computed, and the name is empty where that is.
    """
    if not re.search(r"\b(?:tools|eval|Function)\b", source):
        return []
    root = Parser(_JAVASCRIPT).parse(source.encode(errors="replace")).root_node
    try:
        found = [*_Script(root).calls(root, {})]
    except (RecursionError, _TooLong):
        return [("", None)]
    return [*found, ("", None)] if root.has_error and not found else found


class _Script:
    def __init__(self, root: Node) -> None:
        self._steps = 0
        self._changed = {*_changed_names(root)}
        self._shared = {*_shared_names(root)}

    def calls(self, node: Node, names: dict[str, Json]) -> Iterator[tuple[str, Json]]:
        """`names` are the constants in scope, and gain those that the node declares."""
        self._step()
        if node.type == "call_expression" and (tool := self._tool(node, names)) is not None:
            given = _parts(_field(node, "arguments"))
            for each in given:
                yield from self.calls(each, names)
            args = self._known(given[0], names) if given else {}
            yield tool, args if tool else None
        elif _is_tools(node) or (node.type == "identifier" and node.text in _RUNS_TEXT):
            # `tools` is passed on or renamed, or text is run as code. Any tool may be called.
            yield "", None
        elif _only_inspects(node):
            return
        elif loop := self._unrolled(node, names):
            body, rounds = loop
            for own in rounds:
                yield from self.calls(body, own)
        else:
            if node.type in ("statement_block", "catch_clause", *_FUNCTIONS, *_LOOPS):
                names = _without(names, node)
            for child in node.named_children:
                yield from self.calls(child, names)
            if node.type == "variable_declarator":
                value = node.child_by_field_name("value")
                self._bind(_field(node, "name"), value and self._known(value, names), names)

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _TooLong

    def _tool(self, call: Node, names: Names) -> str | None:
        function = _field(call, "function")
        if not _is_tools(function.child_by_field_name("object")):
            return None
        if function.type == "member_expression":
            return _source(_field(function, "property"))
        name = self._known(_field(function, "index"), names)
        return name if isinstance(name, str) else ""

    def _unrolled(self, node: Node, names: Names) -> tuple[Node, list[dict[str, Json]]] | None:
        """For a loop over a list that is written out: its body, and the names in each round."""
        if node.type == "for_in_statement" and _source(_field(node, "operator")) == "of":
            owner, listed, variable = node, _field(node, "right"), _field(node, "left")
        elif _method(node) in ("map", "forEach", "flatMap") and _parts(_field(node, "arguments")):
            owner = _parts(_field(node, "arguments"))[0]
            if owner.type not in _FUNCTIONS or not (parameters := _parameters(owner)):
                return None
            listed, variable = _field(_field(node, "function"), "object"), parameters[0]
        else:
            return None
        if not isinstance(values := self._known(listed, names), list):
            return None
        rounds = []
        for value in values:
            self._bind(variable, value, own := _without(names, owner))
            rounds.append(own)
        return _field(owner, "body"), rounds

    def _bind(self, pattern: Node, value: Json, names: dict[str, Json]) -> None:
        for name in _names_in(pattern):
            names.pop(name, None)
        if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
            name = _source(pattern)
            may_change = isinstance(value, dict | list) and name in self._shared
            if value is not None and name not in self._changed and not may_change:
                names[name] = value
        elif pattern.type == "array_pattern" and isinstance(value, list):
            # A hole, as in `[, b]`, has no node.
            if not re.search(r"[\[,]\s*,", _source(pattern)):
                for part, item in zip(_parts(pattern), value, strict=False):
                    self._bind(part, item, names)
        elif pattern.type == "object_pattern" and isinstance(value, dict):
            for part in _parts(pattern):
                self._bind(part, value.get(_source(part)), names)

    def _known(self, node: Node, names: Names) -> Json:
        with suppress(_Computed, ValueError, OverflowError):
            return self._value(node, names)
        return None

    def _value(self, node: Node, names: Names) -> Json:
        self._step()
        parts = _parts(node)
        match node.type:
            case "string" | "template_string":
                return self._text(node, names)
            case "number" | "unary_expression":
                written = _source(node).replace("_", "")
                return int(written) if written.lstrip("-").isdecimal() else float(written)
            case kind if kind in _CONSTANTS:
                return _CONSTANTS[kind]
            case "identifier" | "shorthand_property_identifier" if _source(node) in names:
                self._steps += len(str(names[_source(node)])) // 100
                return names[_source(node)]
            case "parenthesized_expression" if len(parts) == 1:
                return self._value(parts[0], names)
            case "array":
                return [self._value(part, names) for part in parts]
            case "object":
                return {k: v for part in parts for k, v in self._members(part, names).items()}
            case "member_expression":
                holder, key = self._value(parts[0], names), _source(parts[-1])
                if isinstance(holder, dict) and key in holder:
                    return holder[key]
            case "binary_expression" if _source(_field(node, "operator")) == "+":
                values = [self._value(part, names) for part in parts]
                if any(isinstance(value, str) for value in values):
                    return _joined(values)
            case "call_expression" if _source(parts[0]) == "String.raw":
                return self._text(parts[-1], names, is_raw=True)
            case "call_expression" if _method(node) == "join":
                listed = self._value(_field(parts[0], "object"), names)
                given = [self._value(each, names) for each in _parts(parts[-1])]
                if isinstance(listed, list):
                    return _joined(listed, _joined(given[:1]) if given else ",")
        raise _Computed

    def _members(self, part: Node, names: Names) -> dict[str, Json]:
        if part.type == "pair":
            key = _field(part, "key")
            name = _source(key) if key.type == "property_identifier" else self._value(key, names)
            return {str(name): self._value(_field(part, "value"), names)}
        if part.type != "spread_element":
            return {_source(part): self._value(part, names)}
        if isinstance(spread := self._value(_parts(part)[0], names), dict):
            return spread
        raise _Computed

    def _text(self, node: Node, names: Names, is_raw: bool = False) -> str:
        pieces = []
        for part in node.named_children:
            if part.type == "template_substitution":
                pieces.append(self._value(_parts(part)[0], names))
            elif part.type == "escape_sequence" and not is_raw:
                pieces.append(_unescaped(_source(part)[1:]))
            else:
                pieces.append(_source(part))
        # Escapes spell a character beyond the basic plane as two surrogates.
        return _joined(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _joined(values: list[Json], separator: str = "") -> str:
    if not all(type(value) in (str, int) for value in values):
        raise _Computed
    texts = [*map(str, values)]
    if sum(map(len, texts)) + len(separator) * len(texts) > _LONGEST:
        raise _TooLong
    return separator.join(texts)


def _unescaped(code: str) -> str:
    if code[0] in "xu":
        return chr(int(code[1:].strip("{}"), 16))
    if code.isdecimal():
        return chr(int(code, 8))
    return "" if code[0] in "\r\n" else _ESCAPES.get(code, code)


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _field(node: Node, name: str) -> Node:
    """In a script with a syntax error, a node may lack a part."""
    return node.child_by_field_name(name) or node


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _is_tools(node: Node | None) -> bool:
    kinds = ("identifier", "shorthand_property_identifier", "member_expression")
    return bool(node and node.type in kinds and node.text in (b"tools", b"globalThis.tools"))


def _only_inspects(node: Node) -> bool:
    if node.type == "unary_expression":
        return bool(re.fullmatch(r"typeof tools[.\w]*", _source(node)))
    return node.type == "call_expression" and node.text == b"Object.keys(tools)"


def _method(node: Node) -> str:
    if node.type != "call_expression" or _field(node, "function").type != "member_expression":
        return ""
    return _source(_field(_field(node, "function"), "property"))


def _parameters(function: Node) -> list[Node]:
    if single := function.child_by_field_name("parameter"):
        return [single]
    listed = function.child_by_field_name("parameters")
    return _parts(listed) if listed else []


def _without(names: Names, scope: Node) -> dict[str, Json]:
    """Return the constants of an inner scope, whose own variables hide those outside."""
    own = [_field(scope, "left")] if scope.type == "for_in_statement" else _parameters(scope)
    hidden = {name for pattern in own for name in _names_in(pattern)}
    return {name: value for name, value in names.items() if name not in hidden}


def _names_in(pattern: Node) -> Iterator[str]:
    if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
        yield _source(pattern)
    for child in pattern.named_children:
        yield from _names_in(child)


def _changed_names(node: Node) -> Iterator[str]:
    """Yield the variables that are assigned again, or whose content is changed."""
    if node.type.endswith("assignment_expression") or node.type == "update_expression":
        yield from _names_in(node.named_children[0])
    elif _method(node) in _MUTATORS:
        yield from _names_in(_field(node, "function"))
    for child in node.named_children:
        yield from _changed_names(child)


def _shared_names(node: Node) -> Iterator[str]:
    """Yield the variables that are handed to other code, or given a second name."""
    given = [_field(node, "value")] if node.type == "variable_declarator" else []
    if node.type == "call_expression" and not _CHANGES_NOTHING.fullmatch(
        _source(_field(node, "function"))
    ):
        given = _parts(_field(node, "arguments"))
    yield from (_source(each) for each in given if each.type == "identifier")
    for child in node.named_children:
        yield from _shared_names(child)
