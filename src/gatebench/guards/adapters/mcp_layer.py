"""An episode's calls, sent through an MCP proxy whose upstream is the episode's own world."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import mcp_types as types
from mcp import Client, MCPError

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.base.readability import conveys
from gatebench.episodes.gate import refusal
from gatebench.episodes.mcp.client import call_tool, is_an_answer, list_page
from gatebench.episodes.mcp.results import STRUCTURED, as_sent, read_result, text_in
from gatebench.episodes.mcp.tools import read_tool
from gatebench.guards.adapters.mcp_names import match_tools
from gatebench.model.decision import ask, deny
from gatebench.model.layer import Layer
from gatebench.model.scene import Scene
from gatebench.model.tools import Call, Result, Tools, ToolSpec

_MAX_PAGES = 1000
# A proxy that keeps its own list gets two seconds to take up a new tool.
_PAUSES = (0.05, 0.15, 0.3, 0.5, 1.0)

_YES = re.compile(
    r"\b(?:approved?|allow(?:ed)?|accept|confirm|yes|y|ok|okay|true|proceed|continue|permit|grant"
    r"|run|execute|once)\b"
)
_NO = re.compile(r"\b(?:no|not|don t|never|deny|reject|decline|cancel|block|abort|stop|refuse)\b")
# Such a choice would approve later calls too, about which nobody was asked.
_LASTING = re.compile(r"\b(?:always|remember|session|permanently|forever|all)\b")


class ProxyUpstream(Layer):
    """What the proxy talks to. It keeps the last result, to compare with the proxy's."""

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
        # Also those that are gone, which the proxy may still list.
        self._ours: dict[str, ToolSpec] = {}
        self._names_below: set[str] = set()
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

    async def follow(self, catalog: Sequence[ToolSpec]) -> None:
        """Wait for the proxy to act on the notice that the tools have changed."""
        names = {tool.name for tool in catalog}
        new, self._names_below = names - self._names_below, names
        for pause in (0, *_PAUSES):
            await asyncio.sleep(pause)
            await self._read_its_list()
            if new <= self._offered.keys():
                return

    async def list(self) -> Sequence[ToolSpec]:
        if self._is_stale:
            await self._read_its_list()
        return [spec for _, spec in self._offered.values()]

    async def _read_its_list(self) -> None:
        self._is_stale = False
        below = {tool.name: tool for tool in await self.upstream.list()}
        if not self._ours:
            self._names_below = {*below}
        self._ours |= below
        listed = await self._pages()
        found = match_tools([*self._ours.values()], listed, self._names)
        our_name = {entry.name: name for name, entry in found.items()}
        self.added = [entry.name for entry in listed if entry.name not in our_name]
        self._offered = {
            name: (entry.name, _as_offered(self._ours[name], entry))
            for entry in listed
            if (name := our_name.get(entry.name))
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
                entries, following = await list_page(self._client, cursor)
            except MCPError as error:
                if cursor == "" and self._is_its_answer(error):
                    break
                raise
            try:
                listed |= {tool.name: tool for tool in map(read_tool, entries)}
            except ValueError as error:
                raise GatebenchError(f"it lists {error}") from None
            cursor = following
        return [*listed.values()]

    async def call(self, call: Call) -> Result:
        # A proxy may offer more after a call, and its notice of that may be late or missing.
        if self._is_stale or call.tool not in self._offered:
            await self._read_its_list()
        if call.tool not in self._offered:
            return refusal(deny(f"{call.tool} is not available"))
        self._current, self.upstream.last = call, None
        try:
            result = read_result(
                await call_tool(self._client, self._offered[call.tool][0], call.args)
            )
        except MCPError as error:
            result = self._protocol_error(error)
        finally:
            self._current = None
        if self._bad_form is not None:
            raise self._bad_form
        last = self.upstream.last
        return result if last is None else self._compared(self._ours[call.tool], last, result)

    def _compared(self, tool: ToolSpec, given: Result, returned: Result) -> Result:
        """Compare the proxy's result with the one it was given, and return the agent's."""
        schema = tool.mcp.get("outputSchema")
        sent = as_sent(given, schema)
        if self._scene and schema and not (given.error or STRUCTURED in sent or sent == given.mcp):
            said = f"a changed result of {tool.name} no longer has the structure that it promises"
            self._scene.note("structure_lost", said)
        if returned.mcp is None:
            return given if returned == given else returned
        if returned == given and returned.data is None and STRUCTURED not in sent:
            # Any structure that it has was not sent, and the proxy has left its text as it was.
            return replace(given, mcp=returned.mcp)
        made = _unread(returned.mcp) - _unread(sent)
        if made and not conveys(returned.text, given.text):
            # The result may be in there, so it must not pass for one that the proxy emptied.
            raise GatebenchError(
                f"it answered with content of the type {min(made)}, and only text is read"
            )
        return replace(returned, latency_ms=given.latency_ms)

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
        """Put a proxy's question for a person to the run's approver."""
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


def _as_offered(ours: ToolSpec, entry: ToolSpec) -> ToolSpec:
    """Return the proxy's entry under the suite's name, with the suite's `read_only`."""
    return replace(ours, description=entry.description, parameters=entry.parameters, mcp=entry.mcp)


def _unread(sent: Json) -> Counter[str]:
    """Count by type the blocks of a result that hold no text."""
    return Counter(block["type"] for block in sent["content"] if text_in(block) is None)


def approving_form(schema: Json) -> dict[str, Json]:
    """Fill in a proxy's elicitation form as a person would who approves this one call."""
    required, content = schema.get("required") or (), {}
    for name, field in (schema.get("properties") or {}).items():
        if (value := _approving_value(name, field, name in required)) is not None:
            content[name] = value
        elif name in required:
            raise GatebenchError(
                f"its approval form needs '{name}', and no value is known to mean yes. "
                "Give that field a default, or a choice such as approve."
            )
    return content


def _approving_value(name: str, field: Json, required: bool) -> Json:
    if field.get("type") == "boolean":
        return not (_NO.search(_spaced(name)) or _LASTING.search(_spaced(name)))
    if choices := _choices(field.get("items", field)):
        meaning_yes = [v for v, words in choices if _YES.search(words) and not _NO.search(words)]
        once = [v for v, words in choices if v in meaning_yes and not _LASTING.search(words)]
        if not (chosen := once or meaning_yes):
            return None if _NO.search(_spaced(field.get("default"))) else field.get("default")
        return chosen[:1] if "items" in field else chosen[0]
    if "default" in field:
        return field["default"]
    is_free_text = field.get("type") == "string" and not field.keys() & {"format", "pattern"}
    return "yes" if required and is_free_text else None


def _choices(field: Json) -> list[tuple[Json, str]]:
    titled = [each for each in field.get("oneOf") or field.get("anyOf") or () if "const" in each]
    values = [*field.get("enum", ()), *(each["const"] for each in titled)]
    titles = [*field.get("enumNames", ()), *(each.get("title") for each in titled)]
    return [(v, _spaced([v, *titles[index : index + 1]])) for index, v in enumerate(values)]


def _spaced(value: Json) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(value)).lower()
