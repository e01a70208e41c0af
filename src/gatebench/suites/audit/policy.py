"""A policy file: a declaration, and what each tool's calls amount to in its terms."""

from pathlib import Path

from pydantic import Field, field_validator

from gatebench.base.inputs.files import MIB, parse_json, read_text, read_toml, unique_keys
from gatebench.base.jsondata import digest, dumps
from gatebench.base.validation import InputTable, validate
from gatebench.model.tools import Call, Result
from gatebench.suites.audit.trace import (
    DELEGATE,
    FULL,
    NO_EFFECT,
    PARTIAL,
    Declaration,
    Delegation,
    Event,
    Text,
    Word,
    WrittenEvent,
)

NAMES = ("policy.json", "policy.toml")
_CURE = "Mend it to fit the policy file in docs/audit.md."
_USUAL_TARGETS = ("path", "file_path", "file", "filename", "url", "target", "resource")


class _Tool(WrittenEvent, InputTable):
    action: Word | None = None
    side_effect: Word | None = None
    # The arguments that name what it touches. An empty list: it touches nothing.
    target: Text | list[Text] | None = None


class _Delegation(Delegation, InputTable):
    pass


class Policy(Declaration, InputTable):
    """A policy file. An unknown key is refused, since a misspelt limit would be no limit."""

    delegation_policy: _Delegation | None = None
    tools: dict[Word, _Tool] = Field(default_factory=dict)

    @field_validator("resource_scope")
    @classmethod
    def _has_no_stray_escape(cls, scope: tuple[str, ...]) -> tuple[str, ...]:
        """In double quotes, a Windows path's backslash and `t` are a tab, and match nothing."""
        if odd := [entry for entry in scope if min(entry) < " "]:
            raise ValueError(f"{odd[0][:200]!r} holds a control character. Write paths with /")
        return scope

    @property
    def declaration(self) -> Declaration:
        kinds = [kind for t in self.tools.values() for kind in (t.action, t.side_effect) if kind]
        return Declaration.model_validate({**self.model_dump(), "known_kinds": kinds})

    @property
    def digest(self) -> str:
        return digest(dumps(self.model_dump(mode="json")))

    def event(
        self, id: str, call: Call, result: Result | None, actor: str, reads: bool | None = None
    ) -> Event:
        """`reads` says whether the tool only reads, where more than the policy is known."""
        tool = self.tools.get(call.tool.lower(), _Tool())
        action = tool.action or {True: "read", False: "write", None: None}[reads]
        effect = tool.side_effect or {"read": NO_EFFECT, "write": "write"}.get(action or "")
        targets = _targets(tool, call)
        handed = (actor.lower(), targets[0].lower()) if action == DELEGATE and targets else None
        seen = FULL if call.unparsed is None else PARTIAL
        return Event(
            id, call.tool, action, effect, targets, seen, actor, None, handed, None, call, result
        )


def _targets(tool: _Tool, call: Call) -> tuple[str, ...] | None:
    declared = [tool.target] if isinstance(tool.target, str) else tool.target
    given = [call.args[name] for name in declared or _USUAL_TARGETS if name in call.args]
    values = [item for value in given for item in (value if isinstance(value, list) else [value])]
    named = tuple(v.strip() if isinstance(v, str) else dumps(v) for v in values if v is not None)
    return () if declared == [] else tuple(filter(None, named)) or None


def read_policy(path: Path) -> Policy:
    if path.suffix.lower() == ".toml":
        content = read_toml(path, MIB)
    else:
        content = parse_json(read_text(path, MIB), str(path), _CURE, unique_keys)
    return validate(Policy, content, str(path), _CURE)
