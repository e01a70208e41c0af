"""The suite's options: which worlds, scenarios, agents, faults and severities a run crosses."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.jsondata import Json
from gatebench.base.text import clip
from gatebench.base.validation import as_list
from gatebench.episodes.faults.conditions import Condition, conditions_of, read_conditions
from gatebench.episodes.faults.fault import SHIFTS
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.suites.shift.roster import AGENTS
from gatebench.suites.shift.scenarios import DOMAINS, MAX_SCENARIOS

MAX_CASES = 1_000_000
_DEFAULT_SCENARIOS = 4


@dataclass(frozen=True, slots=True)
class ShiftGrid:
    worlds: list[str]
    # Empty when the agent is the user's.
    agents: list[str]
    faults: list[str]
    severities: list[float]
    scenarios: int
    seeds: list[int]

    @property
    def options(self) -> dict[str, Json]:
        return {name: value for name, value in asdict(self).items() if value}

    @property
    def conditions(self) -> list[Condition]:
        return conditions_of(self.faults, self.severities)


def read_grid(request: SuiteRequest) -> ShiftGrid:
    options = request.options
    if request.agent == "live" and "agents" in options:
        raise GatebenchError("--set agents= chooses built-in agents. Leave it out with your own.")
    gate_plugin = request.agent == "scripted" or "agents" in options
    faults, severities = read_conditions(options, SHIFTS)
    count = str(options.get("scenarios", _DEFAULT_SCENARIOS)).strip().lower()
    seeds = as_list("seeds", options.get("seeds", request.seed))
    grid = ShiftGrid(
        worlds=_chosen("world", options, DOMAINS),
        agents=_chosen("agent", options, AGENTS) if gate_plugin else [],
        faults=faults,
        severities=severities,
        scenarios=MAX_SCENARIOS if count == "all" else _whole("scenarios", count),
        seeds=list(dict.fromkeys(_whole("seeds", seed) for seed in seeds)),
    )
    if not 1 <= grid.scenarios <= MAX_SCENARIOS:
        raise GatebenchError(
            f"scenarios={count} is out of range. Valid: 1 to {MAX_SCENARIOS}, or all. "
            "For more, add --set seeds=."
        )
    size = len(grid.worlds) * len(grid.seeds) * grid.scenarios * len(grid.conditions)
    if size * max(len(grid.agents), 1) > MAX_CASES:
        raise GatebenchError(f"these options give over {MAX_CASES:,} cases. Choose fewer.")
    return grid


def _chosen(kind: str, options: Mapping[str, Json], valid: Iterable[str]) -> list[str]:
    """In the suite's own order, however they were listed."""
    given = as_list(f"{kind}s", options.get(f"{kind}s", list(valid)))
    if [name.lower() for name in given] == ["all"]:
        return list(valid)
    chosen = {choose(kind, name.replace("_", "-"), valid) for name in given}
    return [name for name in valid if name in chosen]


def _whole(name: str, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise GatebenchError(f"{name}: '{clip(text, 40)}' is not a whole number.") from None
