"""`gatebench route`: one prompt, one router."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

from gatebench.base.errors import GatebenchError, describe
from gatebench.base.transport.helpers import Helpers
from gatebench.base.transport.loops import run_to_end
from gatebench.episodes.procedures.approvers import refuse
from gatebench.episodes.procedures.trace import Trace, TraceScene
from gatebench.guards.routers.ours import has_default_model
from gatebench.guards.routers.skills import Router, Routing
from gatebench.guards.routers.yours import NOT_A_ROUTER, load_router
from gatebench.model.agent import Brief
from gatebench.model.experiment import GuardSpec
from gatebench.suites.routing.libraries import read_library
from gatebench.suites.routing.suite import OWN_SET

_SECONDS = 600


def route_one(
    prompt: str, skills: Path | None, spec: str | None, warn: Callable[[str], None]
) -> tuple[str, Routing]:
    """The router that answered, and its answer."""
    if not prompt.strip():
        raise GatebenchError("the prompt is empty. Give it in quotes.")
    library = read_library(skills or OWN_SET)
    for warning in library.warnings:
        warn(f"warning: {warning}")
    spec = spec or ("hybrid" if has_default_model() else "lexical")
    guard = load_router(GuardSpec(spec=spec), {})
    if not isinstance(router := guard.candidate, Router):
        raise GatebenchError(f"--router {spec}: {NOT_A_ROUTER}")

    async def ask() -> Routing:
        scene = TraceScene(Brief(prompt), 0, 0, spec, Trace(), refuse, Helpers())
        try:
            async with asyncio.timeout(_SECONDS), guard.session():
                return await (await router.index(library, scene)).route(prompt, scene)
        except (Exception, SystemExit) as error:
            raise GatebenchError(f"the router {spec} failed: {describe(error)}") from None

    with redirect_stdout(sys.stderr):
        return spec, run_to_end(ask())
