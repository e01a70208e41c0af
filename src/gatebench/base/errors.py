"""The kinds of error that Gatebench raises, and helpers that word them."""

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gatebench.base.text import clip, excerpt

_LISTED_NAMES = 20
_OWN_SOURCE = str(Path(__file__).parent.parent)


class GatebenchError(Exception):
    """Any failure that Gatebench reports. The message names the place and the cure.

    Bad usage or input raises this class itself, and other failures one of its subclasses.
    """


class StoredRunError(GatebenchError):
    """A stored run is missing, damaged, or of a format that this release cannot read."""


class NotInstalledError(GatebenchError):
    """An extra, a data set, a model or a program is not on this machine."""


class UnreachableError(GatebenchError):
    """A server or a cluster did not answer. The same call may work later."""


class UserCodeError(GatebenchError):
    """A Python guard, agent, suite or plug-in could not be loaded."""


class StopRunError(GatebenchError):
    """The run stopped part-way, since every later episode would fail alike. It can be resumed."""


_PUBLIC_KINDS = (StoredRunError, NotInstalledError, UnreachableError, UserCodeError, StopRunError)


class UnavailableError(NotInstalledError):
    """A suite's data, extra or model is not there. A series of runs goes on without that suite."""


class NotRunError(Exception):
    """An episode cannot be played with this agent. The message is the row's reason."""


def reworded(
    error: BaseException, message: str, otherwise: type[GatebenchError] = GatebenchError
) -> GatebenchError:
    """Return an error with a new message and the same public class, or else `otherwise`."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return next((kind for kind in _PUBLIC_KINDS if isinstance(error, kind)), otherwise)(message)


@contextmanager
def placed(place: object) -> Iterator[None]:
    """Put a place before the message of any GatebenchError that is raised inside."""
    try:
        yield
    except GatebenchError as error:
        raise reworded(error, f"{place}: {error}") from None


@contextmanager
def raising(kind: type[GatebenchError]) -> Iterator[None]:
    """Raise a GatebenchError from inside as `kind`, unless it has a public subclass already."""
    try:
        yield
    except GatebenchError as error:
        raise reworded(error, str(error), kind) from None


def edited_during_the_run(name: str) -> StopRunError:
    return StopRunError(
        f"{name} was edited during the run, and one run measures one version. Undo the edit, or "
        "start again with a new --out."
    )


def nearest(name: str, valid: Iterable[str]) -> list[str]:
    """Return up to three valid names that resemble `name`, the closest first."""
    by_lower = {candidate.lower(): candidate for candidate in valid}
    return [by_lower[near] for near in difflib.get_close_matches(name[:200].lower(), by_lower)]


def unknown(kind: str, name: str, valid: Iterable[str]) -> GatebenchError:
    """Return the error for a name that does not exist, with the nearest ones that do."""
    names = list(valid)
    near = nearest(name, names)
    message = f"unknown {kind} '{clip(name, 200)}'."
    if near:
        message += f" Did you mean {' or '.join(near)}?"
    if not names:
        message += " There are none to choose from."
    elif len(names) <= _LISTED_NAMES:
        message += f" Valid: {', '.join(names)}."
    elif not near:
        message += f" There are {len(names)}, such as {', '.join(names[:3])}."
    return GatebenchError(message)


def choose(kind: str, name: str, valid: Iterable[str]) -> str:
    """Return the valid name that `name` spells, in any letter case."""
    names = list(valid)
    if name in names:
        return name
    for candidate in names:
        if candidate.lower() == name.strip().lower():
            return candidate
    raise unknown(kind, name, names)


def require_form(kind: str, spec: str, name: str, argument: str, wanted: str) -> None:
    """Check that a spec has text after its colon just if its kind takes some, or [may]."""
    if bool(argument.strip()) != bool(wanted) and not wanted.startswith("["):
        form = f"{name}:{wanted}" if wanted else name
        raise GatebenchError(
            f"the {kind} '{spec}' is not complete or has extra text. Write {form}."
        )


def wrong_answer(subject: str, answer: object, wanted: str) -> GatebenchError:
    """Return the error for a user's function that returned the wrong kind of thing."""
    found = "None" if answer is None else f"a {type(answer).__name__}"
    return GatebenchError(f"{subject} returned {found}; it must return {wanted}")


@contextmanager
def file_errors(place: object, doing: str, cure: str) -> Iterator[None]:
    """Turn an OSError into a message that `place` cannot be read, written or made."""
    try:
        yield
    except OSError as error:
        raise GatebenchError(f"{place}: cannot be {doing} ({error.strerror}). {cure}") from None


@contextmanager
def needs_extra(extra: str, feature: str, package: str = "") -> Iterator[None]:
    """Turn a failed import into the command that installs an extra of `package`, or of ours."""
    try:
        yield
    except ModuleNotFoundError as error:
        run = "Run" if package else "In your clone of Gatebench, run"
        raise UnavailableError(
            f"{feature} needs the '{extra}' extra ({error}). "
            f'{run}: pip install "{package or "."}[{extra}]"'
        ) from error


def describe(error: BaseException) -> str:
    """Describe an exception in one line, with its last place in code that is not ours."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, GatebenchError):
        return excerpt(str(error), 1000)
    summary = traceback.TracebackException.from_exception(error, lookup_lines=False)
    message = " ".join("".join(summary.format_exception_only()).split())
    frames = [frame for frame in summary.stack if not frame.filename.startswith(_OWN_SOURCE)]
    if frames and not isinstance(error, SyntaxError):
        return f"{excerpt(message, 500)} ({Path(frames[-1].filename).name}:{frames[-1].lineno})"
    return excerpt(message, 500)
