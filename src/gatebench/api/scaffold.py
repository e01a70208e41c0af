"""`gatebench init`: a suite, a guard, an experiment and a CI workflow that work as written."""

from importlib.resources import files
from pathlib import Path

from gatebench.base.errors import GatebenchError

_PLACES = {
    "suite.py": "suite.py",
    "guard.py": "guard.py",
    "experiment.toml": "experiment.toml",
    "workflow.yml": ".github/workflows/gatebench.yml",
}


def write_example(folder: Path) -> list[Path]:
    targets = {name: folder / place for name, place in _PLACES.items()}
    if taken := [path for path in targets.values() if path.exists() or path.is_symlink()]:
        raise GatebenchError(f"{taken[0]}: exists, so nothing was written. Give another folder.")
    try:
        for name, path in targets.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes((files("gatebench.api") / "example" / name).read_bytes())
    except OSError as error:
        raise GatebenchError(
            f"{error.filename}: cannot be written ({error.strerror}). Give another folder."
        ) from None
    return list(targets.values())
