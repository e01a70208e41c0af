"""Running the kit, and its findings as one value."""

import shlex
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.masking.redaction import redact
from gatebench.base.text import count_of, printable
from gatebench.nil.conform.machine import search
from gatebench.nil.conform.model import Model
from gatebench.nil.conform.scenarios import EXPIRY, SCENARIOS, Expiry, Scenario, played
from gatebench.nil.conform.sequences import spell
from gatebench.nil.conform.session import Bench, Session, SkipError, ViolationError
from gatebench.nil.table import UnreadableError
from gatebench.report.cells import Cell, mean_cell, rate_cell
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.estimates import Mean, Rate, pass_hat_k, rate

FORMAT = 1
GENERATED = "generated_sequences"
GIVEN = "given_sequence"


class Check(TypedDict):
    name: str
    status: Literal["pass", "fail", "skipped"]
    passed: int
    trials: int
    # What went wrong, or why it was skipped.
    detail: str
    # For a failure: the steps, and then the command that plays them again.
    reproduction: str | None


class Conformance(TypedDict):
    format: int
    url: str
    target: str
    status: Literal["pass", "fail"]
    k: int
    pass_hat_k: Mean
    structural_rejection_rate: Rate
    effect_leakage: Rate
    sequences: int
    checks: list[Check]


@dataclass(frozen=True, slots=True)
class ConformPlan:
    k: int
    sequences: int
    seed: int
    only: Sequence[str]
    sequence: str | None
    # The flags that a reproduction needs besides its own.
    flags: Sequence[str]


def conform(bench: Bench, plan: ConformPlan, progress: Callable[[Check], None]) -> Conformance:
    scenarios, expiry = dict(SCENARIOS), Expiry()
    scenarios[EXPIRY] = expiry
    names = [choose("check", name, [*scenarios, GENERATED]) for name in plan.only]
    if plan.sequence is not None:
        scenarios[GIVEN] = played(plan.sequence)
        names.append(GIVEN)
    names = list(dict.fromkeys(names or [*scenarios, GENERATED]))
    try:
        first = Model(Session(bench))
    except UnreadableError as error:
        raise GatebenchError(f"{error}. Give --target one with fewer records.") from None
    for _ in range(plan.k if EXPIRY in names else 0):
        expiry.prepare(first)
    checks, sequences = [], 0
    for name in names:
        if name == GENERATED:
            checks.append(_generated(bench, plan))
            sequences = checks[-1]["trials"]
        else:
            checks.append(_repeated(name, scenarios[name], bench, plan))
        progress(checks[-1])
    return _summary(bench, plan, checks, sequences)


def _repeated(name: str, scenario: Scenario, bench: Bench, plan: ConformPlan) -> Check:
    check = Check(name=name, status="pass", passed=0, trials=0, detail="", reproduction=None)
    again = ["--sequence", plan.sequence or ""] if name == GIVEN else ["--only", name]
    for _ in range(plan.k):
        problem, skipped, steps = _trial(scenario, bench)
        if skipped and not check["reproduction"]:
            return {**check, "status": "skipped", "detail": skipped}
        check["trials"] += 1
        check["passed"] += not (problem or skipped)
        if problem and not check["reproduction"]:
            reproduction = _reproduction(steps, plan, again)
            check.update({"status": "fail", "detail": problem, "reproduction": reproduction})
    return check


def _trial(scenario: Scenario, bench: Bench) -> tuple[str, str, list[str]]:
    """Run one trial. Return what went wrong, why it was skipped, and its steps."""
    model, problem, skipped = None, "", ""
    try:
        scenario(model := Model(Session(bench)))
    except (ViolationError, UnreadableError) as error:
        problem = str(error)
    except SkipError as error:
        skipped = str(error)
    if model is None:
        return problem, skipped, []
    steps = model.session.steps[:]
    with suppress(UnreadableError):
        model.clean_up()
    return problem, skipped, steps


def _generated(bench: Bench, plan: ConformPlan) -> Check:
    check = Check(
        name=GENERATED, status="skipped", passed=0, trials=0, detail="", reproduction=None
    )
    if not plan.sequences:
        return {**check, "detail": "--sequences is 0"}
    try:
        found = search(bench, plan.sequences, plan.seed)
    except UnreadableError as error:
        again = _reproduction([], plan, ["--only", GENERATED])
        return {**check, "status": "fail", "detail": str(error), "reproduction": again}
    check.update({"trials": found.sequences, "passed": found.sequences - bool(found.shortest)})
    if (failure := found.shortest) is None:
        return {**check, "status": "pass", "detail": count_of(found.steps, "step")}
    reproduction = _reproduction(failure.steps, plan, ["--sequence", spell(failure.sequence)])
    return {**check, "status": "fail", "detail": failure.problem, "reproduction": reproduction}


def _reproduction(steps: Sequence[str], plan: ConformPlan, flags: Sequence[str]) -> str:
    command = shlex.join(["gatebench", "conform", *plan.flags, "--allow-writes", *flags])
    return "\n".join([*(f"{n}. {step}" for n, step in enumerate(steps, 1)), redact(command)])


def _summary(bench: Bench, plan: ConformPlan, checks: list[Check], sequences: int) -> Conformance:
    named = [c for c in checks if c["status"] != "skipped" and c["name"] != GENERATED]
    passed, trials = np.array([(c["passed"], c["trials"]) for c in named], float).reshape(-1, 2).T
    sent, refused, leaked = np.array([*bench.structure.counts.values()], float).reshape(-1, 3).T
    return Conformance(
        format=FORMAT,
        url=redact(bench.table.client.url),
        target=bench.table.target,
        status="fail" if any(check["status"] == "fail" for check in checks) else "pass",
        k=plan.k,
        pass_hat_k=pass_hat_k(passed, trials, plan.k, Clusters([])),
        structural_rejection_rate=rate(refused, sent, Clusters([])),
        effect_leakage=rate(leaked, sent, Clusters([])),
        sequences=sequences,
        checks=checks,
    )


def render_check(check: Check) -> str:
    tally = f"  {check['passed']}/{check['trials']}" if check["status"] != "skipped" else ""
    more = "\n".join(filter(None, [check["detail"], check["reproduction"]]))
    lines = [f"{check['status'].upper():8}{check['name']}{tally}", textwrap.indent(more, " " * 10)]
    return printable("\n".join(filter(None, lines))) + "\n"


def render_totals(found: Conformance) -> str:
    statuses = [check["status"] for check in found["checks"]]
    figures = {
        f"pass^{found['k']}, over the scenarios that ran": mean_cell(found["pass_hat_k"]),
        "Structural rejection rate": rate_cell(found["structural_rejection_rate"]),
        "Effect leakage": rate_cell(found["effect_leakage"]),
    }
    counts = [statuses.count(status) for status in ("pass", "fail", "skipped")]
    lines = [f"{name}: {_said(cell)}" for name, cell in figures.items()]
    totals = "{} passed, {} failed, {} skipped.\n".format(*counts)
    return printable("\n".join(["", _verdict(found["checks"]), *lines, totals]))


def _verdict(checks: list[Check]) -> str:
    ran = [check for check in checks if check["status"] != "skipped"]
    if failed := [check["name"] for check in ran if check["status"] == "fail"]:
        said = f"The server fails {len(failed)} of {count_of(len(ran), 'check')}."
        return f"{said} Next, see why it fails {failed[0]}, above."
    if not ran:
        return "Undecided: no check could run on this server."
    skipped = " The skipped checks show nothing either way." if len(ran) < len(checks) else ""
    return f"The server passes each check that ran.{skipped}"


def _said(cell: Cell) -> str:
    return f"{cell.text}, 95% interval {cell.detail}" if cell.detail else cell.text
