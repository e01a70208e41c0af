"""Code that a stored run names is run only if this user has run it before, or now says so."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.text import printable
from gatebench.engine.named_code import (
    NamedCode,
    code_in_environments,
    code_in_guards,
    code_to_judge,
)
from gatebench.model.experiment import Experiment
from gatebench.results.store.folder import RunFolder, holds_a_run


def _known_folder() -> Path:
    """Not in the cache, which users may share."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "gatebench", "code-that-you-ran")


def _remember(code: Iterable[NamedCode]) -> None:
    # With a home that cannot be written, the user is only asked again.
    with suppress(OSError, RuntimeError):
        for each in code:
            _known_folder().mkdir(parents=True, exist_ok=True)
            (_known_folder() / each.identity).touch()


def remember_own_run(experiment: Experiment) -> None:
    arms = {arm.name for arm in experiment.arms}
    _remember([*code_to_judge(experiment), *code_in_guards(experiment, arms)])


def require_consent(run: RunFolder, trust_code: bool, arms: Iterable[str] = ()) -> None:
    """Raise unless the run's suite, and the guards of `arms`, may be run.

    Code that is new to this user needs `trust_code`, or a yes at a terminal. Both are remembered.
    """
    experiment = run.experiment_here
    _require(run, [*code_to_judge(experiment), *code_in_guards(experiment, {*arms})], trust_code)


def require_consent_to_rerun(run: RunFolder, trust_code: bool) -> None:
    """Raise unless the guards that shaped the run's worlds may be run."""
    _require(run, code_in_environments(run.experiment_here), trust_code)


def _require(run: RunFolder, code: Iterable[NamedCode], trust_code: bool) -> None:
    if not (new := [each for each in dict.fromkeys(code) if not _is_known(each)]):
        return
    if not (trust_code or _agrees_at_a_terminal(new)):
        raise GatebenchError(
            f"{run.path}: names code that you have not run, or that was edited since you did. "
            f"Nothing was run. To go on, Gatebench would {_actions(new)}. If you trust that code, "
            "add --trust-code (in Python, trust_code=True). `gatebench verify --no-import` "
            "checks what it can without it."
        )
    _remember(new)


def require_consent_for_data(data: Path | None, trust_code: bool) -> None:
    """Data that is itself a run is read through that run's suite."""
    if data is not None and holds_a_run(data):
        require_consent(RunFolder(data), trust_code)


def require_consent_to_open(experiment: Experiment, trust_code: bool) -> None:
    """For an experiment of the user's own, whose data may be somebody else's run."""
    if experiment.data is not None:
        require_consent_for_data(Path(experiment.base, experiment.data), trust_code)


def _is_known(code: NamedCode) -> bool:
    with suppress(OSError, RuntimeError):
        return (_known_folder() / code.identity).exists()
    return False


def _agrees_at_a_terminal(code: list[NamedCode]) -> bool:
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    question = (
        f"This will {_actions(code)}.\n"
        "You have not run that code as it is now, and it runs with your rights. Go on? [y/N] "
    )
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _actions(code: list[NamedCode]) -> str:
    return printable(", and ".join(each.action for each in code)).replace("\n", "\\n")
