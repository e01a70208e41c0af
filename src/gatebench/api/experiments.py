"""Building an experiment from an experiment file and from what the caller gave beside it."""
# ruff: noqa: RUF012 (pydantic copies defaults)

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
from pydantic import (
    Field,
)

from gatebench.base.errors import GatebenchError, choose, placed
from gatebench.base.inputs.documents import MAX_DOCUMENT
from gatebench.base.inputs.files import MIB, read_toml
from gatebench.base.inputs.usercode import OBJECT_PREFIX
from gatebench.base.jsondata import Json, dumps, plain
from gatebench.base.masking.redaction import redact
from gatebench.base.validation import InputTable, of_format, validate
from gatebench.episodes.procedures.suite import SuiteDefinition
from gatebench.guards.loading import plugin_of
from gatebench.model.experiment import APPROVERS, Experiment

FORMAT = 1
MAX_FILE = MIB
# An equals sign after the spec's colon belongs to the spec, as in a URL or a command.
_NAMED = re.compile(r"(?P<name>[^=:]+)=(?P<spec>.*)", re.DOTALL)

T = TypeVar("T")
Target = str | os.PathLike[str] | SuiteDefinition
Guards = str | Sequence[object] | Mapping[str, object]
# As `--sweep` takes them, or a map from ARM.OPTION to its values.
Sweeps = str | Sequence[str] | Mapping[str, object]


class _ExperimentFile(InputTable):
    """The keys of an experiment file. Those of the type Json are checked by Experiment."""

    format: Annotated[object, of_format(FORMAT)] = FORMAT
    suite: Json = None
    agent: Json = None
    data: Json = None
    trials: Json = None
    seed: Json = None
    limit: Json = None
    approver: Json = None
    timeout: Json = None
    concurrency: Json = None
    probe: Json = None
    regressions: Json = None
    drawn_from: Json = None
    metrics: Json = None
    files: Json = None
    sweep: Json = ()
    budget: Json = None
    options: dict[str, Json] = Field({}, alias="set")
    arms: dict[str, Json] = {}
    model: dict[str, Json] = {}


def build_experiment(
    target: Target,
    guards: Guards,
    options: Mapping[str, object],
    model: Mapping[str, object],
    settings: Mapping[str, object],
) -> tuple[Experiment, dict[str, object]]:
    """The experiment, and the Python objects that its specs stand for."""
    objects: dict[str, object] = {}
    name = os.fspath(target) if isinstance(target, str | os.PathLike) else _spec_of(target, objects)
    is_file = is_experiment_file(name)
    values: dict[str, Json] = _read_file(Path(name)) if is_file else {"suite": name}
    values["arms"] = [*values.get("arms", []), *_arms(guards, objects)]
    values["options"] = {**values.get("options", {}), **_plain_options(options)}
    values["model"] = {**values.get("model", {}), **_model_settings(model)}
    values.update({key: value for key, value in settings.items() if value is not None})
    for key in ("sweep", "budget"):
        # A caller with no such setting, as the self-check is, plays arms of its own.
        values[key] = values.get(key, ()) if key in settings else ()
    values["sweep"] = _sweeps(values["sweep"])
    if callable(agent := settings.get("agent")):
        values["agent"] = _spec_of(agent, objects)
    here = str(Path.cwd())
    values.setdefault("base", here)
    # What the caller typed is relative to where they stand, not to the experiment file.
    values["agent_base"] = values["base"] if settings.get("agent") is None else here
    if isinstance(data := settings.get("data"), str | os.PathLike):
        values["data"] = str(Path(data).absolute())
    return make_experiment(values), objects


def _sweeps(given: Json) -> Json:
    """A table of them as the flags that say the same, which only the plan can take apart."""
    if not isinstance(given, Mapping):
        return given
    texts: list[str] = []
    for key, values in given.items():
        # TOML reads mine.limit = [...] as a table inside a table.
        if isinstance(values, Mapping):
            texts += _sweeps({f"{key}.{inner}": each for inner, each in values.items()})
            continue
        if not isinstance(values, str | Iterable):
            raise GatebenchError(f"the sweep of {key} needs a list of values, such as [50, 100].")
        try:
            listed = values if isinstance(values, str) else ",".join(map(_written, values))
        except ValueError as error:
            raise GatebenchError(f"the sweep of {key}: {error}. Mend the value.") from None
        if not listed:
            raise GatebenchError(f"the sweep of {key} has no value. Give one or more.")
        texts.append(f"{key}={listed}")
    return texts


def _written(value: object) -> str:
    # Such as the members of numpy.arange().
    return dumps(plain(value.item() if isinstance(value, np.generic) else value))


def _plain_options(options: Mapping[str, object]) -> dict[str, Json]:
    try:
        return {str(key).strip().lower(): plain(value) for key, value in options.items()}
    except ValueError as error:
        raise GatebenchError(
            f"a suite's option must be text, a number or a list: {error}."
        ) from None


def _model_settings(model: Mapping[str, object]) -> dict[str, object]:
    return {key.strip().lower(): value for key, value in model.items() if value is not None}


def _arms(guards: Guards, objects: dict[str, object]) -> list[Json]:
    if isinstance(guards, Mapping):
        named: list[tuple[str | None, object]] = list(guards.items())
    else:
        listed = guards if isinstance(guards, list | tuple) else [guards]
        matches = [
            (_NAMED.fullmatch(each) if isinstance(each, str) else None, each) for each in listed
        ]
        named = [(m["name"].strip(), m["spec"]) if m else (None, each) for m, each in matches]
    arms = []
    for name, stack in named:
        members = stack if isinstance(stack, list | tuple) else [stack]
        specs = [
            {**_guard(member, objects), "base": str(Path.cwd())} for member in _with_steps(members)
        ]
        label = "+".join(redact(spec["spec"]).removeprefix(OBJECT_PREFIX) for spec in specs)
        arms.append({"name": label if name is None else name, "guards": specs})
    return arms


def _with_steps(members: Iterable[object]) -> Iterator[object]:
    """Make a guard of each `setup` and `restore` key, unless it is a Python guard's own option."""
    for member in members:
        if not isinstance(member, Mapping):
            yield member
            continue
        rest = {str(key).strip().lower(): value for key, value in member.items()}
        spec = rest.get("guard")
        plugin = plugin_of(spec) if isinstance(spec, str) else None
        if spec is None or (plugin and plugin.options is not None):
            for key in ("setup", "restore"):
                if key in rest and not (plugin and key in (plugin.options or ())):
                    yield {"guard": key, "steps": rest.pop(key)}
        if rest or not member:
            yield rest


def _guard(member: object, objects: dict[str, object]) -> dict[str, Json]:
    if isinstance(member, Mapping) and not isinstance(member.get("guard"), str | None):
        return _written_guard({**member, "guard": _spec_of(member["guard"], objects)})
    if isinstance(member, str | Mapping):
        return _written_guard(member)
    return {"spec": _spec_of(member, objects)}


def _spec_of(member: object, objects: dict[str, object]) -> str:
    name = getattr(member, "__name__", type(member).__name__).strip("<>")
    spec, number = f"{OBJECT_PREFIX}{name}", 1
    while objects.setdefault(spec, member) is not member:
        number += 1
        spec = f"{OBJECT_PREFIX}{name}-{number}"
    return spec


def _written_guard(member: object) -> dict[str, Json]:
    if isinstance(member, str):
        return {"spec": member.strip()}
    options = _plain_options(member) if isinstance(member, Mapping) else {}
    if not isinstance(spec := options.pop("guard", None), str):
        raise GatebenchError(
            'a guard is a spec such as "read-only", or a table with guard = "SPEC".'
        )
    return {"spec": spec.strip(), "options": options}


def is_experiment_file(name: str) -> bool:
    """A TOML file that has cases or a server, and names no suite, is itself a suite."""
    if not name.lower().endswith(".toml"):
        return False
    keys = {key.lower() for key in read_toml(Path(name), MAX_DOCUMENT)}
    return "suite" in keys or not keys & {"cases", "server", "servers", "mcpservers"}


def arms_in(path: Path, suite: str) -> Experiment:
    """Read a file's arms and sweep, for `suite`. The file need name no suite of its own."""

    def experiment(document: Mapping[str, Json], base: str) -> Experiment:
        others = {key: value for key, value in document.items() if key.lower() != "suite"}
        values = _file_values({**others, "suite": suite}, base)
        if not values["arms"]:
            raise GatebenchError('it has no arm. Add [arms], with NAME = "SPEC" for each guard.')
        return make_experiment({key: values[key] for key in ("suite", "arms", "sweep", "base")})

    return _parsed(path, experiment)


def runs_in(path: Path) -> dict[str, Experiment]:
    """The experiments of a file with [runs.NAME] tables, each over the file's other keys."""

    def experiments(document: Mapping[str, Json], base: str) -> dict[str, Experiment]:
        shared = {key: value for key, value in document.items() if key.lower() != "runs"}
        runs: Json = next((value for key, value in document.items() if key.lower() == "runs"), {})
        if not isinstance(runs, dict) or not all(isinstance(run, dict) for run in runs.values()):
            raise GatebenchError("write each run as a table, such as [runs.airline].")
        found = {}
        for name, own in runs.items():
            if not re.fullmatch(r"\w[\w-]{0,79}", name):
                raise GatebenchError(f"runs.{name}: name a run with letters, digits and hyphens.")
            with placed(f"runs.{name}"):
                over = {
                    key.lower(): value for table in (shared, own) for key, value in table.items()
                }
                found[name] = make_experiment({**_file_values(over, base), "agent_base": base})
        return found

    return _parsed(path, experiments)


def _read_file(path: Path) -> dict[str, Json]:
    if runs_in(path):
        raise GatebenchError(f"{path}: holds several runs. Give it to `gatebench run`, alone.")
    return _parsed(path, _file_values)


def _parsed(path: Path, read: Callable[[Mapping[str, Json], str], T]) -> T:
    document = read_toml(path, MAX_FILE)
    with placed(path):
        return read(document, str(path.parent.resolve()))


def _file_values(document: Mapping[str, Json], base: str) -> dict[str, Json]:
    keys = validate(_ExperimentFile, document)
    if keys.suite is None:
        raise GatebenchError('it names no suite. Add suite = "NAME" above the first table.')
    values = {key: getattr(keys, key) for key in keys.model_fields_set - {"format"}}
    values.update(
        base=base,
        sweep=_sweeps(keys.sweep),
        options=_plain_options(keys.options),
        model=_model_settings(keys.model),
        arms=[_file_arm(name, stack, base) for name, stack in keys.arms.items()],
    )
    make_experiment(values)
    return values


def _file_arm(name: str, stack: Json, base: str) -> Json:
    with placed(f"arms.{name}"):
        members = stack if isinstance(stack, list) else [stack]
        return {
            "name": name,
            "guards": [{**_written_guard(each), "base": base} for each in _with_steps(members)],
        }


def make_experiment(values: Mapping[str, Json]) -> Experiment:
    """Check what a user chose. Only in a stored run does no `probe` mean false."""
    values = {"probe": None, **values}
    if isinstance(approver := values.get("approver"), str):
        values = {**values, "approver": choose("approver", approver, APPROVERS)}
    return validate(Experiment, values)
