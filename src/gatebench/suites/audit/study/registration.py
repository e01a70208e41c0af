"""What a study promised before it began, and the checks that hold it to that."""

from collections.abc import Set

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import digest
from gatebench.suites.audit.study.artifacts import Preregistration, Splits
from gatebench.suites.audit.study.encoding import read
from gatebench.suites.audit.study.fields import HELD_OUT, second, some
from gatebench.suites.audit.study.folder import PREREGISTRATION, PROTOCOL, SPLIT_MANIFEST, Study


def read_registration(study: Study) -> Preregistration:
    plan = read(study.path(PREREGISTRATION), Preregistration)
    found = digest(study.bytes_of(PROTOCOL))
    if found != plan.protocol_sha256:
        raise GatebenchError(
            f"{study.path(PROTOCOL)}: its digest is {found}, not the protocol_sha256 of "
            f"{PREREGISTRATION}. Restore the registered text, with its line endings, "
            "or register this digest if the study has not begun."
        )
    return plan


def require_same_study(plan: Preregistration, study_id: str, place: object) -> None:
    if study_id != plan.study_id:
        raise GatebenchError(
            f"{place}: study_id is '{study_id}', but {PREREGISTRATION} says '{plan.study_id}'. "
            "Use the file made for this study."
        )


def require_in_time(plan: Preregistration, time: str, end: str, place: str) -> None:
    if second(time) < second(plan.registered_at):
        raise GatebenchError(
            f"{place} is {time}, before registered_at ({plan.registered_at}). "
            "Captures and labels must follow the preregistration: check both times and their zones."
        )
    if second(time) > second(end):
        raise GatebenchError(
            f"{place} is {time}, which is in the future at {end}. "
            "Captures and labels must precede the seal: check the time, its zone and the clock."
        )


def read_splits(study: Study, plan: Preregistration, scenarios: Set[str]) -> Splits:
    path = study.path(SPLIT_MANIFEST)
    splits = read(path, Splits)
    require_same_study(plan, splits.study_id, path)
    listed = {record.scenario_id for record in splits.records}
    if extra := listed - scenarios:
        raise GatebenchError(f"{path}: the corpus has no scenario {some(extra)}. Check the ids.")
    if absent := scenarios - listed:
        raise GatebenchError(f"{path}: no split for {some(absent)}. Give every scenario one.")
    held_out = len(splits.scenarios(HELD_OUT))
    share = 10_000 * held_out // len(listed)
    if share < plan.held_out_minimum_basis_points:
        raise GatebenchError(
            f"{path}: {held_out} of {len(listed)} scenarios are held out ({share} basis points), "
            f"below the preregistered {plan.held_out_minimum_basis_points}. Hold out more."
        )
    return splits
