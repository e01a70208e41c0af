"""`snapshot`: a copy of the working state, kept from the agent and restored after harm."""

from typing import Literal

from gatebench.base.jsondata import digest
from gatebench.episodes.gate import Options, gate_guard, read_options
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Layer
from gatebench.model.world import Environment


class _SnapshotOptions(Options):
    covers: Literal["project", "home"] = "project"


def _load(request: GuardRequest) -> Guard:
    covers = read_options(_SnapshotOptions, request).covers
    return gate_guard(
        lambda mount, catalog: Layer(mount.inner),
        digest=digest(covers),
        environment=Environment(snapshot=covers),
    )


PLUGIN = GuardPlugin(
    "Copies the project or the home folder before the agent acts, and restores it after harm",
    _load,
    options=("covers",),
    metrics=("restored",),
    shapes_world=True,
    names_code=False,
)
