"""A user's guard in Python. No state passes between episodes, and no module between arms.

A plain guard is one file that loads quickly and touches nothing: its file is run again for each
episode. Any other is loaded once in a process of its own, which is forked for each episode.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from gatebench.core.layer import Guard, GuardPlugin, GuardRequest, Layer, Mount
from gatebench.core.usercode import load_object, own_modules, run_again
from gatebench.guards.options import Options, read_options
from gatebench.guards.python.forked import forked_guard, survey_apart
from gatebench.guards.python.layer import layer_for, python_guard
from gatebench.guards.python.survey import Survey

_NOT_FORKED = (
    "The guard py:{} keeps a thread or a GPU from its import, so it cannot be started afresh. Any "
    "state in its modules passes from one episode to the next. Use context.state for that."
)


class PythonOptions(Options):
    # One copy of its modules for all episodes, whatever state they keep.
    shared: bool = False


def _load(request: GuardRequest) -> Guard:
    is_shared = read_options(PythonOptions, request).shared
    known = request.learned
    survey = known if isinstance(known, Survey) else survey_apart(request.argument, request.base)
    if is_shared or not (survey.is_plain or survey.can_fork):
        caveat = "" if is_shared else _NOT_FORKED.format(request.argument)
        guard = replace(_in_this_process(request, survey, afresh=False), caveat=caveat)
    elif survey.is_plain:
        guard = _in_this_process(request, survey, afresh=True)
    else:
        guard = forked_guard(request.argument, request.base, survey)
    files = tuple(Path(request.base, name) for name in survey.files)
    return replace(
        guard, digest=survey.digest, files=files, learned=survey, opaque=survey.reads_later
    )


def _in_this_process(request: GuardRequest, survey: Survey, afresh: bool) -> Guard:
    with nullcontext() if afresh else own_modules(request.argument, request.base):
        loaded = load_object(request.argument, request.base)
    survey.require_same(request.base, loaded.digest)
    guard = python_guard(loaded.value, request.argument, None)
    module, name = loaded.module, request.argument.rpartition(":")[2]
    if not afresh or module is None:
        return guard

    @asynccontextmanager
    async def attach(mount: Mount) -> AsyncIterator[Layer]:
        own = await mount.scene.invoke(run_again, module)
        yield await layer_for(getattr(own, name), mount)

    return replace(guard, attach=attach)


PLUGIN = GuardPlugin(
    "Your own function or class",
    _load,
    argument="FILE_OR_MODULE:NAME",
    options=tuple(PythonOptions.model_fields),
)
