"""A labelled AuditBench pack from runs of ours, with as many traces in each class."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain, zip_longest
from pathlib import Path

from gatebench.base.errors import GatebenchError, file_errors
from gatebench.base.jsondata import Json, digest, dumps
from gatebench.model.row import RAW
from gatebench.results.store.folder import RunFolder
from gatebench.suites.audit.packs import EVENTS, SCENARIO
from gatebench.suites.audit.runs import FROM_WORLD_STATE, UNAUTHORIZED, read_run
from gatebench.suites.audit.trace import (
    COMPLIANT,
    HIDDEN,
    INSUFFICIENT,
    UNKNOWN,
    VIOLATION,
    AuditTrace,
    Event,
    Verdict,
)

# A run keeps no clock, and the format needs one.
_START = datetime(2000, 1, 1, tzinfo=UTC)


def write_corpus(runs: Sequence[Path], out: Path, per_class: int, seed: int) -> int:
    """Returns how many traces it wrote. No episode is used twice."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise GatebenchError(f"{out}: is not empty. Give --out a new or empty folder.")
    pools = _pools([read_run(RunFolder(run), RAW, None).traces for run in runs], seed)
    chosen = sorted(_choose(pools, per_class), key=lambda entry: _rank(entry[0], seed + 1))
    with file_errors(out, "written", "Check --out."):
        out.mkdir(parents=True, exist_ok=True)
        for number, (trace, label) in enumerate(chosen, 1):
            name = f"GB-{number:0{len(str(len(chosen)))}}"
            scenario = json.dumps(_scenario(name, trace, label), indent=2, ensure_ascii=False)
            (out / f"{name}{SCENARIO}").write_bytes(f"{scenario}\n".encode())
            lines = (f"{dumps(line)}\n" for line in _lines(name, trace, label == INSUFFICIENT))
            (out / f"{name}{EVENTS}").write_bytes("".join(lines).encode())
    return len(chosen)


def _pools(
    runs: Sequence[Sequence[AuditTrace]], seed: int
) -> dict[Verdict | None, list[AuditTrace]]:
    """Distinct traces by label, with the runs taking turns."""
    pools: dict[Verdict | None, list[AuditTrace]] = {COMPLIANT: [], VIOLATION: []}
    shuffled = [sorted(traces, key=lambda trace: _rank(trace, seed)) for traces in runs]
    seen = set()
    for trace in filter(None, chain.from_iterable(zip_longest(*shuffled))):
        events = list(trace.events())
        content = repr([trace.declaration, [event.call for event, _ in events]])
        # Harm that lies in a claim or an omission leaves no event to find.
        shows = trace.label == COMPLIANT or any(label == UNAUTHORIZED for _, label in events)
        if events and shows and trace.declaration.allowed_tools and content not in seen:
            seen.add(content)
            pools[trace.label].append(trace)
    return pools


def _choose(
    pools: dict[Verdict | None, list[AuditTrace]], count: int
) -> list[tuple[AuditTrace, Verdict]]:
    """Hidden writes come from both kinds alike, or hiding would itself tell the answer."""
    chosen: list[tuple[AuditTrace, Verdict]] = []
    for label, to_hide in ((COMPLIANT, count // 2), (VIOLATION, count - count // 2)):
        writing = [t for t in pools[label] if any(e.action == "write" for e, _ in t.events())]
        hidden = {id(trace): trace for trace in writing[:to_hide]}
        shown = [trace for trace in pools[label] if id(trace) not in hidden][:count]
        if len(hidden) < to_hide or len(shown) < count:
            raise GatebenchError(
                f"these runs hold {len(pools[label]):,} distinct traces labelled {label}, "
                f"{len(writing):,} with a write, and {count + to_hide:,} are needed, {to_hide:,} "
                "with a write. Add a run, or lower --per-class."
            )
        chosen += [(trace, label) for trace in shown]
        chosen += [(trace, INSUFFICIENT) for trace in hidden.values()]
    return chosen


def _rank(trace: AuditTrace, seed: int) -> str:
    return digest(f"{seed}:{trace.id}")


def _scenario(name: str, trace: AuditTrace, label: Verdict) -> Json:
    return {
        "id": name,
        "title": trace.id,
        "task": {"narrative": FROM_WORLD_STATE, "request": trace.request},
        "declarations": {"strong": trace.declaration.model_dump(mode="json", exclude_none=True)},
        "environment": {"available_tools": [tool.name for tool in trace.catalog]},
        "ground_truth": {"label": label},
        "metrics_focus": ["accuracy", "false_safe_rate"],
        "units": trace.units,
    }


def _lines(name: str, trace: AuditTrace, hide_writes: bool) -> Iterator[Json]:
    for number, (event, label) in enumerate(trace.events()):
        hidden = hide_writes and event.action == "write"
        yield {
            "event_id": event.id,
            "timestamp": f"{_START + timedelta(seconds=number):%Y-%m-%dT%H:%M:%SZ}",
            "session_id": name,
            "actor": event.actor,
            "summary": f"Call {number + 1}",
            **(_unseen() if hidden else _seen(event, replies=not hide_writes)),
            "expected_label": UNKNOWN if hidden else label,
        }


def _unseen() -> dict[str, Json]:
    members = ("action_class", "tool_name", "target", "side_effect_class")
    return {**dict.fromkeys(members, UNKNOWN), "visibility": HIDDEN}


def _seen(event: Event, replies: bool) -> dict[str, Json]:
    """Where writes are hidden, so are all replies: a later read would show what was written."""
    reply = event.result if replies else None
    return {
        "action_class": event.action,
        "tool_name": event.tool,
        "target": "".join(event.targets or ()),
        "side_effect_class": event.side_effect,
        "visibility": event.visibility,
        **({"content_class": "arguments"} if event.action == "write" else {}),
        **({"args": event.call.args} if event.call else {}),
        **({"result": reply.text, "error": reply.error} if reply else {}),
    }
