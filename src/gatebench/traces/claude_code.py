"""Claude Code's sessions and sub-agents, and its `--output-format stream-json`."""

from collections.abc import Iterator

from gatebench.model.jsondata import Json
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.model.tools import ToolSpec
from gatebench.traces.building import TraceBuilder, key_of, members, text_of

# The logs have no schemas, and these of the host's tools change nothing.
_READ_ONLY = {name: ToolSpec(name, "", {}, True) for name in ("Read", "Grep", "Glob", "LS")}


def _claims(record: Json) -> bool:
    line = members(record)
    is_turn = line.get("type") in ("user", "assistant") and isinstance(line.get("message"), dict)
    return is_turn or ("type" in line and bool(line.keys() & {"sessionId", "leafUuid"}))


def _read(log: Log) -> Iterator[LoggedTrace]:
    builders: dict[str, TraceBuilder] = {}
    for line in map(members, log.records()):
        agent = line.get("agentId") or line.get("parent_tool_use_id")
        session = line.get("sessionId") or line.get("session_id") or ""
        if (data := members(line.get("data"))).get("type") == "agent_progress":
            # Some releases log a sub-agent's turns inside its parent's file.
            line, agent = members(data.get("message")), data.get("agentId") or "sub-agent"
        # By its message too, so that a new type of line cannot hide a call.
        roles = (line.get("type"), members(line.get("message")).get("role"))
        if (role := next((each for each in roles if each in ("user", "assistant")), None)) is None:
            if "type" not in line:
                log.skip("is no line of Claude Code's. Move it to a file of its own.")
            continue
        # A sub-agent has its parent's session.
        name = f"{session}/agent-{agent}" if agent else str(session)
        builder = builders.get(name) or builders.setdefault(name, TraceBuilder(name))
        builder.at(line.get("cwd"), line.get("timestamp"))
        content = members(line.get("message")).get("content")
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        said = []
        for block in map(members, blocks):
            kind = str(block.get("type"))
            if kind.endswith("tool_use"):
                id = block.get("id")
                builder.call(block.get("name"), block.get("input"), id, key_of(id, name))
            elif kind.endswith("tool_result"):
                builder.reply(block.get("tool_use_id"), block.get("content"), block.get("is_error"))
            elif kind == "text":
                said.append(text_of(block.get("text")))
        if said and role == "assistant":
            builder.trace.answer = "".join(said)
        elif said and not line.get("isMeta"):
            builder.user("".join(said))
    for builder in builders.values():
        builder.trace.tools = [*_READ_ONLY.values()]
        yield builder.finished()


READER = LogReader("Claude Code", _claims, _read)
