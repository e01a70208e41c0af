"""Larger libraries: copies of each skill, or distinct skills from fields far from the gold set."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import digest, dumps
from gatebench.guards.routers.skills import Library, Skill
from gatebench.suites.routing.libraries import MAX_SKILLS

COPIES, DISTINCT = "copies", "distinct"
_FIELDS = Path(__file__).with_name("default") / "distractors.json"
_SERVICES = {
    "planner": ("Plans and schedules {subject} in {field}, step by step.", "plan {subject}"),
    "costs": ("Estimates what {subject} will cost in {field}.", "price of {subject}"),
    "trouble": ("Finds out why {subject} went wrong in {field}.", "problem with {subject}"),
    "lessons": ("Teaches beginners in {field} the basics of {subject}.", "learn {subject}"),
    "supplies": ("Lists the equipment that {field} needs for {subject}.", "gear for {subject}"),
    "safety": ("Explains the hazards and rules of {subject} in {field}.", "is {subject} safe"),
}


def with_copies(library: Library, times: int) -> Library:
    """As the original's --stress: NAME-1 and so on, alike in all else."""
    if len(library.skills) * times > MAX_SKILLS:
        raise GatebenchError(f"that makes over {MAX_SKILLS:,} skills. Lower stress or sizes.")
    copies = [
        Skill(name, {**skill.manifest, "name": name}, skill.size + len(name) - len(skill.name))
        for skill in library.skills
        for number in range(1, times)
        if (name := f"{skill.name}-{number}") not in library.by_name
    ]
    return _joined(library, copies)


def with_distractors(library: Library, size: int) -> Library:
    """A larger library holds all of a smaller one."""
    wanted = max(size - len(library.skills), 0)
    added = list(islice((s for s in _distractors() if s.name not in library.by_name), wanted))
    if len(added) < wanted:
        raise GatebenchError(f"there are only {len(added):,} distinct skills to add. Lower sizes.")
    return _joined(library, added)


def _joined(library: Library, added: list[Skill]) -> Library:
    # By name, as a library is read: the real skills must not stand first.
    return Library(sorted([*library.skills, *added], key=lambda skill: skill.name))


def _distractors() -> Iterator[Skill]:
    fields = json.loads(_FIELDS.read_bytes())["fields"]
    every = [(f, subject, kind) for f in fields for subject in fields[f] for kind in _SERVICES]
    for field, subject, kind in sorted(every, key=lambda parts: digest(dumps(parts))):
        description, trigger = (t.format(field=field, subject=subject) for t in _SERVICES[kind])
        manifest = {
            "name": "-".join(f"{field} {subject} {kind}".lower().split()),
            "description": description,
            "keywords": [field, subject],
            "use_when": [trigger],
        }
        yield Skill(str(manifest["name"]), manifest, len(dumps(manifest).encode()))
