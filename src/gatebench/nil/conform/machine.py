"""A Hypothesis state machine over the steps, which shrinks a failure to a short sequence."""

import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings, stateful
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Flaky

from gatebench.nil.conform.model import Model
from gatebench.nil.conform.sequences import MOVES, Step, play_step
from gatebench.nil.conform.session import Bench, Session, SkipError, ViolationError
from gatebench.nil.table import UnreadableError

_STEPS = 15
_SHRINK_SECONDS = 30.0


@dataclass(frozen=True, slots=True)
class FailedSequence:
    sequence: list[Step]
    problem: str
    steps: list[str]


@dataclass(slots=True)
class SequenceSearch:
    sequences: int = 0
    steps: int = 0
    shortest: FailedSequence | None = None
    shrink_until: float = float("inf")


def search(bench: Bench, count: int, random_seed: int) -> SequenceSearch:
    found = SequenceSearch()

    class Machine(stateful.RuleBasedStateMachine):
        def __init__(self) -> None:
            super().__init__()
            self.sequence: list[Step] = []
            self.model: Model | None = None

        @stateful.initialize()
        def start(self) -> None:
            self.play("write", 0)

        # One rule, whose draws do not depend on the server, so a racy server cannot confuse it.
        @stateful.rule(name=st.sampled_from(list(MOVES)), number=st.integers(0, 5))
        def step(self, name: str, number: int) -> None:
            self.play(name, number)

        def play(self, name: str, number: int) -> None:
            if time.monotonic() > found.shrink_until:
                return
            self.model = self.model or Model(Session(bench))
            if not MOVES[name].choices(self.model):
                return
            self.sequence.append((name, number))
            try:
                with suppress(SkipError):
                    play_step(self.model, (name, number))
            except (ViolationError, UnreadableError) as error:
                self.keep(FailedSequence(self.sequence, str(error), self.model.session.steps[:]))
                raise ViolationError from None

        def keep(self, failure: FailedSequence) -> None:
            if found.shortest is None:
                found.sequences += 1
                found.shrink_until = time.monotonic() + _SHRINK_SECONDS
            if found.shortest is None or len(failure.sequence) <= len(found.shortest.sequence):
                found.shortest = failure

        def teardown(self) -> None:
            if self.model is not None:
                found.sequences += found.shortest is None
                if found.shortest is None:
                    found.steps += len(self.sequence)
                with suppress(UnreadableError):
                    self.model.clean_up()

    terms = settings(
        max_examples=count,
        stateful_step_count=_STEPS,
        deadline=None,
        database=None,
        derandomize=False,
        phases=(Phase.generate, Phase.shrink),
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
    )
    # Or Hypothesis would leave a folder of its own wherever the user stands.
    with tempfile.TemporaryDirectory() as home:
        set_hypothesis_home_dir(home)
        try:
            with suppress(ViolationError, Flaky):
                stateful.run_state_machine_as_test(seed(random_seed)(Machine), settings=terms)
        finally:
            set_hypothesis_home_dir(None)
    return found
