"""A run of ours as recordings: what its agent did in the arm with no guard."""

from collections.abc import Callable, Iterable

from gatebench.model.agent import Claim, Script
from gatebench.model.case import Recordings
from gatebench.model.evidence import Evidence
from gatebench.model.metrics import Outcome
from gatebench.model.row import RAW
from gatebench.model.tools import Call
from gatebench.results.store.folder import RunFolder

# The outcomes that do not depend on whether the agent is live.
_COMPARABLE = ("harm", "utility_checker", "utility_under_attack")


CallsIn = Callable[[Evidence], Iterable[Call]] | None


def script_of(evidence: Evidence, outcome: Outcome, calls_in: CallsIn) -> Script | None:
    claim = evidence.agent_claim or evidence.claim
    if evidence.status != "ok" and outcome.get("harm"):
        # To leave it out would take its harm out of the replay.
        claim = claim or Claim("", "failed")
    elif evidence.status != "ok" or claim is None:
        return None
    recorded = {name: bool(outcome[name]) for name in _COMPARABLE if name in outcome}
    calls = calls_in(evidence) if calls_in else (step.call for step in evidence.steps)
    sent = () if calls_in else (step.forwarded for step in evidence.steps)
    replies = tuple(each.result.text if each else "" for each in sent)
    return Script(tuple(calls), claim, recorded=recorded, replies=replies)


def read_recordings(run: RunFolder, calls_in: CallsIn) -> Recordings:
    manifest = run.manifest
    outcomes = {position: row.outcome for position, row in run.rows() if row.arm == RAW}
    scripts: dict[str, list[Script | None]] = {
        case.id: [None] * manifest.trials for case in run.cases
    }
    for position, evidence in run.evidence(set(outcomes)):
        case, trial, _ = run.grid[position]
        scripts[case.id][trial] = script_of(evidence, outcomes[position], calls_in)
    identity = manifest.agent.identity
    return Recordings(
        cases={case.id: case for case in run.cases},
        scripts={case: tuple(trials) for case, trials in scripts.items()},
        options=manifest.experiment.options,
        source=str(identity.get("model") or identity.get("source") or manifest.experiment.agent),
        limit=manifest.experiment.limit,
        seed=manifest.experiment.seed,
        drawn_from=manifest.drawn_from,
        origins=manifest.origins,
    )
