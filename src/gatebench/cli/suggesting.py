"""`gatebench suggest`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gatebench.cli.output import emit
from gatebench.cli.running import Quiet


def suggest(
    logs: Annotated[
        list[Path],
        Argument(
            metavar="LOG_OR_FOLDER...", help="Log files or folders. Their format is detected."
        ),
    ],
    format: Annotated[str, Option("--format", metavar="FORMAT", help="claude-code or cedar.")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the draft: a new file.")],
    start: Annotated[
        Path | None,
        Option("--from", metavar="FILE", help="What you use now, to start from and compare with."),
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV file of calls marked right or wrong.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Processes that measure. Default: as for run.")
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Draft a guard's configuration from your earlier sessions, and measure it on the later ones.

    No recorded call is executed, and no file is overwritten.
    """
    from gatebench.suggesting import command

    suggestion = command.suggest(
        logs, format=format, out=out, start=start, labels=labels, workers=workers, quiet=quiet
    )
    emit(str(suggestion))
