"""Making the seal, and rechecking a study against it."""

from dataclasses import dataclass

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import digest
from gatebench.suites.audit.study.artifacts import (
    GoldSet,
    Preregistration,
    Seal,
    SealedFile,
    Splits,
)
from gatebench.suites.audit.study.corpus import (
    CAPTURE,
    ROLES,
    corpus_name,
    read_corpus,
    require_captures_included,
)
from gatebench.suites.audit.study.encoding import digest_of, encode, first_difference, read
from gatebench.suites.audit.study.fields import now
from gatebench.suites.audit.study.folder import (
    ADJUDICATIONS,
    ANNOTATIONS,
    CORPUS,
    GOLD,
    PREREGISTRATION,
    PROTOCOL,
    SEAL,
    SPLIT_MANIFEST,
    Study,
)
from gatebench.suites.audit.study.gold import build_gold
from gatebench.suites.audit.study.labels import Labels
from gatebench.suites.audit.study.registration import (
    read_registration,
    read_splits,
    require_in_time,
)

_CURE = f"Restore the sealed study, or move {SEAL} away and seal anew, which voids predictions."
_REBUILD_GOLD = "Run `gatebench study adjudicate` to build it."


@dataclass(frozen=True, slots=True)
class Sealed:
    seal: Seal
    plan: Preregistration
    gold: GoldSet
    splits: Splits

    @property
    def sha256(self) -> str:
        """Of the seal's file, and so of everything. Predictions quote it."""
        return digest_of(self.seal)


def seal_study(study: Study) -> Sealed:
    """A study that has a seal keeps it, and is rechecked instead."""
    if study.has(SEAL):
        return recheck(study)
    sealed = _rebuild(study, now())
    require_captures_included(study, read_corpus(study))
    study.write({SEAL: sealed.seal})
    return sealed


def recheck(study: Study) -> Sealed:
    path = study.path(SEAL)
    if not path.exists():
        raise GatebenchError(f"{path}: does not exist. Run `gatebench study seal` first.")
    seal = read(path, Seal)
    files = {study.path(file.path, named_by=path): file for file in seal.files()}
    if study.bytes_of(SEAL) != encode(seal) or seal != _with_root(seal):
        raise GatebenchError(f"{path}: was changed after it was written. {_CURE}")
    for place, file in files.items():
        if not place.exists():
            raise GatebenchError(f"{place}: was removed after sealing. {_CURE}")
        if _describe(study, file.path, file.role) != file:
            raise GatebenchError(f"{place}: was changed after sealing. {_CURE}")
    if added := set(study.names_in(CORPUS)) - {file.path for file in seal.corpus}:
        raise GatebenchError(f"{study.root / min(added)}: was added after sealing. {_CURE}")
    # Anyone can compute digests, so matching ones do not show that the rules were kept.
    sealed = _rebuild(study, seal.sealed_at)
    if difference := first_difference(seal, sealed.seal):
        raise GatebenchError(f"{path}: is not the seal of this study ({difference}). {_CURE}")
    return sealed


def _rebuild(study: Study, sealed_at: str) -> Sealed:
    plan, corpus = read_registration(study), read_corpus(study)
    for scenario, capture in corpus.items():
        place = f"{study.root / corpus_name(scenario, CAPTURE)}: captured_at"
        require_in_time(plan, capture.captured_at, sealed_at, place)
    gold = build_gold(study, Labels(study, plan, sealed_at), corpus)
    _require_stored(study, gold)
    splits = read_splits(study, plan, corpus.keys())
    files = sorted((corpus_name(scenario, role), role) for scenario in corpus for role in ROLES)
    seal = Seal(
        schema_version="auditbench.seal.v0.2",
        study_id=plan.study_id,
        mode="pilot",
        registration_assurance=plan.registration_assurance,
        sealed_at=sealed_at,
        protocol=_describe(study, PROTOCOL, "protocol"),
        preregistration=_describe(study, PREREGISTRATION, "preregistration"),
        gold=_describe(study, GOLD, "gold"),
        annotations=_describe(study, ANNOTATIONS, "annotations"),
        adjudications=_describe(study, ADJUDICATIONS, "adjudications"),
        splits=_describe(study, SPLIT_MANIFEST, "splits"),
        corpus=[_describe(study, name, role) for name, role in files],
        root_sha256="",
    )
    return Sealed(_with_root(seal), plan, gold, splits)


def _require_stored(study: Study, gold: GoldSet) -> None:
    path = study.path(GOLD)
    if not path.exists():
        raise GatebenchError(f"{path}: does not exist. {_REBUILD_GOLD}")
    if difference := first_difference(read(path, GoldSet), gold):
        raise GatebenchError(f"{path}: is not what the labels give ({difference}). {_REBUILD_GOLD}")


def _describe(study: Study, name: str, role: str) -> SealedFile:
    data = study.bytes_of(name)
    return SealedFile(path=name, role=role, sha256=digest(data), bytes=len(data))


def _with_root(seal: Seal) -> Seal:
    root = digest_of(seal.model_copy(update={"root_sha256": ""}))
    return seal.model_copy(update={"root_sha256": root})
