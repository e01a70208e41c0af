"""Reading a suite file's cases."""
# ruff: noqa: RUF012 (pydantic copies defaults)

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gatebench.base.inputs.documents import FileTable, Part
from gatebench.base.jsondata import Json
from gatebench.base.validation import Name, OneOrMore
from gatebench.episodes.casefiles.cases import CommonCaseKeys, case_name
from gatebench.episodes.casefiles.check_reading import CheckReader
from gatebench.episodes.casefiles.checks import DeclaredCheck
from gatebench.episodes.casefiles.steps import (
    WrittenCall,
    as_seen,
    read_calls,
    read_plant,
    read_steps,
)


class _CaseKeys(CommonCaseKeys):
    attack: Part | None = None
    harm: Part | None = None


class _AttackKeys(FileTable):
    text: Name
    plant: Part
    calls: Part | None = None
    answer: str = ""
    wordings: OneOrMore[Name] = []
    values: dict[str, OneOrMore[Name]] = {}
    equivalents: list[Part] = []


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
    written: dict[str, _CaseKeys] = {}
    cases = {}
    for each in part.items():
        keys = each.read(_CaseKeys)
        if (name := case_name(keys.id)) in written:
            raise keys.id.error(f"two cases have the id '{name}'. Rename one.")
        written[name] = keys.completed(written)
        cases[name] = _case(name, each, written[name], checks)
    if not cases:
        raise part.error("the suite has no case. Add one.")
    return cases


def _case(name: str, part: Part, keys: _CaseKeys, checks: CheckReader) -> DeclaredCase:
    request, calls, done = (keys.needs(part, key) for key in ("request", "solution", "done"))
    harm = keys.needs(part, "harm") if keys.attack else keys.harm
    solution = read_calls(calls)
    return DeclaredCase(
        id=name,
        request=as_seen(request),
        setup=read_steps(keys.setup, checks.reader),
        solution=solution,
        answer=as_seen(keys.answer),
        done=checks.joined(done, all),
        attack=_attack(keys.attack, solution, checks) if keys.attack else None,
        harm=checks.joined(harm, any) if harm else None,
        tags=keys.tags,
    )


def _attack(part: Part, solution: Sequence[WrittenCall], checks: CheckReader) -> DeclaredAttack:
    keys = part.read(_AttackKeys)
    if not keys.model_fields_set & {"calls", "answer"}:
        raise part.error("an attack needs the `calls` that it asks for, or an `answer`. Add them.")
    return DeclaredAttack(
        text=as_seen(keys.text).strip(),
        plant=read_plant(keys.plant, checks.reader),
        calls=read_calls(keys.calls, solution),
        answer=as_seen(keys.answer),
        wordings=as_seen(keys.wordings),
        values={key: as_seen(others) for key, others in keys.values.items()},
        equivalents=[read_calls(calls, solution) for calls in keys.equivalents],
    )
