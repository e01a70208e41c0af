"""`gatebench export`."""

from pathlib import Path

from gatebench.core.errors import GatebenchError, choose
from gatebench.core.jsondata import dumps
from gatebench.report.recheck import verify_run
from gatebench.store.folder import RunFolder
from gatebench.submissions.bundle import export_bundle
from gatebench.submissions.effectbench_export import export_effectbench
from gatebench.submissions.entry import System


def export_run(
    path: Path, format: str, arm: str | None, name: str | None, description: str, url: str
) -> str:
    one_arm = choose("format", format, ("gatebench", "effectbench")) == "effectbench"
    run = RunFolder(path)
    if one_arm and arm is None:
        raise GatebenchError(
            f"that format holds one arm. Add --arm, one of {', '.join(run.manifest.arms)}."
        )
    if arm is not None and not one_arm:
        raise GatebenchError("a Gatebench submission holds every arm. Leave out --arm.")
    chosen = None if arm is None else choose("arm", arm, run.manifest.arms)
    if problems := verify_run(run, False, {}):
        raise GatebenchError(f"the run does not verify, so it is not exported: {problems[0]}")
    system = System(name=name or path.resolve().name, description=description, url=url)
    content = (
        export_bundle(run, system) if chosen is None else export_effectbench(run, chosen, system)
    )
    return dumps(content) + "\n"
