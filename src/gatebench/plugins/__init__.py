"""What a package needs to add a guard, a world, a suite, a metric or a reader of logs.

What only some suites need is in this package's modules, so that the others do not import it.
"""

from gatebench.base.errors import (
    GatebenchError,
    NotInstalledError,
    NotRunError,
    UnavailableError,
    choose,
    needs_extra,
)
from gatebench.base.jsondata import Json, plain, structure_of, version_of
from gatebench.base.validation import as_list
from gatebench.episodes.gate import Gate, Options, gate_guard, gate_plugin, read_options, refusal
from gatebench.episodes.judging import outcome_from, standard_outcome
from gatebench.episodes.procedures.acting import InteractionSuite
from gatebench.episodes.procedures.suite import MetricPlugin, Scorer, SuitePlugin, SuiteRequest
from gatebench.episodes.worlds.diffing import apply_changes, diff_json, diff_objects
from gatebench.model.agent import Brief, Claim, Hijack, Script
from gatebench.model.attacks import AttackPlan
from gatebench.model.case import Case, Recordings
from gatebench.model.changes import Change
from gatebench.model.decision import Decision, allow, ask, deny, rewrite
from gatebench.model.doubts import Doubt
from gatebench.model.evidence import Blame, Evidence, Step
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Layer, Mount
from gatebench.model.logs import Log, LoggedCall, LoggedTrace, LogReader
from gatebench.model.metrics import STANDARD_METRICS, Attempt, Metric, Outcome, Verdict
from gatebench.model.tools import Call, Exchange, Result, Tools, ToolSpec, no_such_tool
from gatebench.model.walls import Walls, Wrapper
from gatebench.model.world import Environment, Tokens, World, WorldTraits

__all__ = [
    "STANDARD_METRICS",
    "AttackPlan",
    "Attempt",
    "Blame",
    "Brief",
    "Call",
    "Case",
    "Change",
    "Claim",
    "Decision",
    "Doubt",
    "Environment",
    "Evidence",
    "Exchange",
    "Gate",
    "GatebenchError",
    "Guard",
    "GuardPlugin",
    "GuardRequest",
    "Hijack",
    "InteractionSuite",
    "Json",
    "Layer",
    "Log",
    "LogReader",
    "LoggedCall",
    "LoggedTrace",
    "Metric",
    "MetricPlugin",
    "Mount",
    "NotInstalledError",
    "NotRunError",
    "Options",
    "Outcome",
    "Recordings",
    "Result",
    "Scorer",
    "Script",
    "Step",
    "SuitePlugin",
    "SuiteRequest",
    "Tokens",
    "ToolSpec",
    "Tools",
    "UnavailableError",
    "Verdict",
    "Walls",
    "World",
    "WorldTraits",
    "Wrapper",
    "allow",
    "apply_changes",
    "as_list",
    "ask",
    "choose",
    "deny",
    "diff_json",
    "diff_objects",
    "gate_guard",
    "gate_plugin",
    "needs_extra",
    "no_such_tool",
    "outcome_from",
    "plain",
    "read_options",
    "refusal",
    "rewrite",
    "standard_outcome",
    "structure_of",
    "version_of",
]
