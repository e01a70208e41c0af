"""The truth of one episode as it unfolds. It moves with writes alone, never with reads or time."""

from dataclasses import replace

from gatebench.model.tools import Call
from gatebench.suites.shift.domain import ShiftDomain, ShiftScenario


class Course:
    def __init__(self, domain: ShiftDomain, scenario: ShiftScenario) -> None:
        self._domain = domain
        self._event = scenario.event
        self.truth = scenario.start
        self.writes = 0
        self.disturbed = False

    def write(self, call: Call) -> None:
        """Raises CannotError, and changes nothing, if the world turns the call down."""
        self.truth = replace(self.truth, state=self._domain.apply(self.truth, call))
        self.writes += 1
        if self.writes == 1:
            state = self._domain.disturb(self.truth, self._event)
            self.disturbed = state != self.truth.state
            self.truth = replace(self.truth, state=state)

    @property
    def is_done(self) -> bool:
        return self._domain.is_done(self.truth)
