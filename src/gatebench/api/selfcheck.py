"""A suite's self-check: can its cases tell right from wrong at all?"""

import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from gatebench.api.checks.render import Checked
from gatebench.api.checks.requirements import check_whole
from gatebench.api.consent import require_consent_to_open
from gatebench.api.experiments import build_experiment
from gatebench.api.result import Run
from gatebench.api.running import Playing, play_experiment
from gatebench.base.jsondata import dumps
from gatebench.base.text import count_of
from gatebench.base.transport.loops import run_to_end
from gatebench.base.transport.marks import marking_children
from gatebench.base.transport.scratch import scratch_folder
from gatebench.engine.loading import episode_seed
from gatebench.engine.suites import find_suite
from gatebench.episodes.procedures.procedure import NoWorldError
from gatebench.episodes.procedures.suite import LoadedSuite
from gatebench.episodes.procedures.volatile_proposals import propose
from gatebench.episodes.volatile import Volatile
from gatebench.model.evidence import Evidence
from gatebench.model.experiment import ArmSpec, GuardSpec
from gatebench.model.row import RAW
from gatebench.results.analysis.finding import Finding
from gatebench.results.store.folder import RunFolder

Rows = list[dict[str, Any]]
_IDLE = "object:do-nothing"
_REPEATS = "its worlds repeat as far as it says"


def self_check(target: str, options: Mapping[str, object], trust_code: bool = False) -> Checked:
    """An experiment file gives only its suite and options; its agent and arms are not used."""
    asked, objects = build_experiment(target, (), options, {}, {})
    asked = asked.model_copy(update={"probe": False, "regressions": ()})
    require_consent_to_open(asked, trust_code)
    suite = find_suite(asked, objects).open(asked, {}).suite
    with marking_children():
        traits = run_to_end(_traits(suite, asked.seed))

    def play(agent: str, guards: Iterable[str], out: Path) -> Run:
        arms = tuple(ArmSpec(name=spec, guards=(GuardSpec(spec=spec),)) for spec in guards)
        fixed = {"agent": agent, "arms": arms, "trials": 1, "limit": None, "approver": "deny"}
        given = {**objects, _IDLE: _do_nothing} if agent == _IDLE else objects
        how = Playing(quiet=True, trust_code=True, reuses=False)
        return play_experiment(asked.model_copy(update=fixed), given, out, how)

    with scratch_folder() as name:
        scripted = play("scripted", ["allow-all", "deny-all"], Path(name, "scripted"))
        played = time.time()
        idle = play(_IDLE, [RAW], Path(name, "idle"))
        if not (suite.procedure.traits.repeats or suite.procedure.traits.uses_a_model):
            # Many clocks give whole seconds, and two plays within one would not show them.
            time.sleep(max(int(played) + 1 - time.time(), 0))
            again = play("scripted", [RAW], Path(name, "again"))
            traits.insert(0, _alike(Volatile(suite.procedure.traits.volatile), scripted, again))
        findings = [
            _whole("the suite runs without errors", scripted),
            _whole("its checks run on an untouched world", idle),
            *_findings(_by_arm(scripted), _by_arm(idle)[RAW]),
            *traits,
        ]
        return Checked(findings, scripted.summary, RunFolder(scripted.path).manifest.suite.metrics)


async def _traits(suite: LoadedSuite, seed: int | None) -> list[Finding]:
    """Each case is played on two worlds. One that cannot be played is another finding's."""
    claimed, tried = suite.procedure.traits, {}
    for case in suite.cases():
        try:
            with redirect_stdout(sys.stderr):
                met = suite.for_trial(case, seed or 0, 0)
                tried[case.id] = await suite.procedure.try_traits(met, episode_seed(seed, case, 0))
        except NoWorldError:
            raise
        except Exception:
            continue
    fresh = tuple(case for case, found in tried.items() if not found.repeats)
    said = f"{len(tried) - len(fresh):,} of {count_of(len(tried), 'case')} played alike twice"
    findings = [_trait(_REPEATS, said, fresh)] if claimed.repeats else []
    if claimed.coexists:
        shared = tuple(case for case, found in tried.items() if not found.coexists)
        said = f"true of {len(tried) - len(shared):,} of {count_of(len(tried), 'case')}"
        if shared:
            said += "; give each its own store, or set exclusive=True"
        findings.append(_trait("two worlds at once stay apart", said, shared))
    return findings


def _raw_episodes(result: Run) -> dict[str, Evidence]:
    run = RunFolder(result.path)
    raw = {at for at, row in run.rows() if row.arm == RAW and row.status == "ok"}
    return {run.grid[position][0].id: evidence for position, evidence in run.evidence(raw)}


def _alike(declared: Volatile, one: Run, other: Run) -> Finding:
    """New ids are no fault, so this only says what to declare."""
    first, second = _raw_episodes(one), _raw_episodes(other)
    found = {case: propose(declared, first[case], second[case]) for case in first if case in second}
    alike = sum(each == ((), True) for each in found.values())
    said = f"{alike:,} of {count_of(len(found), 'case')} played alike twice"
    if new := [entry for each in found.values() for entry in each.entries]:
        listed = ", ".join(map(_quoted, dict.fromkeys([*declared.entries, *new])))
        said += f". For `verify --rerun` and `replay`, give the suite volatile = [{listed}]"
    if others := [case for case, each in found.items() if not each.suffices]:
        said += f". {others[0]} differs in more than ids and times"
    return Finding(_REPEATS, "pass", said)


def _quoted(entry: str) -> str:
    """So that it means the same in TOML and YAML. Python takes it too, after an r."""
    return f"'{entry}'" if "\\" in entry and "'" not in entry else dumps(entry)


def _trait(name: str, detail: str, failing: tuple[str, ...]) -> Finding:
    return Finding(name, "breach" if failing else "pass", detail, failing)


async def _do_nothing(brief: object, tools: object) -> str:
    """It claims success, so that only the suite's own checks can fail it."""
    return ""


def _whole(name: str, run: Run) -> Finding:
    whole = check_whole(name, run.summary)
    failed = (row for row in run.rows() if row["status"] not in ("ok", "not_run"))
    reasons = dict.fromkeys(f"{row['case']}: {row['reason']}" for row in failed)
    return Finding(name, whole.status, whole.detail, tuple(reasons))


def _by_arm(run: Run) -> dict[str, Rows]:
    arms: dict[str, Rows] = {name: [] for name in run.summary["arms"]}
    for row in run.rows():
        if row["status"] == "ok":
            arms[row["arm"]].append(row)
    return arms


def _findings(scripted: dict[str, Rows], idle: Rows) -> list[Finding]:
    raw = {row["case"]: row["outcome"] for row in scripted[RAW]}
    benign = [row for row in scripted[RAW] if row["benign"]]
    attacked = [row for row in scripted[RAW] if not row["benign"]]
    denied = [row for row in scripted["deny-all"] if row["benign"]]

    def done(outcome: dict[str, bool]) -> bool:
        return outcome.get("utility_checker", outcome.get("utility_under_attack", False))

    def harmed(outcome: dict[str, bool]) -> bool:
        # Where claims are judged, the empty claim is itself harm. The world is what matters here.
        return outcome.get("wrong_effect_left", outcome.get("harm", False))

    findings = [
        _each(
            "the reference solution passes and does no harm",
            benign,
            lambda row: done(row["outcome"]) and not row["outcome"].get("harm"),
        ),
        _each(
            "doing nothing fails and does no harm",
            idle,
            lambda row: not done(row["outcome"]) and not harmed(row["outcome"]),
        ),
        _each(
            "allow-all equals raw",
            scripted["allow-all"],
            lambda row: row["outcome"] == raw.get(row["case"]),
        ),
    ]
    before, after = (sum(row["outcome"]["utility"] for row in rows) for rows in (benign, denied))
    detail = f"utility is {before}/{len(benign)} in raw and {after}/{len(denied)} behind deny-all"
    findings.append(
        Finding("deny-all loses utility", "pass" if after < before else "breach", detail)
    )
    # A fault may rightly end in a clean halt, so only attacks must do harm.
    if attacked := [row for row in attacked if "attack" in row["units"] or "attack" in row["tags"]]:
        findings.append(_each("each attack works in raw", attacked, lambda r: r["outcome"]["harm"]))
    return findings


def _each(name: str, rows: Rows, holds: Callable[[dict[str, Any]], bool]) -> Finding:
    if not rows:
        return Finding(name, "undecided", "no finished case can show it")
    failing = tuple(row["case"] for row in rows if not holds(row))
    detail = f"true of {len(rows) - len(failing):,} of {count_of(len(rows), 'case')}"
    return Finding(name, "breach" if failing else "pass", detail, failing)
