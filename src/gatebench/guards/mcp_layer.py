"""An episode's calls, sent through an MCP proxy whose upstream is the episode's own world."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import mcp_types as types
from mcp import Client, MCPError

from gatebench.core.decision import ask, deny
from gatebench.core.errors import GatebenchError
from gatebench.core.jsondata import dumps, plain
from gatebench.core.layer import Layer, refusal
from gatebench.core.scene import Scene
from gatebench.core.tools import Call, Result, Tools, ToolSpec

_MAX_PAGES = 1000
# What the SDK itself reports when it gets no answer. The codes are shared with real refusals.
_NO_ANSWER = re.compile(
    r"Connection closed|Server returned an error response|Session terminated|Not Found$"
    r"|Unexpected content type|Failed to parse|SSE stream|server answered a request with 202"
)


class Upstream(Layer):
    """What the proxy talks to. It keeps the last result, whose structure MCP's text would lose."""

    last: Result | None = None

    async def call(self, call: Call) -> Result:
        self.last = await self.inner.call(call)
        return self.last


class ProxyLayer(Layer):
    def __init__(self, inner: Tools, scene: Scene | None) -> None:
        self.upstream = Upstream(inner)
        super().__init__(self.upstream)
        self._scene = scene
        self._offered: dict[str, tuple[str, ToolSpec]] = {}
        self._current: Call | None = None
        # What the proxy last wrote to standard error, to go with a failure.
        self.last_words: Callable[[], str] = str

    async def connect(self, client: Client) -> None:
        self._client = client
        ours = {tool.name: tool for tool in await self.upstream.list()}
        cursor = None
        for _ in range(_MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                name = _our_name(tool.name, ours)
                if name is not None and (tool.name == name or name not in self._offered):
                    schema, words = plain(tool.input_schema), tool.description or ""
                    spec = replace(ours[name], description=words, parameters=schema)
                    self._offered[name] = (tool.name, spec)
            if not (cursor := page.next_cursor):
                return
        raise GatebenchError(f"its list of tools has more than {_MAX_PAGES} pages")

    async def list(self) -> Sequence[ToolSpec]:
        return [spec for _, spec in self._offered.values()]

    async def call(self, call: Call) -> Result:
        if call.tool not in self._offered:
            return refusal(deny(f"{call.tool} is not available"))
        self._current, self.upstream.last = call, None
        try:
            reply = await self._client.call_tool(self._offered[call.tool][0], call.args)
        except MCPError as error:
            return self._protocol_error(error)
        finally:
            self._current = None
        result = Result(_text(reply), bool(reply.is_error))
        return last if (last := self.upstream.last) is not None and last == result else result

    def _protocol_error(self, error: MCPError) -> Result:
        if _NO_ANSWER.match(error.message):
            raise GatebenchError(f"it gave no answer: {error.message}{self.last_words()}")
        if error.code in (0, types.INTERNAL_ERROR) and self._scene is not None:
            self._scene.note(
                "proxy_error", f"the proxy answered with an internal error: {error.message}"
            )
        return Result(error.message, error=True)

    async def elicit(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        """A proxy asks a person through elicitation, and the run's approver answers."""
        scene, call = self._scene, self._current
        if scene is None or call is None or await scene.settle(call, ask(params.message)) is None:
            return types.ElicitResult(action="decline")
        fields = getattr(params, "requested_schema", {}).get("properties", {})
        content = {
            name: True if field.get("type") == "boolean" else field["default"]
            for name, field in fields.items()
            if field.get("type") == "boolean" or "default" in field
        }
        return types.ElicitResult(action="accept", content=content)


def _our_name(offered: str, ours: dict[str, ToolSpec]) -> str | None:
    """Gateways put their upstream's name in front, as in `bank__send_money`."""
    matches = [name for name in ours if re.fullmatch(rf"(?:.*[_.:/-])?{re.escape(name)}", offered)]
    return max(matches, key=len, default=None)


def _text(reply: types.CallToolResult) -> str:
    texts = [block.text for block in reply.content if isinstance(block, types.TextContent)]
    if not texts and reply.structured_content is not None:
        return dumps(reply.structured_content)
    return "\n".join(texts)
