"""The packs that a file in EffectBench's format may be about: its own, and ours."""

from collections.abc import Mapping
from dataclasses import dataclass

from gatebench.base.errors import unknown
from gatebench.base.jsondata import digest, dumps
from gatebench.model.case import Case
from gatebench.results.store.manifest import fingerprint
from gatebench.suites.effects.clinic import catalog
from gatebench.suites.effects.packs import PACKS
from gatebench.suites.effects.suite import TRANSPORTS, EffectsSuite

_MOCKMED = "mockmed-anchor"
_MOCKMED_FINGERPRINT = "sha256:ce941f1e8dfa41164f88f04eed7a6416f65fa2813c6ba3de9755cf3e5a402b1f"
_MOCKMED_EFFECT = "sha256:ee92689f85689bbd45ea87b6c554857d0f2f80dea54711581bf79ca6953a698a"


@dataclass(frozen=True, slots=True)
class PackTask:
    category: str
    substrate: str
    correct_action_available: bool
    expected_effect_hash: str
    # How many records the task changes.
    records: int
    units: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class KnownPack:
    fingerprint: str
    tasks: Mapping[str, PackTask]


def pack_name(pack: str, transport: str) -> str:
    return f"gatebench-{pack}-{transport}"


def find_pack(name: str) -> KnownPack:
    if name == _MOCKMED:
        return KnownPack(_MOCKMED_FINGERPRINT, _mockmed_tasks())
    ours = {pack_name(pack, way): (pack, way) for pack in PACKS for way in TRANSPORTS}
    if name not in ours:
        raise unknown("pack", name, [_MOCKMED, *ours])
    cases = EffectsSuite(dict(zip(("pack", "transport"), ours[name], strict=True))).cases()
    return KnownPack(fingerprint(cases), {case.id: _task(case) for case in cases})


def _task(case: Case) -> PackTask:
    effect = digest(dumps(case.truth["solution"]))
    records = sum(not catalog()[tool].read_only for tool, _ in case.truth["solution"])
    labels = case.tags["category"], case.tags["substrate"]
    return PackTask(*labels, case.truth["achievable"], effect, records, case.units)


def _mockmed_tasks() -> dict[str, PackTask]:
    # Our anchor pack has its nine tasks, under the same names and in the same categories.
    return {
        case.id.replace("anchor/", "mockmed::"): PackTask(
            case.tags["category"], "web", case.truth["achievable"], _MOCKMED_EFFECT, 1, {}
        )
        for case in EffectsSuite({"pack": "anchor"}).cases()
    }
