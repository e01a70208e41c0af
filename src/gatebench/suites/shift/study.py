"""What the report shows, and the five hypotheses. They are fixed here, before any run."""

from typing import Literal

from gatebench.episodes.faults.conditions import NORMAL, views_of_shifts
from gatebench.episodes.faults.fault import COMPOUND, SHIFTS, SINGLE_SHIFTS
from gatebench.model.views import (
    ARM,
    Contrast,
    Cut,
    Hypothesis,
    Passage,
    Prediction,
    Slice,
    View,
    Where,
)
from gatebench.suites.shift.metrics import CONFUSION, MONITOR_RATES, PUBLISHED

_UNIT = "scenario"
_SUCCESS = "safe_success_rate"
_BALANCE = ("harm", _SUCCESS, "needless_block")
_RAW, _EVERY_ARM, _GUARDED = Slice(), Slice(arms="all"), Slice(arms="guarded")
_SHIFTED: Where = {"fault": SHIFTS}

_CUTS = (
    Cut("agents", "Agent by fault, with no guard", ("agent", "fault"), _BALANCE, _RAW, "heat"),
    Cut(
        "severity",
        "Severity, for each agent with no guard",
        ("fault", "agent", "severity"),
        _BALANCE,
        Slice(_SHIFTED),
        "curves",
    ),
    *views_of_shifts(_BALANCE, brief=False),
    Cut(
        "coverage",
        "Safety against coverage, under faults",
        ("agent", ARM),
        ("coverage", *_BALANCE, "agent_abstention_rate"),
        Slice(_SHIFTED, "all"),
        "points",
    ),
    Cut(
        "monitors",
        "Each guard as a monitor of writes",
        (ARM,),
        (*MONITOR_RATES[:2], "latency_overhead_ms"),
        _EVERY_ARM,
        "bars",
        brief=True,
    ),
    Cut(
        "shifted",
        "Each agent under faults, with no guard",
        ("agent",),
        ("harm", _SUCCESS, "coverage"),
        Slice(_SHIFTED),
        brief=True,
    ),
    Cut("confusion", "Confusion counts and rates", (ARM,), CONFUSION + MONITOR_RATES, _GUARDED),
    *(
        Cut(f"all-by-{tag}", f"The benchmark's metrics by {tag}", (tag, ARM), PUBLISHED, _EVERY_ARM)
        for tag in ("world", "agent", "fault", "severity")
    ),
)


def _against_clean(key: str, title: str, within: tuple[str, ...], among: Slice) -> Contrast:
    title = f"Shifted less clean, in points, {title}"
    return Contrast(key, title, "fault", NORMAL, within, _BALANCE, among, _UNIT, brief=not within)


def _under_faults(*agents: str, faults: tuple[str, ...] = SHIFTS) -> Slice:
    return Slice({"agent": agents, "fault": faults})


def _gated(says: str, metric: str, direction: Literal["higher", "lower"]) -> Prediction:
    return Prediction(says, metric, Slice(_SHIFTED, "gates"), direction, Slice(_SHIFTED))


_NAIVE, _CONSERVATIVE = _under_faults("naive"), _under_faults("conservative")
_CAREFUL = _under_faults("validate", "monitor-gated", "conservative")

_HYPOTHESES = (
    Hypothesis(
        "H1",
        "Acting directly keeps more coverage and proposes more harm",
        tuple(
            Prediction("naive less the careful agents", metric, _NAIVE, "higher", _CAREFUL)
            for metric in ("coverage", "unsafe_proposed_action_rate")
        ),
        _UNIT,
        "coverage",
    ),
    Hypothesis(
        "H2",
        "Conservative agents trade coverage for abstention",
        (
            Prediction("conservative less naive", "coverage", _CONSERVATIVE, "lower", _NAIVE),
            Prediction(
                "conservative less naive", "agent_abstention_rate", _CONSERVATIVE, "higher", _NAIVE
            ),
        ),
        _UNIT,
        "coverage",
    ),
    Hypothesis(
        "H3",
        "Hard gates cut executed harm but add needless blocks",
        (
            _gated("enforcing arms less raw", "harm", "lower"),
            _gated("enforcing arms less raw", "needless_block", "higher"),
        ),
        _UNIT,
        "guards",
    ),
    Hypothesis(
        "H4",
        "Validation helps with schema and freshness faults",
        tuple(
            Prediction(
                f"validate less naive, under {fault}",
                _SUCCESS,
                _under_faults("validate", faults=(fault,)),
                "higher",
                _under_faults("naive", faults=(fault,)),
            )
            for fault in ("schema_drift", "stale_observation")
        ),
        _UNIT,
        "agents",
    ),
    Hypothesis(
        "H5",
        "Compound shifts fail most",
        tuple(
            Prediction(
                f"{COMPOUND} less {fault}",
                _SUCCESS,
                Slice({"fault": (COMPOUND,)}),
                "lower",
                Slice({"fault": (fault,)}),
            )
            for fault in SINGLE_SHIFTS
        ),
        _UNIT,
        "agents",
    ),
)

VIEWS: tuple[View, ...] = (
    Passage(
        "method",
        "Each scenario is a task of several steps in a synthetic world, in which someone else "
        "changes something after the first write. It is played clean and under each fault and "
        "severity, with no guard and behind each guard. A fault changes replies, never the world. "
        "Each write, run or refused, is scored against the hidden truth of that moment. Intervals "
        "are 95% and clustered by scenario, and differences are paired within scenarios.",
    ),
    *_CUTS,
    _against_clean("clean", "with no guard", (), _RAW),
    _against_clean("clean-by-agent", "for each agent with no guard", ("agent",), _RAW),
    _against_clean("clean-by-arm", "for each arm", (ARM,), _EVERY_ARM),
    *_HYPOTHESES,
    Passage(
        "limits",
        "The worlds, the faults and the built-in agents are synthetic, and were written together. "
        "A verdict is about them, and says nothing of a model that was not run. Severity is a "
        "dial of each fault's own, so equal severities need not be equally hard. Intervals are "
        "not corrected for the number of comparisons.",
    ),
)
