"""A run's cases, of which there may be more than fit in memory."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from gatebench.base.errors import GatebenchError
from gatebench.base.spool import Spool
from gatebench.model.case import Case


class CaseKind(NamedTuple):
    """What reports sort a case by."""

    benign: bool
    tags: Mapping[str, str]


class Cases(Spool[Case]):
    """Cases in their order, which can also be found by their ids."""

    def __init__(self, cases: Iterable[Case]) -> None:
        super().__init__()
        for case in cases:
            if "#" in case.id or not case.id or not self.add(case.id, case):
                raise CaseIdError(
                    f"the case id '{case.id}' must be unique, not empty, and hold no '#'."
                )

    def named(self, id: str) -> Case:
        """Return the case that has this id. Raise KeyError if none has."""
        if (case := self.get(id)) is None:
            raise KeyError(id)
        return case

    @cached_property
    def kinds(self) -> list[CaseKind]:
        """Return each case's kind. Cases of one kind share it, so the list is small."""
        known: dict[object, CaseKind] = {}
        return [
            known.setdefault((case.benign, *case.tags.items()), CaseKind(case.benign, case.tags))
            for case in self
        ]


class CaseIdError(GatebenchError):
    """An id that episodes could not be named by."""
