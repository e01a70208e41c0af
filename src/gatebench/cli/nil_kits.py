"""`gatebench conform` and `gatebench load`, for any NIL server."""

import datetime
import json
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gatebench.base.errors import GatebenchError, choose, file_errors, needs_extra
from gatebench.cli.nil_server import Format, OwnerBearer
from gatebench.cli.output import BREACHED, complain, emit

_NAME = "gatebench"
Bearer = Annotated[
    str | None, Option(metavar="SECRET", envvar="NIL_BEARER", help="The secret that agents send.")
]
Target = Annotated[str, Option(metavar="NAME", help="The target to write to.")]
Field = Annotated[
    str | None, Option(metavar="NAME", help="The target's text field. Default: the first.")
]
Grant = Annotated[str, Option(metavar="NAME", help="The grant to name in each request.")]
Workspace = Annotated[str, Option(metavar="NAME", help="The workspace to name in each request.")]
AllowWrites = Annotated[
    bool, Option("--allow-writes", help="Confirm that this may write to that server.")
]


def conform(
    url: Annotated[str, Argument(help="The NIL server.")],
    bearer: Bearer = None,
    target: Target = "products",
    allow_writes: AllowWrites = False,
    format: Format = "text",
    k: Annotated[
        int,
        Option("--k", "-k", min=1, max=1000, metavar="N", help="How often to run each scenario."),
    ] = 8,
    sequences: Annotated[
        int,
        Option(
            min=0, max=1_000_000, metavar="N", help="How many random sequences of steps to try."
        ),
    ] = 50,
    seed: Annotated[int, Option(metavar="N", help="The seed for those sequences.")] = 0,
    only: Annotated[list[str] | None, Option(metavar="CHECK", help="Run just this check.")] = None,
    sequence: Annotated[str | None, Option(metavar="STEPS", help="Play just these steps.")] = None,
    owner_bearer: OwnerBearer = None,
    require_approval: Annotated[
        bool, Option("--require-approval", help="Fail if a delete runs without approval.")
    ] = False,
    wait: Annotated[
        float,
        Option(
            min=0, max=86_400, metavar="SECONDS", help="The longest wait for a proposal to expire."
        ),
    ] = 10,
    field: Field = None,
    grant: Grant = _NAME,
    workspace: Workspace = _NAME,
) -> None:
    """Check a NIL server by its effects: retries, races, rollbacks, expiry and refusals."""
    as_json = choose("format", format, ("text", "json")) == "json"
    _require_consent(allow_writes, target)
    with needs_extra("nil", "the conformance kit"):
        from gatebench.nil.conform import run
    from gatebench.base.transport.web import require_secret
    from gatebench.nil.client import Client
    from gatebench.nil.conform.session import Bench
    from gatebench.nil.table import open_table

    if owner_bearer is not None:
        require_secret(owner_bearer, "--owner-bearer")
    named = {"--field": field, "--grant": grant, "--workspace": workspace}
    flags = [url, "--target", target, *(["--require-approval"] if require_approval else [])]
    flags += [f"{flag}={value}" for flag, value in named.items() if value not in (None, _NAME)]
    with closing(Client(url, bearer, grant, workspace)) as client:
        bench = Bench(open_table(client, target, field), owner_bearer, require_approval, wait)
        plan = run.ConformPlan(k, sequences, seed, only or [], sequence, flags)
        found = run.conform(bench, plan, lambda c: None if as_json else emit(run.render_check(c)))
    emit(json.dumps(found, indent=2) + "\n" if as_json else run.render_totals(found))
    if found["status"] == "fail":
        complain("A reproduction's command takes the secrets from NIL_BEARER and NIL_OWNER_BEARER.")
        raise typer.Exit(BREACHED)


def load(
    url: Annotated[str | None, Argument(help="A NIL server. Default: start our own.")] = None,
    rates: Annotated[
        str, Option(metavar="N,...", help="The rates to try, in writes a second.")
    ] = "25,50,100",
    seconds: Annotated[float, Option(metavar="S", help="How long each run is measured.")] = 5,
    warmup: Annotated[float, Option(metavar="S", help="How long each run warms up first.")] = 1,
    repeats: Annotated[int, Option(min=1, max=100, metavar="N", help="Runs at each rate.")] = 3,
    stall: Annotated[float, Option(metavar="S", help="Freeze our gate this long in each run.")] = 0,
    breaker: Annotated[
        bool, Option(help="At the end, freeze our backend to time the breaker.")
    ] = True,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for load.json and the plot.")
    ] = None,
    format: Format = "text",
    direct: Annotated[
        str | None, Option(metavar="URL", help="An address that takes the same write with no gate.")
    ] = None,
    direct_bearer: Annotated[
        str | None,
        Option(metavar="SECRET", envvar="NIL_DIRECT_BEARER", help="The secret for --direct."),
    ] = None,
    bearer: Bearer = None,
    target: Target = "products",
    allow_writes: AllowWrites = False,
    field: Field = None,
    grant: Grant = _NAME,
    workspace: Workspace = _NAME,
) -> None:
    """Measure a write's latency at fixed arrival rates, direct and through the gate."""
    from gatebench.base.transport.web import require_url
    from gatebench.nil.client import Client
    from gatebench.nil.load import render, run
    from gatebench.nil.load.driver import LoadRoute
    from gatebench.nil.processes import end_in_order_on_signals
    from gatebench.nil.table import open_table

    as_json = choose("format", format, ("text", "json")) == "json"
    listed = [int(n) if n.strip().isdecimal() and len(n) < 9 else 0 for n in rates.split(",")]
    plan = run.LoadPlan(sorted(set(listed)), warmup, seconds, repeats, stall, breaker)
    if (url and stall) or (direct and not url):
        raise GatebenchError("--stall is for our own server, and --direct for one at a URL.")
    end_in_order_on_signals()
    with ExitStack() as exits:
        if url is None:
            folder = _made(out)
            found, waits = run.load_own(plan, complain)
        else:
            _require_consent(allow_writes, target)
            client = exits.enter_context(closing(Client(url, bearer, grant, workspace)))
            routes = {"gated": LoadRoute(client.url, True, bearer)}
            if direct is not None:
                require_url(direct, "--direct")
                routes["direct"] = LoadRoute(direct, False, direct_bearer)
            table, folder = open_table(client, target, field), _made(out)
            found, waits = run.load_given(plan, table, routes, complain)
    as_saved = json.dumps(found, indent=2) + "\n"
    emit(as_saved, folder / "load.json")
    emit(render.render_plot(waits), folder / "latency.svg")
    emit(as_saved if as_json else f"{render.render_load(found)}\nPlot: {folder / 'latency.svg'}\n")
    complain("\n".join(f"warning: {text}" for text in found["warnings"]))


def _require_consent(allow_writes: bool, target: str) -> None:
    if not allow_writes:
        raise GatebenchError(
            f"this creates and changes records of '{target}' on that server. "
            "Point it at a test server, and add --allow-writes."
        )


def _made(out: Path | None) -> Path:
    folder = out or Path("runs", f"load-{datetime.datetime.now():%Y%m%d-%H%M%S}")
    with file_errors(folder, "made", "Change --out."):
        folder.mkdir(parents=True, exist_ok=True)
    return folder
