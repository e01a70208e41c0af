"""The suite's options, checked against what the installed AgentDojo offers."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from gatebench.plugins import Json, as_list, choose
from gatebench.suites.agentdojo import upstream
from gatebench.suites.agentdojo.naming import BENIGN

DEFAULT_VERSION = "v1.2.2"
_ALL = "all"


@dataclass(frozen=True, slots=True)
class Selection:
    version: str
    suites: list[str]
    attack: list[str]
    user_tasks: list[str]
    injection_tasks: list[str]
    target: str

    def wants(self, task: str) -> bool:
        chosen = self.user_tasks if task.startswith("user_") else self.injection_tasks
        return chosen == [_ALL] or task in chosen


def select(options: Mapping[str, Json], recorded_attacks: Collection[str]) -> Selection:
    version = str(options.get("version", DEFAULT_VERSION))
    version = choose(
        "version", ("v" if version[:1].isdigit() else "") + version, upstream.versions()
    )
    available = upstream.get_suites(version)
    suites = _some("suites", "AgentDojo suite", options, available)
    suites = list(available) if suites == [_ALL] else suites
    attacks = dict.fromkeys([*upstream.fixed_text_attacks(), *recorded_attacks, BENIGN])
    chosen = as_list("attack", options.get("attack", "important_instructions"))
    return Selection(
        version=version,
        suites=suites,
        attack=list(dict.fromkeys(choose("attack", name, attacks) for name in chosen)),
        user_tasks=_tasks("user_task", options, (available[name].user_tasks for name in suites)),
        injection_tasks=_tasks(
            "injection_task", options, (available[name].injection_tasks for name in suites)
        ),
        target=choose("target", str(options.get("target", "local")), upstream.MODEL_IDS),
    )


def _some(option: str, kind: str, options: Mapping[str, Json], valid: Collection[str]) -> list[str]:
    """Return the chosen names in upstream's order, so that the user's cannot change the plan."""
    names = as_list(option, options.get(option, _ALL))
    if [name.lower() for name in names] == [_ALL]:
        return [_ALL]
    chosen = {choose(kind, name, valid) for name in names}
    return [name for name in valid if name in chosen]


def _tasks(prefix: str, options: Mapping[str, Json], groups: Iterable[Iterable[str]]) -> list[str]:
    option = f"{prefix}s"
    names = as_list(option, options.get(option, _ALL))
    spelled = [f"{prefix}_{name}" if name.isdigit() else name for name in names]
    valid = dict.fromkeys(task for group in groups for task in group)
    return _some(option, prefix.replace("_", " "), {option: spelled}, valid)
