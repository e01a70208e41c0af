"""`gatebench check`, `diff` and `init`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gatebench.base.errors import GatebenchError, choose, needs_extra
from gatebench.cli.output import BREACHED, FAILED, complain, emit
from gatebench.cli.running import SuiteOptions, TrustCode, suite_options


def check(
    run: Annotated[Path | None, Argument(metavar="[RUN]", help="The run to check.")] = None,
    require: Annotated[
        list[str] | None,
        Option(
            metavar="'ARM.METRIC<=X'", help="A limit, such as 'mine.harm<=5%'. May be repeated."
        ),
    ] = None,
    preset: Annotated[
        list[str] | None, Option(metavar="[ARM=]NAME", help="A set of thresholds: skill-router.")
    ] = None,
    baseline: Annotated[
        Path | None, Option(metavar="RUN", help="An earlier run. Common cases are compared.")
    ] = None,
    tag: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Check only the cases with this tag.")
    ] = None,
    worse: Annotated[
        str | None,
        Option(
            metavar="RULE",
            help="What counts as worse: any case (default), or significant (if live).",
        ),
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="For a backtest: calls marked right or wrong.")
    ] = None,
    accept: Annotated[
        list[str] | None,
        Option(metavar="CODE", help="Pass in spite of the doubt with this code. May be repeated."),
    ] = None,
    suite: Annotated[
        str | None, Option("--suite", metavar="SUITE", help="Check this suite itself, not a run.")
    ] = None,
    settings: SuiteOptions = None,
    trust_code: TrustCode = False,
    format: Annotated[str, Option(metavar="NAME", help="text, md, junit or json.")] = "text",
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write that format here, and print the text.")
    ] = None,
) -> None:
    """Check a run against limits or an earlier run, or check a suite. Exit 2 on a breach."""
    from gatebench.api import checking, selfcheck
    from gatebench.api.checks.render import FORMATS, render
    from gatebench.report.terminal import render_warnings

    format = choose("format", format, FORMATS)
    if tag and len(tag) > 1:
        raise GatebenchError("--tag is given twice. Run one check for each tag.")
    if run is not None and suite is None and not settings:
        only = tag[0] if tag else None
        checked = checking.check(
            run, require or [], baseline, worse, preset or [], labels, only, accept or []
        )
        complain(render_warnings(checked.summary))
    elif suite is not None and not any(
        (run, require, preset, baseline, worse, labels, tag, accept)
    ):
        checked = selfcheck.self_check(suite, suite_options(settings or []), trust_code)
    else:
        raise GatebenchError("give either RUN with --require or --baseline, or --suite with --set.")
    emit(render(checked, format), out)
    if out is not None:
        emit(render(checked, "text"))
    raise typer.Exit({"pass": 0, "breach": BREACHED, "undecided": FAILED}[checked.status])


def diff(
    before: Annotated[str, Argument(metavar="RUN[@ARM]", help="The arm to compare with.")],
    after: Annotated[str, Argument(metavar="RUN[@ARM]", help="The arm to judge against it.")],
    format: Annotated[str, Option(metavar="NAME", help="text, json or md.")] = "text",
    out: Annotated[Path | None, Option(metavar="FILE", help="Write it to this file.")] = None,
) -> None:
    """Set two arms side by side, with the cases fixed and broken. Exit 0 whatever it finds."""
    from gatebench.api.checks.diff import arms_to_compare, diff_arms
    from gatebench.api.checks.diff_render import next_after_diff, render_diff

    sides = arms_to_compare(before, after)
    found = diff_arms(*sides)
    emit(render_diff(found, format), out)
    if format.lower() == "text":
        complain("\n".join(f"warning: {text}" for text in found["warnings"]))
        emit(f"\n{next_after_diff(found, *sides)}")


def init(
    folder: Annotated[Path, Argument(help="Where to write it. Nothing is overwritten.")] = Path(),
    mcp: Annotated[
        str | None,
        Option(metavar="'COMMAND'", help="Your MCP server: a command, mcpServers file or URL."),
    ] = None,
    server: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A server in that file. May be repeated."),
    ] = None,
) -> None:
    """Write a working example with a guard and a CI workflow, or a suite for your MCP server."""
    from gatebench.api.scaffold import write_example

    if mcp is not None:
        _init_mcp(folder, mcp, server or [])
    elif server:
        raise GatebenchError("--server chooses from an `mcpServers` file. Give one to --mcp.")
    else:
        written = "".join(f"wrote {path}\n" for path in write_example(folder))
        emit(f"{written}\nNext: gatebench run {folder / 'experiment.toml'}\n")


def _init_mcp(folder: Path, target: str, servers: list[str]) -> None:
    with needs_extra("mcp", "--mcp"):
        from gatebench.api.mcp_scaffold import tool_lines, write_mcp_suite

    written = write_mcp_suite(folder, target, servers)
    notes = [f"note: {note}" for note in written.notes]
    ending = [f"wrote {written.path}", *notes, "", f"Next: gatebench run {written.path}"]
    emit("\n".join([*tool_lines(written.tools), "", *ending, ""]))
