"""A command line, taken apart into its simple commands. It is never run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())
LONGEST_LINE = 10_000
_LISTS = {"program", "list", "pipeline", "redirected_statement", "&&", "||", ";", "|"}
_UNDERSTOOD = {
    *("comment", "|&", "negated_command", "!", "test_command", "for_statement", "while_statement"),
    *("if_statement", "elif_clause", "else_clause", "do_group", "variable_assignments"),
    *("for", "in", "while", "until", "do", "done", "if", "then", "elif", "else", "fi"),
}
_COMMANDS = ("command", "declaration_command", "unset_command", "test_command")
# The usual way to give a message of several lines, which is only text.
_QUOTED_TEXT = re.compile(r"\$\(cat <<-?\s*'(\w+)'\n(.*)\n\s*\1\n?\s*\)", re.DOTALL)
_BRACES = re.compile(r"\{[^{}]*(,|\.\.)[^{}]*\}")


@dataclass(slots=True)
class SimpleCommand:
    # As it was written, without its redirections.
    text: str = ""
    variables: list[str] = field(default_factory=list)
    # With quotes removed, and the variables that the line sets filled in.
    words: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class CommandLine:
    commands: list[SimpleCommand] = field(default_factory=list)
    # Why what it will run cannot be told from its text: the kinds of syntax that hide it.
    unknowns: set[str] = field(default_factory=set)
    # It has only literal words, in lists and pipes.
    is_plain: bool = True
    # It has a here-document or a here-string.
    gives_text: bool = False

    @property
    def is_understood(self) -> bool:
        return not self.unknowns

    def require(self, is_known: object, syntax: str) -> None:
        if not is_known:
            self.unknowns.add(syntax)


@lru_cache(maxsize=16)
def command_line(text: str, home: str) -> CommandLine:
    root = Parser(_BASH).parse(text.encode(errors="replace")).root_node
    reader = _LineReader(home)
    try:
        reader.statement(root)
    except RecursionError:
        reader.line.unknowns.add("depth")
    line = reader.line
    line.require(not root.has_error, "ERROR")
    line.require(len(text) <= LONGEST_LINE, "length")
    line.is_plain &= line.is_understood and "\n" not in text.strip()
    return line


def _text(node: Node | None) -> str:
    return ((node and node.text) or b"").decode(errors="replace")


class _LineReader:
    def __init__(self, home: str) -> None:
        self.line, self._home = CommandLine(), home
        self._values = {"HOME": home}
        self._looped: set[str] = set()

    def statement(self, node: Node) -> None:
        if node.type in _COMMANDS:
            self._command(node)
        elif node.type == "variable_assignment":
            self.line.is_plain = False
            value = node.child_by_field_name("value")
            name = _text(node.child_by_field_name("name"))
            self._values[name] = self._word(value) if value else ""
        elif node.type.endswith("_redirect"):
            if not self.line.commands:
                self.line.commands.append(SimpleCommand())
            self._redirect(node, self.line.commands[-1])
        else:
            self.line.is_plain &= node.type in _LISTS
            self.line.require(node.type in _LISTS or node.type in _UNDERSTOOD, node.type)
            loop = [node.child_by_field_name("variable"), *node.children_by_field_name("value")]
            for child in node.children:
                if node.type == "for_statement" and child in loop:
                    self._looped.add(self._word(child))
                else:
                    self.statement(child)

    def _command(self, node: Node) -> None:
        command, written = SimpleCommand(), []
        self.line.is_plain &= node.type == "command"
        for child in node.children:
            if child.type.endswith("_redirect"):
                self._redirect(child, command)
                continue
            written.append(child)
            if child.type == "variable_assignment" and not command.words:
                command.variables.append(self._word(child))
                self.line.is_plain = False
            else:
                self._add_word(child, command)
        if written:
            start, end = (
                n - node.start_byte for n in (written[0].start_byte, written[-1].end_byte)
            )
            command.text = (node.text or b"")[start:end].decode(errors="replace")
        self.line.commands.append(command)

    def _add_word(self, node: Node, command: SimpleCommand) -> None:
        command.words.append(word := self._word(node))
        bare = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", _text(node))
        # A comment on a line of its own could hide words from a reader.
        self.line.require(not re.search(r"\n\s*#", word), "comment")
        self.line.require(not _BRACES.search(bare), "braces")
        self.line.require(len(command.words) > 1 or not re.search("[$`]", word), "program")
        self.line.is_plain &= not re.search(r"\{[^{}]+\}", bare)
        if re.search(r"[*?]|\[.+\]", bare):
            command.patterns.append(command.words[-1])

    def _redirect(self, node: Node, command: SimpleCommand) -> None:
        if node.type != "file_redirect":
            self.line.is_plain, self.line.gives_text = False, True
            self._given_text(node, command)
            return
        # The grammar takes the words that follow a redirection for more of its targets.
        target, *words = node.children_by_field_name("destination") or [node]
        for word in words:
            self._add_word(word, command)
            command.text += f" {_text(word)}"
        sign = next((child.type for child in node.children if not child.is_named), "")
        if not (sign.endswith(("&", "&-")) and target.type in ("number", node.type)):
            path = self._word(target)
            if path != "/dev/null":
                (command.reads if sign == "<" else command.writes).append(path)

    def _given_text(self, node: Node, command: SimpleCommand) -> None:
        for child in node.named_children:
            if child.type == "heredoc_start":
                self.line.require(_text(child)[:1] in "'\"\\", "heredoc")
            elif child.type == "file_redirect":
                self._redirect(child, command)
            elif child.type == "heredoc_body" or node.type == "herestring_redirect":
                self._word(child)
            elif child in node.children_by_field_name("argument"):
                self._add_word(child, command)
            elif child.type != "heredoc_end":
                self.statement(child)

    def _word(self, node: Node) -> str:
        word = "".join(self._pieces(node, is_quoted=False))
        if re.match(r"~(/|$)", _text(node)):
            self.line.is_plain = False
            return self._home + word[1:]
        return word

    def _pieces(self, node: Node, is_quoted: bool) -> Iterator[str]:
        text = _text(node)
        if node.type == "raw_string":
            yield text[1:-1]
        elif node.type in ("simple_expansion", "expansion"):
            name = text.strip("${} ")
            self.line.is_plain = False
            self.line.require(name in self._values, "loop" if name in self._looped else "variable")
            yield self._values.get(name, text)
        elif node.type.endswith("_substitution"):
            self.line.is_plain = False
            if not (is_quoted and _QUOTED_TEXT.fullmatch(text)):
                self.line.unknowns.add(node.type)
                for child in node.named_children:
                    self.statement(child)
            yield text
        elif node.children:
            self.line.require(node.type != "arithmetic_expansion", node.type)
            for child in (each for each in node.children if each.type != '"'):
                yield from self._pieces(child, is_quoted or node.type == "string")
        else:
            self.line.require(node.type != "ansi_c_string", node.type)
            yield re.sub(r'\\([\\"$`])' if is_quoted else r"\\(.)", r"\1", text)
