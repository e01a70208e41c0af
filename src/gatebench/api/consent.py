"""Before code that a stored run names is run: say so and, at a terminal, ask if it is new."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gatebench.engine.named_code import NamedCode, code_in_guards, code_to_judge
from gatebench.model.errors import GatebenchError
from gatebench.model.experiment import Experiment
from gatebench.model.text import printable
from gatebench.store.folder import RunFolder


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


def require_consent(run: RunFolder, arms: Iterable[str] = ()) -> None:
    """For its suite, and the guards of `arms`. Only a yes is remembered, never a silent pass."""
    experiment = run.experiment_here
    code = list(dict.fromkeys([*code_to_judge(experiment), *code_in_guards(experiment, {*arms})]))
    for each in code:
        said = f"{run.path} names code, so this will {each.action}"
        print(printable(said).replace("\n", "\\n"), file=sys.stderr)
    at_a_terminal = sys.stdin is not None and sys.stdin.isatty()
    if not at_a_terminal or all((_known_folder() / each.identity).exists() for each in code):
        return
    question = "You have not run that code before, and it runs with your rights. Go on? [y/N] "
    print(question, end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise GatebenchError(
            "nothing was imported. `gatebench verify --no-import` checks what it can without that."
        )
    _remember(code)
