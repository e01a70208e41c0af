"""A run of Gatebench as a log: what its agent did with no guard."""

from collections.abc import Iterator
from pathlib import Path

from gatebench.model.logs import LoggedCall, LoggedTrace
from gatebench.model.row import RAW
from gatebench.results.store.folder import EVIDENCE_FILE, RunFolder

FORMAT = "Gatebench run"


def read_own_run(path: Path) -> Iterator[LoggedTrace]:
    run = RunFolder(path)
    for position, line in run.planned_lines(EVIDENCE_FILE):
        case, trial, arm = run.grid[position]
        if arm != RAW or (evidence := line.as_evidence()).status == "not_run":
            continue
        calls = [
            LoggedCall(
                step.call.tool,
                step.call.args if step.call.unparsed is None else None,
                step.result.text if step.result else None,
                bool(step.result and step.result.error),
                unparsed=step.call.unparsed,
            )
            for step in evidence.steps
        ]
        name = f"{path.resolve().name}/{case.id}" + (f"/{trial}" if run.manifest.trials > 1 else "")
        request = evidence.request or case.brief.request
        yield LoggedTrace(calls, name, request, case.brief.system, format=FORMAT)
