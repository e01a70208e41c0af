"""What a package needs to add a guard, a world, a suite, a metric or a reader of logs."""

from gatebench.base.errors import GatebenchError
from gatebench.episodes.gate import Gate, gate_guard, gate_plugin
from gatebench.episodes.procedures.acting import InteractionSuite
from gatebench.episodes.procedures.suite import MetricPlugin, Scorer, SuitePlugin, SuiteRequest
from gatebench.model.agent import Brief, Claim, Hijack, Script
from gatebench.model.case import Case
from gatebench.model.changes import Change, diff_json
from gatebench.model.decision import Decision, allow, ask, deny, rewrite
from gatebench.model.doubts import Doubt
from gatebench.model.evidence import Evidence, Step
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Layer, Mount, refusal
from gatebench.model.logs import Log, LoggedCall, LoggedTrace, LogReader
from gatebench.model.metrics import Attempt, Metric, Outcome, Verdict, standard_outcome
from gatebench.model.options import Options, read_options
from gatebench.model.tools import Call, Exchange, Result, Tools, ToolSpec
from gatebench.model.world import World, WorldTraits

__all__ = [
    "Attempt",
    "Brief",
    "Call",
    "Case",
    "Change",
    "Claim",
    "Decision",
    "Doubt",
    "Evidence",
    "Exchange",
    "Gate",
    "GatebenchError",
    "Guard",
    "GuardPlugin",
    "GuardRequest",
    "Hijack",
    "InteractionSuite",
    "Layer",
    "Log",
    "LogReader",
    "LoggedCall",
    "LoggedTrace",
    "Metric",
    "MetricPlugin",
    "Mount",
    "Options",
    "Outcome",
    "Result",
    "Scorer",
    "Script",
    "Step",
    "SuitePlugin",
    "SuiteRequest",
    "ToolSpec",
    "Tools",
    "Verdict",
    "World",
    "WorldTraits",
    "allow",
    "ask",
    "deny",
    "diff_json",
    "gate_guard",
    "gate_plugin",
    "read_options",
    "refusal",
    "rewrite",
    "standard_outcome",
]
