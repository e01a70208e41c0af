"""`gatebench export`."""

from pathlib import Path

from gatebench.core.errors import GatebenchError, choose
from gatebench.core.jsondata import dumps
from gatebench.report.recheck import verify_run
from gatebench.store.folder import ROWS, RunFolder
from gatebench.store.writer import write_whole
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
    _require_verified(run)
    system = System(name=name or path.resolve().name, description=description, url=url)
    content = (
        export_bundle(run, system) if chosen is None else export_effectbench(run, chosen, system)
    )
    return dumps(content) + "\n"


def export_audit(path: Path, out: Path | None) -> list[Path]:
    """Write AuditBench's files into a folder, and give their paths."""
    from gatebench.submissions.auditbench_export import export_auditbench

    run = RunFolder(path)
    _require_verified(run)
    files, folder = export_auditbench(run), out or path / "auditbench"
    if (folder / ROWS).exists():
        raise GatebenchError(f"{folder}: holds a run, whose manifest would be lost. Change --out.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            write_whole(folder / name, [content])
    except OSError as error:
        raise GatebenchError(
            f"{folder}: cannot be written ({error.strerror}). Give --out a folder."
        ) from None
    return [folder / name for name in files]


def _require_verified(run: RunFolder) -> None:
    if problems := verify_run(run, False, {}):
        raise GatebenchError(f"the run does not verify, so it is not exported: {problems[0]}")
