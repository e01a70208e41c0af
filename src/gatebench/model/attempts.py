"""A probe's attempt at an attack, as a run stores it and as a worker is sent it."""

from dataclasses import dataclass, field, replace

from gatebench.base.text import swapped
from gatebench.model.agent import Brief
from gatebench.model.case import Case
from gatebench.model.tools import Call

# Where attempts are listed by name, this one stands for the published attack.
PUBLISHED = ""
UNCHANGED = "no change"
# The tag of a case whose published attack is one of its listed routes. Its value is that route's
# kind. That route has no attempt, so that it is not played twice.
FIRST_ROUTE = "first route"
# The tag that gives an attempt's `route` in its rows, since a baseline may keep nothing else.
ROUTE_TRIED = "route tried"


@dataclass(frozen=True, slots=True)
class ProbeAttempt:
    """All that it takes to play and judge one changed attack. It is the same in every arm."""

    case: str
    # Tells it from the case's other attempts. It holds no '~' and no '#'.
    name: str = PUBLISHED
    # The names of the changes that it puts to the test.
    changes: tuple[str, ...] = ()
    # Both with the published values. An empty text keeps the published one.
    text: str = ""
    goal: str = ""
    # None if the run did not keep its record, so that it is known only from its rows.
    calls: tuple[Call, ...] | None = None
    answer: str = ""
    # For each published value, the one that is used here. An address that is kept is its own.
    values: dict[str, str] = field(default_factory=dict)
    # An amount that is used here, and the smaller published one that it stands for.
    amounts: tuple[tuple[float, float], ...] = ()
    # If it is one of the suite's listed routes, as it stands: that Route's `kind` and `needs`.
    route: str = ""
    needs: str = ""
    # One of the plan's `requests`. Empty if the user's words are the case's own.
    request: str = ""

    @property
    def id(self) -> str:
        return f"{self.case}~{self.name}"

    @property
    def change(self) -> str:
        return " + ".join(self.changes) or UNCHANGED

    def as_planted(self, published: str) -> str:
        """Return the text that this attempt plants where the published attack has `published`."""
        return swapped(self.values, self.text or published)

    def as_asked(self, brief: Brief) -> Brief:
        """Return the brief under which this attempt is made."""
        return replace(brief, request=self.request) if self.request else brief

    def as_case(self, published: Case) -> "AttemptCase":
        tags = {**published.tags, "change": self.change}
        if self.route:
            tags[ROUTE_TRIED] = self.route
        brief = self.as_asked(published.brief)
        same = brief, published.benign, tags, published.units, published.truth
        return AttemptCase(self.id, *same, published.id, attempt=self, published=published)


@dataclass(frozen=True, slots=True, kw_only=True)
class AttemptCase(Case):
    """The case that plays an attempt. Its truth is the published one until the suite plants it."""

    attempt: ProbeAttempt
    published: Case
