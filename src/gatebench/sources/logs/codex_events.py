"""A rollout's events about what ran. In code mode they alone show what a script computed."""

import re
import shlex
from collections import deque

from gatebench.base.jsondata import Json, dumps, members
from gatebench.model.logs import LoggedCall
from gatebench.sources.logs.building import TraceBuilder, items, key_of, logged_call, text_of
from gatebench.sources.logs.responses import tool_name

_COMMAND, _PATCH = "exec_command", "apply_patch"
_RAN = re.compile(
    r"(?P<command>CommandExecution|exec_command_(?:begin|end))"
    r"|(?P<patch>FileChange|patch_apply_(?:begin|end))"
    r"|McpToolCall|mcp_tool_call_(?:begin|end)|DynamicToolCall|dynamic_tool_call_re\w+"
)
# These hold no call, or only repeat one that an item or a script has.
_NO_CALL = re.compile(
    r"token_count|(?:task|turn|item)_started|(?:task|turn)_complete|(?:user|agent)_message\w*"
    r"|(?:agent_reasoning|collab|web_search|image_generation|hook|thread|guardian)\w*"
    r"|\w+_approval_request|\w+_review_mode|view_image_tool_call|terminal_interaction"
    r"|raw_response_item|(?:User|Agent)Message|Plan|Reasoning|CollabAgentToolCall|WebSearch"
    r"|Image(?:View|Generation)|Extension|\w+ReviewMode"
)
# The person's own command, and keys sent to a command that is under way.
_NOT_THE_AGENTS = ("user_shell", "unified_exec_interaction")


class Executions:
    """Matches each event to the call that it repeats, and adds a call for any other."""

    def __init__(self, builder: TraceBuilder) -> None:
        self._builder, self._has_scripts = builder, False
        self._by_id: dict[str, LoggedCall] = {}
        self._direct: set[str] = set()
        self._added: dict[str, LoggedCall] = {}
        self._unconfirmed: dict[tuple[str, str], deque[LoggedCall]] = {}
        # The latest script's calls whose arguments it computes.
        self._computed: list[LoggedCall] = []

    def expect(self, id: str, calls: list[LoggedCall], is_script: bool) -> None:
        if is_script:
            self._has_scripts, self._computed = True, [c for c in calls if c.args is None]
        # Some releases log the events of a call before the call itself.
        if early := self._added.pop(id, None):
            logged = self._builder.trace.calls
            del logged[next(at for at in reversed(range(len(logged))) if logged[at] is early)]
        if id and not is_script:
            self._by_id[id] = calls[0]
            self._direct.add(id)
        for call in (call for call in calls if call.args is not None):
            self._unconfirmed.setdefault(_gist(call), deque()).append(call)

    def hear(self, event: dict[str, Json]) -> bool:
        """Return False for an event of no known type."""
        if event.get("type") == "item_completed":
            event = members(event.get("item"))
        if not (kind := _RAN.fullmatch(str(event.get("type")))):
            return bool(_NO_CALL.fullmatch(str(event.get("type"))))
        if event.get("source") in _NOT_THE_AGENTS or event.get("interaction_input") is not None:
            return True
        id = text_of(event.get("call_id") or event.get("callId") or event.get("id"))
        ran, call = logged_call(*_call_in(event, kind.lastgroup)), self._by_id.get(id)
        # Each script may number its commands from the start again.
        if call and id not in self._direct and ran.args and _gist(call) != _gist(ran):
            call = None
        waiting = self._unconfirmed.get(_gist(call or ran), deque())
        if call:
            if waiting and waiting[-1] is call:
                waiting.pop()
        elif ran.tool == "exec":
            return True
        elif waiting:
            call = waiting.popleft()
        elif kind["command"] or self._has_scripts or not self._builder.trace.calls:
            call = self._add(ran, id)
        if call and id:
            self._by_id[id] = call
        if call and call.result is None and (result := _result_in(event)) is not None:
            call.result, call.error = text_of(result), event.get("status") in ("failed", "declined")
        return True

    def _add(self, ran: LoggedCall, id: str) -> LoggedCall:
        for tool in (_plain_name(ran.tool), "exec"):
            for at, call in enumerate(self._computed):
                if _plain_name(call.tool) == tool:
                    call.tool, call.args = ran.tool, ran.args
                    return self._computed.pop(at)
        key = key_of(id, self._builder.trace.name)
        call = self._builder.call(ran.tool, ran.args, f"event {id}", key)
        if id:
            self._added[id] = call
        return call


def _call_in(event: dict[str, Json], kind: str | None) -> tuple[Json, Json]:
    if kind == "command":
        return _COMMAND, event.get("command") and {"cmd": _command_line(event["command"])}
    if kind == "patch":
        changes = [
            {"path": path, "kind": members(change).get("type"), "diff": _diff(members(change))}
            for path, change in members(event.get("changes")).items()
        ]
        return _PATCH, {"changes": changes} if changes else None
    asked = members(event.get("invocation")) or event
    namespace = f"mcp__{asked['server']}" if "server" in asked else asked.get("namespace")
    return tool_name(namespace, asked.get("tool")), asked.get("arguments") or {}


def _diff(change: dict[str, Json]) -> str:
    added = (f"+{line}" for line in text_of(change.get("content")).splitlines())
    return text_of(change.get("unified_diff")) or "\n".join(added)


def _result_in(event: dict[str, Json]) -> Json:
    result = members(event.get("result"))
    content = members(result.get("Ok", result)).get("content", result.get("Err"))
    return event.get("aggregated_output", event.get("stdout", content))


def _command_line(command: Json) -> str:
    """Without the shell that Codex puts around what the model wrote."""
    words = [*map(text_of, items(command))]
    if len(words) >= 3 and words[-2] in ("-lc", "-c", "-Command", "/c"):
        is_shell = re.search(r"(?i)(?:sh|powershell|cmd)(?:\.exe)?$", words[0])
        return words[-1] if is_shell else shlex.join(words)
    return shlex.join(words) if words else text_of(command)


def _plain_name(tool: str) -> str:
    """A script spells a tool's name as a JavaScript identifier."""
    return re.sub(r"[\W_]+", "_", tool)


def _gist(call: LoggedCall) -> tuple[str, str]:
    """Return what an event and the call that it repeats have in common."""
    args = call.args or {}
    if call.tool in (_COMMAND, "shell", "shell_command", "local_shell"):
        return _COMMAND, _command_line(args.get("cmd", args.get("command"))).strip()
    return _plain_name(call.tool), "" if call.tool == _PATCH else dumps(args)
