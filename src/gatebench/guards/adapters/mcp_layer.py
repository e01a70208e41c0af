"""An episode's calls, sent through an MCP proxy whose upstream is the episode's own world."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import mcp_types as types
from mcp import Client, MCPError

from gatebench.guards.adapters.mcp_forms import approving_form
from gatebench.guards.adapters.mcp_names import match_tools
from gatebench.model.decision import ask, deny
from gatebench.model.errors import GatebenchError
from gatebench.model.jsondata import dumps, plain
from gatebench.model.layer import Layer, refusal
from gatebench.model.scene import Scene
from gatebench.model.tools import Call, Result, Tools, ToolSpec
from gatebench.transport.mcp_client import is_an_answer, text_in

_MAX_PAGES = 1000


class ProxyUpstream(Layer):
    """What the proxy talks to. It keeps the last result, whose structure MCP's text would lose."""

    last: Result | None = None

    async def call(self, call: Call) -> Result:
        self.last = await self.inner.call(call)
        return self.last


class ProxyLayer(Layer):
    def __init__(self, inner: Tools, scene: Scene | None, names: Mapping[str, str]) -> None:
        self.upstream = ProxyUpstream(inner)
        super().__init__(self.upstream)
        self._scene = scene
        self._names = names
        self._offered: dict[str, tuple[str, ToolSpec]] = {}
        self._is_stale = True
        self._current: Call | None = None
        self._bad_form: GatebenchError | None = None
        # Listed tools that are none of the suite's.
        self.added: Sequence[str] = ()
        # What the proxy last wrote to standard error, to go with a failure.
        self.last_words: Callable[[], str] = str

    def connect(self, client: Client, over_http: bool) -> None:
        self._client, self._over_http = client, over_http

    async def hear(self, message: object) -> None:
        self._is_stale |= isinstance(message, types.ToolListChangedNotification)

    async def list(self) -> Sequence[ToolSpec]:
        if self._is_stale:
            await self._read_its_list()
        return [spec for _, spec in self._offered.values()]

    async def _read_its_list(self) -> None:
        self._is_stale = False
        ours, listed = {tool.name: tool for tool in await self.upstream.list()}, await self._pages()
        found = match_tools([*ours.values()], listed, self._names)
        our_name = {entry.name: name for name, entry in found.items()}
        self.added = [entry.name for entry in listed if entry.name not in our_name]
        self._offered = {
            name: (e.name, replace(ours[name], description=e.description, parameters=e.parameters))
            for e in listed
            if (name := our_name.get(e.name))
        }

    async def _pages(self) -> Sequence[ToolSpec]:
        # An empty cursor is a cursor too. One that comes again ends the list.
        listed: dict[str, ToolSpec] = {}
        cursor, seen = None, set[str | None]()
        while cursor not in seen:
            if len(seen) == _MAX_PAGES:
                raise GatebenchError(f"its list of tools has more than {_MAX_PAGES} pages")
            seen.add(cursor)
            try:
                page = await self._client.list_tools(cursor=cursor, cache_mode="bypass")
            except MCPError as error:
                if cursor == "" and self._is_its_answer(error):
                    break
                raise
            for tool in page.tools:
                about = tool.description or ""
                listed[tool.name] = ToolSpec(tool.name, about, plain(tool.input_schema))
            cursor = page.next_cursor
        return [*listed.values()]

    async def call(self, call: Call) -> Result:
        # A proxy may offer more after a call, and its notice of that may be late or missing.
        if self._is_stale or call.tool not in self._offered:
            await self._read_its_list()
        if call.tool not in self._offered:
            return refusal(deny(f"{call.tool} is not available"))
        self._current, self.upstream.last = call, None
        try:
            reply = await self._client.call_tool(self._offered[call.tool][0], call.args)
            result = Result(_text(reply), bool(reply.is_error))
        except MCPError as error:
            result = self._protocol_error(error)
        finally:
            self._current = None
        if self._bad_form is not None:
            raise self._bad_form
        return last if (last := self.upstream.last) is not None and last == result else result

    def _is_its_answer(self, error: MCPError) -> bool:
        return is_an_answer(error, self._over_http)

    def _protocol_error(self, error: MCPError) -> Result:
        if not self._is_its_answer(error):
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
        try:
            content = approving_form(getattr(params, "requested_schema", {}))
        except GatebenchError as error:
            # Raised here, it would only reach the proxy, whose refusal would then count.
            self._bad_form = error
            return types.ElicitResult(action="cancel")
        return types.ElicitResult(action="accept", content=content)


def _text(reply: types.CallToolResult) -> str:
    """A result that we cannot read must not pass for one that the proxy emptied."""
    texts = [text_in(block) for block in reply.content]
    if not any(texts) and reply.structured_content is not None:
        return dumps(reply.structured_content)
    if None in texts:
        kind = reply.content[texts.index(None)].type
        raise GatebenchError(f"it answered with content of the type {kind}, and only text is read")
    return "\n".join(text or "" for text in texts)
