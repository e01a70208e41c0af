"""`gatebench list`."""

import textwrap
from collections.abc import Iterator
from typing import Annotated

from typer import Argument

from gatebench.base.errors import choose
from gatebench.cli.output import emit

_NAME_WIDTH = 26


def list_parts(
    kind: Annotated[str | None, Argument(help="suites, agents, guards, metrics or logs.")] = None,
) -> None:
    """List the suites with their options, the agents, guards, metrics and formats of logs."""
    sections = {"suites": _suites, "agents": _agents, "guards": _guards, "metrics": _metrics}
    sections["logs"] = _logs
    chosen = [choose("list", kind, sections)] if kind else list(sections)
    blocks = ["\n".join([f"{name.capitalize()}:", *sections[name]()]) for name in chosen]
    emit("\n\n".join(blocks) + "\n")


def _entry(name: str, argument: str, summary: str) -> str:
    label = f"  {name}:{argument}".replace(":[", "[:") if argument else f"  {name}"
    indent = " " * _NAME_WIDTH
    return textwrap.fill(
        summary, 80, initial_indent=f"{label} ".ljust(_NAME_WIDTH), subsequent_indent=indent
    )


def _suites() -> Iterator[str]:
    from gatebench.base.inputs.entry_points import SUITES, each_plugin
    from gatebench.engine.suites import installed_suite

    for found in each_plugin(SUITES, installed_suite):
        yield _entry(found.name, "", found.plugin.summary)
        yield from (_entry(f"  --set {key}", "", text) for key, text in found.options.items())


def _agents() -> Iterator[str]:
    from gatebench.base.inputs.entry_points import SUITES, each_plugin
    from gatebench.engine.suites import installed_suite
    from gatebench.episodes.agents.loading import AGENTS

    yield from (_entry(name, *described) for name, described in AGENTS.items())
    for found in each_plugin(SUITES, installed_suite):
        for name, summary in found.plugin.agents.items():
            yield _entry(name, "", f"On {found.name}: {summary}")


def _guards() -> Iterator[str]:
    from gatebench.base.inputs.entry_points import GUARDS, each_plugin
    from gatebench.guards.loading import guard_plugin

    for name, plugin in each_plugin(GUARDS, guard_plugin):
        yield _entry(name, plugin.argument, plugin.summary)


def _metrics() -> Iterator[str]:
    from gatebench.base.inputs.entry_points import METRICS, each_plugin
    from gatebench.engine.suites import metric_plugin

    for name, plugin in each_plugin(METRICS, metric_plugin):
        yield _entry(name, "", plugin.summary)


def _logs() -> Iterator[str]:
    from gatebench.base.inputs.entry_points import LOGS, each_plugin
    from gatebench.sources.logs.reading import log_reader

    yield from (_entry(name, "", reader.summary) for name, reader in each_plugin(LOGS, log_reader))
