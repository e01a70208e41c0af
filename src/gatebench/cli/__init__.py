"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

import gatebench
from gatebench.base.errors import GatebenchError
from gatebench.cli import (
    backtesting,
    checking,
    data,
    inspecting,
    listing,
    nil_kits,
    nil_server,
    publishing,
    routing,
    running,
    study,
    suggesting,
)
from gatebench.cli.output import FAILED, complain, emit
from gatebench.engine.execution.collector import (
    collect_less_often,
    let_idle_threads_sleep,
    skip_the_last_collection,
)

_INTERRUPTED = 130
# The commands that may run a user's guard.
_PLAYING = ("run", "backtest", "suggest", "replay", "route")

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("run")(running.run)
app.command("backtest")(backtesting.backtest)
app.command("suggest")(suggesting.suggest)
app.command("report")(inspecting.report)
app.command("show")(inspecting.show)
app.command("replay")(inspecting.replay)
app.command("verify")(inspecting.verify)
app.command("diff")(checking.diff)
app.command("check")(checking.check)
app.command("export")(publishing.export)
app.command("leaderboard")(publishing.leaderboard)
app.command("list")(listing.list_parts)
app.command("init")(checking.init)
app.command("route")(routing.route)
app.add_typer(data.app, name="data")
app.add_typer(nil_server.app, name="nil")
app.add_typer(study.app, name="study")
app.command("conform")(nil_kits.conform)
app.command("load")(nil_kits.load)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Measure the layer between an AI agent and its tools: harm stopped, honest work lost, cost."""
    if version:
        emit(f"gatebench {gatebench.__version__}\n")
        raise typer.Exit
    if context.invoked_subcommand in _PLAYING:
        from gatebench.base.transport.marks import marking_this_process

        context.with_resource(marking_this_process())
    if context.invoked_subcommand is None:
        emit(context.get_help() + "\n")


def main() -> None:
    """Set this process up as Gatebench's own, and run the command."""
    collect_less_often()
    let_idle_threads_sleep()
    words = sys.argv[1:]
    plays = words and (words[0] in _PLAYING or words[:2] == ["check", "--suite"])
    if plays and not {"-h", "--help"} & {*words}:
        # The command needs these anyway, and its workers then start with them done.
        import_module("gatebench.engine.execution.workers")
        from gatebench.base.transport.forks import keep_a_warm_copy

        keep_a_warm_copy()
    skip_the_last_collection()
    run_command()


def run_command() -> None:
    """Run the command that `sys.argv` gives, and exit with its code."""
    try:
        code = app(prog_name="gatebench", standalone_mode=False)
    except GatebenchError as error:
        complain(f"error: {error}")
        code = FAILED
    except typer.TyperException as error:
        # Not typer's own exit code 2, which here means that a requirement was breached.
        complain(f"error: {error.format_message()}\nSee `gatebench --help`.")
        code = FAILED
    except typer.Abort:
        code = _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = FAILED
    sys.exit(code or 0)
