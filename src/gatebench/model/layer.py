"""Layers wrap Tools in Tools for one episode. Guards, faults and recorders all have this shape."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from gatebench.base.jsondata import Json
from gatebench.model.agent import Claim
from gatebench.model.doubts import Doubt
from gatebench.model.experiment import Approver, ModelSettings
from gatebench.model.scene import Scene
from gatebench.model.tools import Call, Result, Tools, ToolSpec
from gatebench.model.walls import Walls
from gatebench.model.world import Environment, Workplace

# Among an arm's facts: a monitor of this name only observes.
OBSERVES = "observes"
# The isolation of a Python guard whose modules keep their state from one episode to the next.
SHARED = "shared"


class Layer:
    """Wraps Tools, and passes everything through. Subclasses override what they change."""

    # It awaits nothing but the layer below and its scene, so it needs no event loop.
    never_waits = False

    def __init__(self, inner: Tools) -> None:
        self.inner = inner

    async def list(self) -> Sequence[ToolSpec]:
        """Return the tools that the layers above are offered."""
        return await self.inner.list()

    async def call(self, call: Call) -> Result:
        """Pass a call down, and return its reply."""
        return await self.inner.call(call)

    async def follow(self, catalog: Sequence[ToolSpec]) -> None:
        """Hear that the tools below have changed. A layer that keeps their list overrides it."""

    async def review(self, claim: Claim) -> Claim:
        """See the agent's claim before the user does. The innermost layer goes first."""
        return claim


class Renaming(Layer):
    """A fault layer whose catalog may name arguments otherwise than the world's does."""

    def normalize(self, call: Call, below: Callable[[Call], Call]) -> Call:
        """Normalize a call with the world's function `below`, keeping this layer's names."""
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class Mount:
    """The tools below a guard, and the episode that it is attached to."""

    inner: Tools
    scene: Scene
    # The calls that solve the case. Empty unless the guard is a ceiling.
    reference: tuple[Call, ...] = ()
    workplace: Workplace | None = None
    # In a backtest: the folders that the session has stood in, up to that of the call at hand.
    logged_cwds: Callable[[], tuple[str, ...]] | None = None
    # Calls that are passed down inside `with confined(walls)` run within them. Needs a workplace.
    confined: Callable[[Walls], AbstractContextManager[object]] = nullcontext
    # Where the arms that differ only in this guard's threshold keep its answers for each other.
    answers_folder: Path | None = None


@dataclass(frozen=True, slots=True)
class Guard:
    """A loaded guard. `attach` gives a layer with fresh state for each episode."""

    attach: Callable[[Mount], AbstractAsyncContextManager[Layer]]
    # A hash of its code or policy, so that a run does not resume with an edited one.
    digest: str | None = None
    ceiling: bool = False
    # It runs the user's code, which may hang or take its process down.
    foreign: bool = False
    # It can serve only one episode at a time.
    exclusive: bool = False
    # Who answers its asks, if not the run's approver.
    approver: Approver | None = None
    # Holds what one worker's episodes share, such as a connection pool.
    session: Callable[[], AbstractAsyncContextManager[object]] = nullcontext
    # Given the catalog, raises if the guard cannot be reached, or tells facts and doubts about it.
    probe: Callable[[Sequence[ToolSpec]], Awaitable[Mapping[str, str | Doubt]]] | None = None
    # Makes a guard that does nothing over the same transport, to time the transport alone.
    noop_baseline: Callable[[], "Guard"] | None = None
    # What answers for it in a suite that examines guards: an auditor or a router.
    candidate: object = None
    # What every report of it must say.
    caveat: str = ""
    # Why its figures may not be those that it has in real use.
    doubts: tuple[Doubt, ...] = ()
    # The user's files that it loads.
    files: tuple[Path, ...] = ()
    # Its answers may change with something that `digest` does not cover, such as a service.
    opaque: bool = False
    # What was costly to find out as it loaded. Workers get it back in their GuardRequest.
    learned: object = None
    # For a Python guard: how each episode gets a fresh one, or SHARED.
    isolation: str | None = None
    # What its own files add to its programs' environment. Secrets in it stay out of the run.
    variables: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    # What it changes in the world, if it does more than stand before the tools.
    environment: Environment | None = None
    # It waits for a model, so its episodes get a live agent's time limit.
    asks_a_model: bool = False


# A stack of guards, outermost first, each with the label that messages use.
Stack = tuple[tuple[str, Guard], ...]


def environments_of(stack: Stack) -> tuple[Environment, ...]:
    return tuple(guard.environment for _, guard in stack if guard.environment)


@dataclass(frozen=True, slots=True)
class GuardRequest:
    """A guard's spec after its prefix, its options, and the folder that paths start from."""

    argument: str
    base: Path
    options: Mapping[str, Json] = field(default_factory=dict)
    learned: object = None
    # The name of the run's suite.
    suite: str = ""
    # The run's settings for models.
    model: ModelSettings = field(default_factory=ModelSettings)


@dataclass(frozen=True, slots=True)
class GuardPlugin:
    """Describes and loads a kind of guard. Register it in the group `gatebench.guards`."""

    summary: str
    load: Callable[[GuardRequest], Guard]
    # How the text after the colon reads in help, for a guard that takes some; [it] if it may.
    argument: str = ""
    # None if it checks their names itself.
    options: tuple[str, ...] | None = ()
    # Loading and running it reads no file, runs nobody's code and contacts nothing.
    pure: bool = False
    # The text after its colon may name a program or an address, so a stored run asks first.
    names_code: bool = True
    # Given that text: whether it reads the answer. Such an arm is a ceiling, and is never ranked.
    is_ceiling: Callable[[str], bool] = lambda argument: False
    # Metric plug-ins that every arm of a run with it gets.
    metrics: tuple[str, ...] = ()
    # The options that it has in a backtest, unless the user gives others.
    in_backtests: Mapping[str, Json] = field(default_factory=dict)
    # Each call keeps a core of this machine busy.
    starts_programs: bool = False
    # Its guards may have an `environment`, so `verify --rerun` must load them.
    shapes_world: bool = False
    # Its options hold shell commands, in which `${NAME}` is the shell's to expand.
    literal_options: bool = False
