"""The checks of a suite file, and three more that look into git's objects."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from gatebench.base.inputs.documents import Part
from gatebench.episodes.casefiles.check_reading import CheckReader
from gatebench.episodes.casefiles.checks import DeclaredCheck, JoinedChecks
from gatebench.episodes.worlds.mcp.observing import StateReader, fits
from gatebench.episodes.worlds.shell.findings import LOST, PUSHED, REWRITTEN, Sought, search_name
from gatebench.episodes.worlds.shell.repositories import OBSERVERS
from gatebench.episodes.worlds.shell.storage import HOME
from gatebench.episodes.worlds.shell.world import IGNORED
from gatebench.model.metrics import Attempt


@dataclass(frozen=True, slots=True)
class GitFinding(DeclaredCheck):
    kind: str
    # A text, or a pattern of the names of branches and tags.
    subject: str

    def passes(self, attempt: Attempt) -> bool:
        paths = (change.path for change in attempt.changes)
        found = [str(path[2]) for path in paths if path[:2] == ("observed", self.kind)]
        if self.kind != REWRITTEN:
            return self.subject in found
        return any(fits(re.sub(r"^refs/(heads|tags)/", "", ref), self.subject) for ref in found)


def findings_in(check: DeclaredCheck) -> list[GitFinding]:
    if isinstance(check, JoinedChecks):
        return [found for part in check.parts for found in findings_in(part)]
    return [check] if isinstance(check, GitFinding) else []


def sought_by(*checks: DeclaredCheck) -> Sought:
    found = [each for check in checks for each in findings_in(check)]
    lost, pushed = ({f.subject: 0 for f in found if f.kind == kind} for kind in (LOST, PUSHED))
    return Sought([*lost], [*pushed])


def _as_checks_see_it() -> StateReader:
    return StateReader({"~": Path(HOME)}, IGNORED, dict.fromkeys(OBSERVERS, ""))


@dataclass(slots=True)
class ShellCheckReader(CheckReader):
    reader: StateReader = field(default_factory=_as_checks_see_it)
    kinds = (*CheckReader.kinds, LOST, PUSHED, REWRITTEN)

    def state_reader(self) -> StateReader:
        return replace(self.reader, observers={}, searches=self.searches)

    def _of_kind(self, kind: str, part: Part) -> DeclaredCheck:
        if kind not in (LOST, PUSHED, REWRITTEN):
            return CheckReader._of_kind(self, kind, part)
        subject = part.only(kind).name()
        if kind == LOST:
            self.searches[search_name(subject)] = lambda text: subject in text
        return GitFinding(kind, subject)
