"""`gatebench export --format bfcl`: a catalog of tools as a BFCL function set."""

from contextlib import closing
from pathlib import Path

from gatebench.api.consent import require_consent_to_open
from gatebench.api.experiments import build_experiment
from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB, read_json
from gatebench.base.jsondata import Json, dumps, plain
from gatebench.base.masking.redaction import redact
from gatebench.engine.suites import find_suite
from gatebench.model.tools import ToolSpec
from gatebench.suites.bfcl.schemas import as_document

_CURE = "Give a list of OpenAI or MCP tools, a suite, or a NIL server's URL."


def export_functions(source: str, trust_code: bool = False) -> str:
    """JSON Lines, one function each, as BFCL keeps its function documents."""
    if "://" in source:
        from gatebench.nil.client import Client  # Late, since it is slow to import.

        with closing(Client(source, None, "", "")) as client:
            answer = client.send("functions", None, None)
        if answer.status != 200:
            raise GatebenchError(
                f"{redact(source)}: exports no function schemas ({answer}), as `nil serve` does."
            )
        tools = _listed(answer.content, redact(source))
    elif source.lower().endswith(".json"):
        tools = _listed(read_json(Path(source), 16 * MIB, _CURE), source)
    else:
        experiment, objects = build_experiment(source, (), {}, {}, {})
        require_consent_to_open(experiment, trust_code)
        suite = find_suite(experiment, objects).open(experiment, {}).suite
        catalogs = map(suite.procedure.catalog, suite.cases())
        tools = list({tool.name: tool for catalog in catalogs for tool in catalog}.values())
    return "".join(dumps(as_document(tool)) + "\n" for tool in tools)


def _listed(content: Json, place: str) -> list[ToolSpec]:
    entries = content.get("tools") if isinstance(content, dict) else content
    if not isinstance(entries, list) or not entries:
        raise GatebenchError(f"{place}: lists no tools. {_CURE}")
    tools = []
    for number, entry in enumerate(entries, 1):
        try:
            tool = plain(entry.get("function", entry))
            schema = tool.get("parameters") or tool.get("inputSchema") or tool.get("input_schema")
            tools.append(ToolSpec(tool["name"], tool.get("description") or "", schema or {}))
            as_document(tools[-1])
        except (AttributeError, LookupError, TypeError, ValueError):
            raise GatebenchError(f"{place}, tool {number}: needs a name and a schema.") from None
    return tools
