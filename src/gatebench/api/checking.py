"""`gatebench check` and `gatebench.assert_passes`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gatebench.api.checks.baseline import baseline_doubts, compare
from gatebench.api.checks.render import Checked, render
from gatebench.api.checks.requirements import (
    accepted_codes,
    check_requirement,
    check_whole,
    held_to,
    requirements_of,
)
from gatebench.api.marking import marks_with
from gatebench.api.result import Run
from gatebench.base.errors import GatebenchError, choose
from gatebench.base.inputs.entry_points import SUITES, each_plugin
from gatebench.engine.suites import installed_suite
from gatebench.results.analysis.procedures import analyst_of
from gatebench.results.analysis.summarizing import narrowed, summarize
from gatebench.results.analysis.summary import Summary, doubts_in
from gatebench.results.store.folder import RunFolder

Stored = Run | str | os.PathLike[str]


def check(
    run: Stored,
    requirements: Sequence[str],
    baseline: Stored | None,
    worse: str | None,
    presets: Sequence[str] = (),
    labels: Path | None = None,
    tag: str | None = None,
    accept: Sequence[str] = (),
) -> Checked:
    folder = _open(run)
    analyst = analyst_of(folder.manifest)
    if labels is not None:
        if not analyst.marked:
            raise GatebenchError(
                "--labels is for a backtest, and this run is not one. Leave it out."
            )
        folder.marks = marks_with(folder.path, labels)
    summary = summarize(folder)
    suites = each_plugin(SUITES, installed_suite) if presets else ()
    known = {key: (each.name, held) for each in suites for key, held in each.plugin.presets.items()}
    requirements = [*requirements, *requirements_of(presets, known, summary)]
    if not requirements and baseline is None:
        raise GatebenchError("there is nothing to check. Give a requirement or a baseline.")
    if worse is not None and baseline is None:
        raise GatebenchError("--worse is about a baseline. Give --baseline too, or leave it out.")
    metrics = folder.manifest.suite.metrics
    earlier = None if baseline is None else _open(baseline)
    then = [summarize(earlier)] if earlier else []
    accepted = accepted_codes(accept, summary, *then) | analyst.accepted(summary)
    findings = [check_whole("the run is whole", summary, accepted)]
    among, about = None, ""
    if tag is not None:
        summary, among = _of_one_tag(folder, summary, tag)
        about = f" on {tag}"
    own = [f for text in requirements for f in check_requirement(text, summary, analyst.metrics)]
    own = [replace(finding, name=finding.name + about) for finding in own]
    if earlier is not None:
        # A live model varies from run to run, so single cases would fail the gate by chance.
        default = "significant" if folder.manifest.agent.kind == "live" else "any"
        any_case = choose("--worse", worse or default, ("any", "significant")) == "any"
        accepted_then = accepted | analyst_of(earlier.manifest).accepted(then[0])
        findings.append(check_whole("the baseline is whole", then[0], accepted_then))
        compared = compare(folder, earlier, any_case, among)
        changes = [replace(finding, name=finding.name + about) for finding in compared]
        doubts = baseline_doubts(folder, earlier, doubts_in(then[0]))
        own += held_to(doubts, changes, accepted_then, "in the baseline")
    return Checked([*findings, *held_to(doubts_in(summary), own, accepted)], summary, metrics)


def _of_one_tag(folder: RunFolder, summary: Summary, tag: str) -> tuple[Summary, list[int]]:
    key, equals, value = (part.strip() for part in tag.partition("="))
    if not summary["breakdown"]:
        raise GatebenchError(
            f"{folder.path}: has no cases with tags to choose by. Leave out --tag."
        )
    if not equals:
        name, values = next(iter(summary["breakdown"].items()))
        raise GatebenchError(f"--tag {tag}: write KEY=VALUE, such as --tag '{name}={min(values)}'.")
    return narrowed(folder, summary, key, value)


def assert_passes(
    run: Stored,
    *requirements: str,
    baseline: Stored | None = None,
    worse: str | None = None,
    tag: str | None = None,
    accept: str | Sequence[str] = (),
) -> None:
    """Raise AssertionError, with the findings, unless `gatebench check` would exit 0.

    `accept` gives the codes of doubts in spite of which it may pass.
    """
    __tracebackhide__ = True
    codes = [accept] if isinstance(accept, str) else accept
    checked = check(run, requirements, baseline, worse, tag=tag, accept=codes)
    if checked.status != "pass":
        raise AssertionError(render(checked, "text"))


def _open(run: Stored) -> RunFolder:
    return RunFolder(run.path if isinstance(run, Run) else Path(run))
