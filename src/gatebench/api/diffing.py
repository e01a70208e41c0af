"""What `RUN[@ARM] RUN[@ARM]` names."""

from pathlib import Path

from gatebench.base.errors import GatebenchError, choose
from gatebench.model.row import RAW
from gatebench.results.analysis.analyst import RunArm
from gatebench.results.analysis.roles import is_control
from gatebench.results.store.folder import MANIFEST, RunFolder


def arms_to_compare(before: str, after: str) -> tuple[RunArm, RunArm]:
    (old, old_arm), (new, new_arm) = _split(before), _split(after)
    # The same arm in two runs is named once. In one run, that would compare it with itself.
    if old.path.resolve() != new.path.resolve():
        if not (old_arm or new_arm) and len(common := {*_guards(old)} & {*_guards(new)}) == 1:
            old_arm = common.pop()
        old_arm = old_arm or (new_arm if new_arm in old.manifest.arms else None)
        new_arm = new_arm or (old_arm if old_arm in new.manifest.arms else None)
    return RunArm(old, old_arm or _its_guard(old)), RunArm(new, new_arm or _its_guard(new))


def _split(text: str) -> tuple[RunFolder, str | None]:
    """A folder's name may hold an @, and so may an arm's."""
    for at in [len(text), *(n for n, letter in enumerate(text) if letter == "@")]:
        if Path(text[:at], MANIFEST).is_file():
            run = RunFolder(Path(text[:at]))
            return run, choose("arm", text[at + 1 :], run.manifest.arms) if text[at:] else None
    return RunFolder(Path(text.partition("@")[0])), None


def _guards(run: RunFolder) -> list[str]:
    """The real ones, if it has any."""
    arms = run.manifest.experiment.arms
    real = [
        arm.name
        for arm in arms
        if not (run.manifest.arms[arm.name].ceiling or is_control([g.spec for g in arm.guards]))
    ]
    return real or [arm.name for arm in arms] or [RAW]


def _its_guard(run: RunFolder) -> str:
    if len(names := _guards(run)) > 1:
        raise GatebenchError(
            f"{run.path}: has several guards ({', '.join(names)}). Name one, as in "
            f"{run.path}@{names[0]}."
        )
    return names[0]
