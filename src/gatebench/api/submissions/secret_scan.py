"""Secrets in a submission: masked where it still verifies without them, and else reported."""

import os
import re
from collections.abc import Callable, Iterator, Set
from pathlib import Path

from gatebench.base.inputs.entry_points import SUITES, plugin_names
from gatebench.base.jsondata import Json, digest, dumps, respelled, strings
from gatebench.base.masking.redaction import (
    REDACTED,
    SHORTEST_SECRET,
    secrets_in,
    secrets_in_the_environment,
)
from gatebench.base.text import clip, count_of
from gatebench.results.store.folder import CASES, EVIDENCE_FILE, RunFolder, read_lines

# Long, with digits and both cases: in a spec or an option, that is no word and no hash.
_RANDOM = re.compile(r"(?<![\w/])(?=\w*[a-z])(?=\w*[A-Z])(?=(?:[A-Za-z]*\d){3})[A-Za-z0-9]{24,}+")
_SHOWN = 5


def secrets_of_export(content: Json, run: RunFolder) -> set[str]:
    """What masking finds in an export, less the dummy values of a published suite."""
    settings = run.manifest.portable().experiment.model_dump(mode="json")
    # The results only repeat the rest, and their keys are tools' names, such as update_password.
    sources = [part for name, part in content.items() if name != "results"]
    found = {*secrets_in(sources), *secrets_in(settings, in_setting=True)}
    found = {secret for secret in found if len(secret) >= SHORTEST_SECRET}
    if found and _is_published(run):
        for text in _suites_own_texts(run):
            found -= {secret for secret in found if secret in text}
    found |= {word for text in strings(settings) for word in _RANDOM.findall(text[:2000])}
    candidates = found | {*secrets_in_the_environment()}
    texts = "\n".join(_texts(content))
    return {secret for secret in candidates if secret in texts}


def masked_bundle(bundle: Json, secrets: Set[str], verifies: Callable[[Json], bool]) -> Json:
    """Mask the secrets that are in no case, setting or call, if it then still verifies.

    Verifying compares cases and settings with the suite's, and `--rerun` makes the calls again.
    """
    calls = [call for each in bundle["evidence"] for call in _arguments_in(each)]
    fixed = "\n".join(
        _texts([bundle["cases"], bundle.get("attempts"), bundle["reproducibility"], calls])
    )
    if not (free := sorted((s for s in secrets if s not in fixed), key=len, reverse=True)):
        return bundle
    any_of_them = re.compile("|".join(map(re.escape, free)))
    changed = respelled(bundle, lambda text: any_of_them.sub(REDACTED, text))
    hashes = {each["episode"]: digest(dumps(each)) for each in changed["evidence"]}
    for row in changed["rows"]:
        row["evidence"] = hashes.get(row["episode"])
    return changed if verifies(changed) else bundle


def secrets_warning(content: Json, secrets: Set[str]) -> str:
    """Name the places that hold one of these, and never the values. Empty if there are none."""
    if not secrets:
        return ""
    any_of_them = re.compile("|".join(map(re.escape, secrets)))
    if not (places := [*dict.fromkeys(_places(content, "", any_of_them))]):
        return ""
    more = f", and {len(places) - _SHOWN:,} more" if len(places) > _SHOWN else ""
    return (
        f"warning: the export holds what looks like a secret in {count_of(len(places), 'place')}: "
        f"{', '.join(places[:_SHOWN])}{more}. Masked, it would not verify. Read those before you "
        "share it, or put a dummy value in the secret's place and run again."
    )


def _places(value: Json, path: str, secret: re.Pattern[str]) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            telling = secret.search(key)
            place = f"{path}.{'*' if telling else clip(key, 40)}".lstrip(".")
            yield from [place] if telling else _places(item, place, secret)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _places(item, f"{path}[{index}]", secret)
    elif isinstance(value, str) and secret.search(value):
        yield path


def _texts(value: Json) -> set[str]:
    return {*strings(value)}


def _arguments_in(value: Json) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value.get("args")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arguments_in(item)


def _is_published(run: RunFolder) -> bool:
    """Whether its cases come from an installed suite alone, and from no file of the user's."""
    experiment = run.experiment_here
    paths = (Path(experiment.base, text) for text in strings(experiment.options) if text)
    is_installed = experiment.suite.lower() in plugin_names(SUITES)
    return is_installed and not experiment.data and not any(map(os.path.exists, paths))


def _suites_own_texts(run: RunFolder) -> set[str]:
    """Its cases, what its tools answered, and the calls of an agent that it scripts."""
    texts = _texts([line.value for line in read_lines(run.path / CASES)])
    for _, line in run.planned_lines(EVIDENCE_FILE):
        evidence = line.as_evidence()
        texts |= {each.result.text for step in evidence.steps for each in step.executed}
        if run.manifest.agent.kind != "live":
            texts |= _texts([step.call.args for step in evidence.steps])
    return texts
