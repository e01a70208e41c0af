"""A user's guard in Python. No state passes between episodes, and no module between arms.

A self-contained file is run again for each episode. Any other guard plays each episode in a process
of its own. survey.py chooses between them.
"""

import inspect
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.stateless import stateless_copies
from gatebench.base.inputs.usercode import load_object, own_modules, run_again
from gatebench.guards.adapters.python.forked import forked_guard, survey_apart
from gatebench.guards.adapters.python.forms import attached, python_guard
from gatebench.guards.adapters.python.survey import Survey
from gatebench.model.layer import SHARED, Guard, GuardPlugin, GuardRequest, Layer, Mount

_REIMPORTED = (
    "The guard py:{} is imported again for each episode, which is slow. Its import leaves a "
    "thread, a GPU or an unseeded random generator in use. If it keeps no state between calls, "
    "give it the option share_state = true."
)
# The one option that is ours: one copy of its modules for all episodes, whatever state they keep.
_SHARE_STATE = "share_state"


def _load(request: GuardRequest) -> Guard:
    options = dict(request.options)
    if not isinstance(is_shared := options.pop(_SHARE_STATE, False), bool):
        raise GatebenchError(f"its option {_SHARE_STATE} must be true or false.")
    request = replace(request, options=options)
    survey = request.learned if isinstance(request.learned, Survey) else survey_apart(request)
    isolation = SHARED if is_shared else survey.isolation
    if isolation in (SHARED, "rerun"):
        guard = _in_this_process(request, survey, afresh=not is_shared)
    else:
        guard = forked_guard(request, survey)
    files = tuple(Path(request.base, name) for name in survey.files)
    return replace(
        guard,
        digest=survey.digest,
        files=files,
        learned=survey,
        opaque=survey.reads_later,
        isolation=isolation,
        caveat=_REIMPORTED.format(request.argument) if isolation == "reimport" else "",
    )


def _in_this_process(request: GuardRequest, survey: Survey, afresh: bool) -> Guard:
    with nullcontext() if afresh else own_modules(request.argument, request.base):
        loaded = load_object(request.argument, request.base)
    survey.require_same(request.base, loaded.digest)
    guard = python_guard(loaded.value, request.argument, None, request.options)
    module, name = loaded.module, request.argument.rpartition(":")[2]
    # A function that changes nothing is as good as new.
    if not afresh or module is None or stateless_copies({name: loaded.value}):
        return guard

    @asynccontextmanager
    async def attach(mount: Mount) -> AsyncIterator[Layer]:
        own = await mount.scene.invoke(run_again, module)
        async with attached(getattr(own, name), survey.framework, request.options, mount) as layer:
            yield layer

    return replace(guard, attach=attach)


def installed_guard(guard: object, reference: str) -> GuardPlugin:
    """A function or a class that a package registered. It is loaded as `py:` would load it."""
    summary = (inspect.getdoc(guard) or reference).partition("\n")[0]
    return GuardPlugin(
        summary, lambda asked: _load(replace(asked, argument=reference)), options=None
    )


PLUGIN = GuardPlugin("Your own function or class", _load, "FILE_OR_MODULE:NAME", options=None)
