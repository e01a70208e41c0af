"""`gatebench nil`: the gate as a server, and fault runs."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gatebench.base.errors import choose
from gatebench.cli.output import BREACHED, complain, emit

Port = Annotated[
    int, Option(min=0, max=65535, metavar="N", help="The port. With 0, a free one is chosen.")
]
Host = Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")]
State = Annotated[Path, Option(metavar="DIR", help="The folder for its databases.")]
Bearer = Annotated[
    str, Option(metavar="SECRET", envvar="NIL_BEARER", help="The secret that agents send.")
]
OwnerBearer = Annotated[
    str | None,
    Option(metavar="SECRET", envvar="NIL_OWNER_BEARER", help="The secret that approves writes."),
]
Format = Annotated[str, Option(metavar="F", help="text or json.")]

app = typer.Typer(help="Serve a NIL gate, or put one through faults.", rich_markup_mode=None)


@app.command()
def serve(
    bearer: Bearer,
    state: State,
    port: Port = 8099,
    host: Host = "127.0.0.1",
    owner_bearer: OwnerBearer = None,
    target: Annotated[
        list[str] | None,
        Option(metavar="NAME=FIELD,...", help="A table and its fields. Default products=name."),
    ] = None,
    grant: Annotated[
        list[str] | None,
        Option(metavar="NAME=VERB,...", help="The verbs that a grant allows. Default: all."),
    ] = None,
    tier: Annotated[
        list[str] | None, Option(metavar="VERB=TIER", help="Give a verb another risk tier.")
    ] = None,
    lifetime: Annotated[
        float, Option(metavar="SECONDS", help="How long a proposal stays valid.")
    ] = 900,
    undo_lifetime: Annotated[
        float, Option(metavar="SECONDS", help="How long a write can be undone.")
    ] = 604_800,
    webhook: Annotated[
        str | None, Option(metavar="URL", help="The address that events are sent to.")
    ] = None,
    webhook_secret: Annotated[
        str | None,
        Option(metavar="SECRET", envvar="NIL_WEBHOOK_SECRET", help="The secret that signs events."),
    ] = None,
    backend: Annotated[
        str | None, Option(metavar="URL", help="Keep the records in a `nil backend` there.")
    ] = None,
    backend_timeout: Annotated[
        float, Option(metavar="SECONDS", help="The longest wait for the backend's reply.")
    ] = 5,
    breaker_pause: Annotated[
        float, Option(metavar="SECONDS", help="How long an open breaker waits to try again.")
    ] = 5,
    max_under_way: Annotated[
        int, Option(min=1, metavar="N", help="Requests at once. Past that, proposals are refused.")
    ] = 128,
    tools: Annotated[
        str | None, Option(metavar="URL", help="Gate the tools that a run serves there.")
    ] = None,
) -> None:
    """Serve the gate over SQLite. It prints its URL when it is ready."""
    from gatebench.nil.server.serve import serve as run_server
    from gatebench.nil.server.settings import ServerSettings

    run_server(
        ServerSettings(
            state=state.expanduser(),
            bearer=bearer,
            host=host,
            port=port,
            owner_bearer=owner_bearer,
            targets=target or [],
            grants=grant or [],
            tiers=tier or [],
            lifetime=lifetime,
            undo_lifetime=undo_lifetime,
            webhook=webhook,
            webhook_secret=webhook_secret,
            backend=backend,
            backend_timeout=backend_timeout,
            breaker_pause=breaker_pause,
            tools=tools,
            max_under_way=max_under_way,
        )
    )


@app.command()
def backend(
    bearer: Annotated[
        str, Option(metavar="SECRET", envvar="NIL_BEARER", help="The gate's owner secret.")
    ],
    state: State,
    port: Port,
) -> None:
    """Serve the records alone, on loopback, for `nil serve --backend`."""
    from gatebench.nil.server.serve import serve_backend

    serve_backend(state, bearer, "127.0.0.1", port)


@app.command()
def faults(
    count: Annotated[int, Option(min=1, max=10_000, metavar="N", help="Faults to inject.")] = 24,
    seed: Annotated[int, Option(metavar="N", help="The seed for their order and timing.")] = 0,
    command: Annotated[
        str | None, Option(metavar="COMMAND", help="Starts your server, with {port} in it.")
    ] = None,
    target: Annotated[str, Option(metavar="NAME", help="The target to write to.")] = "products",
    format: Format = "text",
) -> None:
    """Kill a server and cut its connections mid-commit, then look for lost or doubled writes."""
    as_json = choose("format", format, ("text", "json")) == "json"
    from gatebench.nil.faults.run import found_in, render_survival, run_faults
    from gatebench.nil.processes import end_in_order_on_signals

    end_in_order_on_signals()
    found = run_faults(
        count,
        seed,
        command,
        target,
        lambda done: complain(f"{done.fault}: {', '.join(found_in(done)) or 'whole'}"),
    )
    emit(json.dumps(found, indent=2) + "\n" if as_json else render_survival(found))
    if found["status"] == "fail":
        raise typer.Exit(BREACHED)
