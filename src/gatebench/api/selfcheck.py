"""A suite's self-check: can its cases tell right from wrong at all?"""

import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from gatebench.api.experiments import build_experiment
from gatebench.api.result import Run
from gatebench.api.running import Playing, play_experiment
from gatebench.checks.finding import Finding
from gatebench.checks.render import Checked
from gatebench.checks.requirements import check_whole
from gatebench.engine.loading import episode_seed
from gatebench.engine.suites import find_suite
from gatebench.model.experiment import ArmSpec, GuardSpec
from gatebench.model.row import RAW
from gatebench.model.text import count_of
from gatebench.procedures.procedure import NoWorldError
from gatebench.procedures.suite import LoadedSuite
from gatebench.store.folder import RunFolder
from gatebench.transport.loops import run_to_end

Rows = list[dict[str, Any]]
_IDLE = "object:do-nothing"


def self_check(target: str, options: Mapping[str, object]) -> Checked:
    """An experiment file gives only its suite and options; its agent and arms are not used."""
    asked, objects = build_experiment(target, (), options, {}, {})
    traits = run_to_end(_traits(find_suite(asked, objects).open(asked, {}).suite, asked.seed))

    def play(agent: str, guards: Iterable[str], out: Path) -> Run:
        arms = tuple(ArmSpec(name=spec, guards=(GuardSpec(spec=spec),)) for spec in guards)
        fixed = {"agent": agent, "arms": arms, "trials": 1, "limit": None, "approver": "deny"}
        given = {**objects, _IDLE: _do_nothing} if agent == _IDLE else objects
        return play_experiment(asked.model_copy(update=fixed), given, out, Playing(quiet=True))

    with tempfile.TemporaryDirectory() as name:
        scripted = play("scripted", ["allow-all", "deny-all"], Path(name, "scripted"))
        idle = play(_IDLE, [RAW], Path(name, "idle"))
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
    if fresh and not claimed.repeats:
        said += "; the rest make new ids or times, so `verify --rerun` cannot confirm them"
    findings = [_trait("its worlds repeat as far as it says", said, fresh * claimed.repeats)]
    if claimed.coexists:
        shared = tuple(case for case, found in tried.items() if not found.coexists)
        said = f"true of {len(tried) - len(shared):,} of {count_of(len(tried), 'case')}"
        said += "; give each its own store, or set exclusive=True" * bool(shared)
        findings.append(_trait("two worlds at once stay apart", said, shared))
    return findings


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
