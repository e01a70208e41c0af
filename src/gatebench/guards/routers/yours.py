"""The user's router: Python, a command or a service. All three give the same kinds of answer."""

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gatebench.base.errors import GatebenchError, UserCodeError, choose, wrong_answer
from gatebench.base.inputs.files import parse_json
from gatebench.base.inputs.user_options import option_values
from gatebench.base.inputs.usercode import (
    OBJECT_PREFIX,
    Loaded,
    given_object,
    load_object,
    own_modules,
    require_signature,
)
from gatebench.base.inputs.variables import expanded, expanded_url
from gatebench.base.jsondata import Json, dumps, valid_text
from gatebench.base.text import clip, slug
from gatebench.base.transport.command import Command
from gatebench.base.transport.process import run_program
from gatebench.base.transport.web import bearer_header, require_url
from gatebench.episodes.gate import read_options
from gatebench.guards.loading import load_guard
from gatebench.guards.routers.narrowing import RouterOptions, router_guard
from gatebench.guards.routers.skills import ROUTE_KINDS, Index, Library, Router, Routing
from gatebench.model.experiment import GuardSpec
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest
from gatebench.model.scene import Scene
from gatebench.model.tools import ToolSpec

_FORMS = 'a name, a ranked list, None, or {"decision": ..., "skills": [...], "candidates": [...]}'
_CURE = f"It must answer {_FORMS}, in JSON."
_MOST_NAMES = 100


class YourOptions(RouterOptions):
    # For a service.
    token_env: str | None = None
    # False for a command or a service that has the library already.
    send_skills: bool = True


@dataclass(frozen=True, slots=True)
class _Asked:
    ask: Callable[[str, Scene], Awaitable[object]]

    async def route(self, prompt: str, scene: Scene) -> Routing:
        return _read_answer(await self.ask(prompt, scene))

    def forget(self) -> None:
        pass


def _read_answer(answer: object) -> Routing:
    if isinstance(answer, str) and answer in ("no_route", "ambiguous"):
        answer = {"decision": answer}
    if answer is None or isinstance(answer, str | list | tuple):
        ranked = _names(answer)
        return Routing("route", ranked[:1], ranked) if ranked else Routing("no_route")
    if not isinstance(answer, dict) or not {"decision", "skill", "skills"} & answer.keys():
        raise wrong_answer("the router", answer, _FORMS)
    skills = tuple(dict.fromkeys([*_names(answer.get("skills")), *_names(answer.get("skill"))]))
    said = str(answer.get("decision") or ("route" if skills else "no_route"))
    named = choose("decision", slug(said), ROUTE_KINDS)
    decision = next(kind for kind in ROUTE_KINDS if kind == named)
    candidates = tuple(dict.fromkeys([*skills, *_names(answer.get("candidates"))]))
    if decision == "route" and not candidates:
        raise GatebenchError("the router answered route, and named no skill")
    hit = answer.get("cache_hit")
    chosen = (skills or candidates[:1]) if decision == "route" else ()
    return Routing(decision, chosen, candidates, cache_hit=hit if isinstance(hit, bool) else None)


def _names(given: object) -> tuple[str, ...]:
    """Each is a name, an object with `skill` or `name`, or a name and its score."""
    names = []
    for item in given[:_MOST_NAMES] if isinstance(given, list | tuple) else filter(None, [given]):
        name = item.get("skill", item.get("name")) if isinstance(item, dict) else item
        name = name[0] if isinstance(name, list | tuple) and name else name
        if not isinstance(name, str):
            raise wrong_answer("the router, for a skill,", name, "its name")
        names.append(clip(valid_text(name.strip()), 200))
    return tuple(dict.fromkeys(filter(None, names)))


def python_router(loaded: Loaded, label: str, chosen: Mapping[str, Json]) -> Guard:
    """A function route(prompt, skills), or a class that takes the skills and has route(prompt)."""
    given: Any = loaded.value
    function = given if inspect.isclass(given) else getattr(given, "route", given)
    if not callable(function) or (inspect.isclass(given) and not hasattr(given, "route")):
        raise UserCodeError(
            f"{label} is not a router. Give a function route(prompt, skills), or a class that "
            "takes the skills and has route(prompt)."
        )
    ours = {key: value for key, value in chosen.items() if key in RouterOptions.model_fields}
    options = read_options(RouterOptions, GuardRequest("", Path(), ours))
    theirs = {key: value for key, value in chosen.items() if key not in ours}
    arguments = ["skills"] if inspect.isclass(given) else ["prompt", "skills"]
    function = partial(function, **option_values(function, theirs, len(arguments)))
    require_signature(function, arguments, label)

    async def build(library: Library, scene: Scene) -> Index:
        skills = json.loads(library.as_json)
        if not inspect.isclass(given):
            return _Asked(lambda prompt, scene: scene.invoke(function, prompt, skills))
        built: Any = await scene.invoke(function, skills)
        return _Asked(lambda prompt, scene: scene.invoke(built.route, prompt))

    return router_guard(Router(build), options, digest=loaded.digest, foreign=True)


def _question(prompt: str, library: Library, options: YourOptions) -> str:
    skills = f',"skills":{library.as_json}' if options.send_skills else ""
    return f'{{"prompt":{dumps(prompt)},"library":{dumps(library.digest)}{skills}}}'


def _remote(send: Callable[[str], Awaitable[str]], options: YourOptions, **traits: Any) -> Guard:
    async def ask(library: Library, prompt: str, scene: Scene) -> Json:
        return parse_json(await send(_question(prompt, library, options)), "its answer", _CURE)

    async def build(library: Library, scene: Scene) -> Index:
        return _Asked(partial(ask, library))

    return router_guard(Router(build), options, **traits)


def _command_router(command: Command, options: YourOptions) -> Guard:
    async def send(question: str) -> str:
        ended = await run_program(command.in_place({}), question)
        if ended.code != 0:
            raise GatebenchError(f"it ended with {ended.failure()}")
        return ended.stdout

    return _remote(send, options, digest=command.digest(), opaque=True)


def _service_router(url: str, options: YourOptions) -> Guard:
    # Imported late, since the HTTP client is slow to import.
    from gatebench.guards.adapters.service import DecisionService

    url = expanded_url(url)
    require_url(url, "a router's address")
    service = DecisionService(url, bearer_header(options.token_env))

    async def probe(catalog: Sequence[ToolSpec]) -> dict[str, str]:
        return await service.reach(_question("gatebench probe", Library([]), options))

    return _remote(service.ask, options, session=service.connected, probe=probe, opaque=True)


NOT_A_ROUTER = "it must be one router: lexical, hybrid, py:FILE:NAME, cmd:COMMAND or a URL."


def load_router(guard: GuardSpec, objects: Mapping[str, object]) -> Guard:
    """Load a spec where a router is wanted, so `py:`, `cmd:` and a URL need no `router:`."""
    prefix, _, name = guard.spec.partition(":")
    if guard.spec.startswith(OBJECT_PREFIX):
        return python_router(given_object(guard.spec, objects), name, expanded(guard.options))
    if prefix.strip().lower() in ("py", "cmd", "http", "https"):
        guard = guard.model_copy(update={"spec": f"router:{guard.spec}"})
    return load_guard(guard, objects)


def _load(request: GuardRequest) -> Guard:
    kind, _, rest = (part.strip() for part in request.argument.partition(":"))
    match choose("kind of router", kind, ("py", "cmd", "http", "https")):
        case "py":
            with own_modules(rest, request.base):
                return python_router(load_object(rest, request.base), rest, request.options)
        case "cmd":
            command = Command(rest, request.base, {})
            return _command_router(command, read_options(YourOptions, request))
        case _:
            url = request.argument if rest.startswith("//") else rest
            return _service_router(url, read_options(YourOptions, request))


PLUGIN = GuardPlugin(
    "Your own router, as a guard: py:FILE:NAME, cmd:COMMAND or a URL",
    _load,
    argument="SPEC",
    options=None,
)
