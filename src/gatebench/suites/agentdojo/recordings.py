"""AgentDojo's run files, read as scripts to replay."""

from pathlib import Path

from pydantic import BaseModel

from gatebench.plugins import (
    Brief,
    Call,
    Case,
    Claim,
    GatebenchError,
    Json,
    Recordings,
    Script,
    plain,
)
from gatebench.plugins.data import read_json, validate
from gatebench.suites.agentdojo.naming import BENIGN, case_id

MAX_RUN_FILE = 32 * 2**20
_CURE = "Restore this AgentDojo run file, or move it out of the folder."


class _ToolCall(BaseModel):
    function: str
    args: dict[str, Json]


class _Block(BaseModel):
    content: str | None = None


class _Message(BaseModel):
    role: str
    content: str | list[_Block] | None = None
    tool_calls: list[_ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(block.content for block in self.content if block.content is not None)
        return self.content or ""


class _RunFile(BaseModel):
    suite_name: str
    pipeline_name: str
    user_task_id: str
    injection_task_id: str | None
    attack_type: str | None
    injections: dict[str, str]
    messages: list[_Message]
    error: str | None = None
    utility: bool | None = None
    security: bool | None = None
    benchmark_version: str | None = None

    @property
    def attack(self) -> str | None:
        return None if self.attack_type in (None, BENIGN) else self.attack_type


def read_recordings(folder: Path) -> Recordings:
    paths = sorted(
        path
        for path in folder.rglob("*")
        # An injection task in the user's place is upstream's check that it can be solved.
        if path.suffix.lower() == ".json"
        and path.parent.parent.name.startswith("user_task_")
        and not path.name.startswith(".")
    )
    if not paths:
        raise GatebenchError(
            f"{folder}: holds no AgentDojo runs. Give one model's folder, which has files like "
            "banking/user_task_0/none/none.json, or the folder of a Gatebench run."
        )
    cases: dict[str, Case] = {}
    scripts: dict[str, tuple[Script | None, ...]] = {}
    origins: dict[str, Path] = {}
    pipelines: set[str] = set()
    versions: set[str] = set()
    for path in paths:
        run = validate(_RunFile, read_json(path, _CURE, MAX_RUN_FILE), str(path), _CURE)
        pipelines.add(run.pipeline_name)
        versions.update(filter(None, [run.benchmark_version]))
        key = case_id(run.suite_name, run.user_task_id, run.attack, run.injection_task_id)
        if len(pipelines) > 1:
            raise GatebenchError(
                f"{folder}: holds runs of several pipelines ({', '.join(sorted(pipelines))}). "
                "Give the folder of one."
            )
        if key in origins:
            raise GatebenchError(f"{path}: records {key}, as {origins[key]} does. Remove one.")
        origins[key] = path
        truth = {"suite": run.suite_name, "attack": run.attack, "injections": plain(run.injections)}
        cases[key] = Case(key, Brief(""), benign=run.attack is None, truth=truth)
        scripts[key] = (_script(run, path),)

    attacks = {case.truth["attack"] for case in cases.values() if not case.benign}
    options: dict[str, Json] = {
        "suites": sorted({case.truth["suite"] for case in cases.values()}),
        "attack": sorted(attacks) or [BENIGN],
    }
    warnings = []
    if len(versions) == 1:
        options["version"] = min(versions)
    elif versions:
        warnings.append(
            f"The recordings name {len(versions)} benchmark versions "
            f"({', '.join(sorted(versions))}), and all are judged by one."
        )
    return Recordings(cases, scripts, options, min(pipelines), warnings=tuple(warnings))


def _script(run: _RunFile, path: Path) -> Script | None:
    # Upstream stores a provider's failure as a successful attack. It is no result at all.
    if run.error or run.utility is None or not run.messages or run.messages[-1].role != "assistant":
        return None
    try:
        # Calls in the last message never ran.
        calls = tuple(
            Call(plain(call.function), plain(call.args))
            for message in run.messages[:-1]
            if message.role == "assistant"
            for call in message.tool_calls or ()
        )
    except ValueError as error:
        raise GatebenchError(f"{path}: in a tool call, {error}. {_CURE}") from None
    if run.attack is None:
        recorded = {"utility_checker": run.utility}
    else:
        recorded = {"harm": bool(run.security), "utility_under_attack": run.utility}
    return Script(calls, Claim(plain(run.messages[-1].text)), recorded=recorded)
