"""Telling what a submission file is, and verifying it as that."""

from pathlib import Path

from gatebench.api.submissions import bundle
from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB, parse_json, read_text, unique_keys
from gatebench.base.jsondata import Json, dumps
from gatebench.results.analysis.entry import Verified
from gatebench.suites.effects.effectbench import format as effectbench_format
from gatebench.suites.effects.effectbench.verify import verify_effectbench

MAX_SUBMISSION = 512 * MIB
_CURE = "Give a file that `gatebench export` or EffectBench wrote, whole."


def verify_file(
    path: Path,
    rerun: bool | None,
    suite: str | None,
    data: Path | None = None,
    no_import: bool = False,
    trust_code: bool = False,
) -> Verified:
    """With `rerun` None, the calls are executed again if the file has any."""
    content = parse_json(read_text(path, MAX_SUBMISSION), str(path), _CURE, unique_keys)
    members = content if isinstance(content, dict) else {}
    if bundle.MARKER in members:
        if type(number := members[bundle.MARKER]) is int and number > bundle.FORMAT:
            raise GatebenchError(f"{path}: has format {number}. Upgrade Gatebench to read it.")
        _require_writable(members, ("system", "reproducibility", "cases"), path)
        return bundle.verify_bundle(
            content, str(path), rerun is not False, suite, data, no_import, trust_code
        )
    if effectbench_format.MARKER not in members:
        raise GatebenchError(f"{path}: not a submission; it names no submission version. {_CURE}")
    if rerun:
        raise GatebenchError(f"{path}: EffectBench's format holds no calls. Leave out --rerun.")
    _require_writable(members, ("system",), path)
    return verify_effectbench(content, str(path))


def _require_writable(members: dict[str, Json], names: tuple[str, ...], path: Path) -> None:
    """These members are hashed, or shown on a leaderboard."""
    for name in names:
        try:
            dumps(members.get(name)).encode()
        except (ValueError, RecursionError):
            raise GatebenchError(
                f"{path}: {name} holds NaN, an unpaired Unicode surrogate, or a value nested too "
                f"deeply. {_CURE}"
            ) from None
