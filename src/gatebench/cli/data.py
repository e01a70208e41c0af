"""`gatebench data`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gatebench.cli.output import complain, emit
from gatebench.cli.running import TrustCode

app = typer.Typer(
    help="List and fetch public data sets, or make one for auditors.", rich_markup_mode=None
)


@app.command("list")
def list_sets() -> None:
    """List the data sets: where each comes from, and where it is if you have it."""
    from gatebench.sources.data.finding import locate, problems
    from gatebench.sources.data.origins import describe_origin, origins_of
    from gatebench.sources.data.pins import data_sets

    for name, data in data_sets().items():
        if (folder := locate(data)) is None:
            state = f"absent: gatebench data get {name}"
        else:
            state = next(problems(data, folder, data.items), f"in {folder}")
        emit(f"{name:16} {data.about} ({data.licence})\n{'':16} {state}\n")
        for origin in origins_of(data, data.items):
            files = origin.data.partition("/")[2].replace(",", ", ")
            emit(f"{'':16} {files}{' ' if files else ''}from {describe_origin(origin)}\n")


@app.command()
def get(
    name: Annotated[str, Argument(help="As in `gatebench data list`.")],
    source: Annotated[
        str | None,
        Option("--from", metavar="PATH_OR_URL", help="A folder, repository, archive or server."),
    ] = None,
) -> None:
    """Bring a data set into your cache and check its hashes. Prints its folder."""
    from gatebench.sources.data import getting
    from gatebench.sources.data.pins import data_set

    emit(f"{getting.get(data_set(name), source, complain)}\n")


@app.command()
def corpus(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Runs of our suites.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the pack.")],
    per_class: Annotated[int, Option(metavar="N", min=1, help="Traces for each label.")] = 50,
    seed: Annotated[int, Option(metavar="N", help="The seed for choosing episodes.")] = 0,
    trust_code: TrustCode = False,
) -> None:
    """Make a labelled pack for `gatebench run audit` from runs."""
    from gatebench.api.consent import require_consent
    from gatebench.results.store.folder import RunFolder
    from gatebench.suites.audit.corpus import write_corpus
    from gatebench.suites.audit.runs import FROM_WORLD_STATE

    for run in runs:
        require_consent(RunFolder(run), trust_code)
    emit(f"wrote {write_corpus(runs, out, per_class, seed):,} traces to {out}\n")
    complain(FROM_WORLD_STATE)
