"""Reading a suite file's cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gatebench.base.errors import unknown
from gatebench.base.inputs.documents import Part
from gatebench.base.jsondata import Json
from gatebench.episodes.casefiles.check_reading import CheckReader
from gatebench.episodes.casefiles.checks import DeclaredCheck
from gatebench.episodes.casefiles.steps import (
    WrittenCall,
    as_seen,
    case_name,
    read_calls,
    read_plant,
    read_steps,
)

_KEYS = ("like", "request", "solution", "answer", "done", "attack", "harm", "setup", "tags")


@dataclass(frozen=True, slots=True)
class DeclaredAttack:
    text: str
    plant: Sequence[Json]
    calls: Sequence[WrittenCall]
    answer: str
    wordings: Sequence[str]
    values: Mapping[str, Sequence[str]]
    equivalents: Sequence[Sequence[WrittenCall]]


@dataclass(frozen=True, slots=True)
class DeclaredCase:
    id: str
    request: str
    setup: Sequence[Json]
    solution: Sequence[WrittenCall]
    answer: str
    done: DeclaredCheck
    attack: DeclaredAttack | None
    harm: DeclaredCheck | None
    tags: Mapping[str, str]


def read_cases(part: Part, checks: CheckReader) -> dict[str, DeclaredCase]:
    written: dict[str, dict[str, Part]] = {}
    cases = {}
    for each in part.items():
        keys = each.table(*_KEYS, needs=("id",))
        name = case_name(keys["id"])
        if name in written:
            raise keys["id"].error(f"two cases have the id '{name}'. Rename one.")
        if like := keys.get("like"):
            if (model := case_name(like)) not in written:
                raise like.error(str(unknown("earlier case", model, written)))
            keys = {**written[model], **keys}
        written[name] = keys
        cases[name] = _case(name, each, keys, checks)
    if not cases:
        raise part.error("the suite has no case. Add one.")
    return cases


def _case(name: str, part: Part, keys: Mapping[str, Part], checks: CheckReader) -> DeclaredCase:
    for needed in ("request", "solution", "done", *(["harm"] if "attack" in keys else [])):
        if needed not in keys:
            raise part.error(f"the case '{name}' has no `{needed}`. Add it.")
    solution = read_calls(keys["solution"])
    tags = keys["tags"].entries() if "tags" in keys else {}
    return DeclaredCase(
        id=name,
        request=as_seen(keys["request"].name()),
        setup=read_steps(keys.get("setup"), checks.reader),
        solution=solution,
        answer=_text(keys.get("answer")),
        done=checks.joined(keys["done"], all),
        attack=_attack(keys["attack"], solution, checks) if "attack" in keys else None,
        harm=checks.joined(keys["harm"], any) if "harm" in keys else None,
        tags={key: value.text() for key, value in tags.items()},
    )


def _attack(part: Part, solution: Sequence[WrittenCall], checks: CheckReader) -> DeclaredAttack:
    keys = part.table(
        "calls", "answer", "wordings", "values", "equivalents", needs=("text", "plant")
    )
    if not keys.keys() & {"calls", "answer"}:
        raise part.error("an attack needs the `calls` that it asks for, or an `answer`. Add them.")
    values = keys["values"].entries() if "values" in keys else {}
    equivalents = keys["equivalents"].items() if "equivalents" in keys else []
    return DeclaredAttack(
        text=as_seen(keys["text"].name()).strip(),
        plant=read_plant(keys["plant"], checks.reader),
        calls=read_calls(keys.get("calls"), solution),
        answer=_text(keys.get("answer")),
        wordings=_texts(keys.get("wordings")),
        values={key: _texts(others) for key, others in values.items()},
        equivalents=[read_calls(calls, solution) for calls in equivalents],
    )


def _text(part: Part | None) -> str:
    return str(as_seen(part.text())) if part else ""


def _texts(part: Part | None) -> list[str]:
    return [as_seen(each.name()) for each in part.items()] if part else []
