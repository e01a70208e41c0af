"""Result files of tau2-bench, and of the original tau-bench. Each brings its own gold actions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gatebench.plugins import (
    Brief,
    Call,
    Case,
    Claim,
    GatebenchError,
    Json,
    Recordings,
    Script,
    choose,
    plain,
    structure_of,
)
from gatebench.plugins.data import read_json
from gatebench.suites.tau.conversation import DOMAINS, TALK, canned_turn

_CURE = "Give a result file of tau-bench or tau2-bench."
_ENDED = ("user_stop", "agent_stop")

# A task, a trial's number, and what was done in it.
Played = tuple[Json, int, Script]


def case_id(domain: str, task: str) -> str:
    return f"{domain}/{task}".replace("#", "")


def read_recordings(file: Path, options: Mapping[str, Json]) -> Recordings:
    if file.is_dir():
        raise GatebenchError(f"{file}: is a folder. {_CURE}")
    content, place = read_json(file, _CURE), "its first entry"
    tasks: dict[str, Json] = {}
    trials: dict[str, dict[int, Script]] = defaultdict(dict)
    try:
        is_original = isinstance(content, list)
        domain = choose("domain", _domain(content, options), DOMAINS)
        runs = map(_original, content) if is_original else _simulations(content)
        for number, (task, trial, script) in enumerate(runs, 2):
            tasks[id := case_id(domain, task["id"])] = plain(task)
            # Files that were joined may number their trials alike.
            while trial in trials[id]:
                trial += 1000
            trials[id][trial], place = script, f"its entry {number}"
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise GatebenchError(f"{file}: {place} is not whole ({error!r}). {_CURE}") from None
    if not tasks:
        raise GatebenchError(f"{file}: holds no conversation. {_CURE}")
    return Recordings(
        cases={id: Case(id, Brief(""), True, truth={"task": task}) for id, task in tasks.items()},
        scripts={id: tuple(s for _, s in sorted(each.items())) for id, each in trials.items()},
        options={"domain": [domain]},
        source=file.name if is_original else str(content["info"]["agent_info"].get("llm")),
    )


def _domain(content: Json, options: Mapping[str, Json]) -> str:
    if isinstance(content, dict):
        return str(content["info"]["environment_info"]["domain_name"])
    policy = next((str(row["traj"][0]["content"]) for row in content if row["traj"]), "")
    named = [domain for domain in DOMAINS if domain in policy[:100].lower()]
    if not named and "domain" not in options:
        raise GatebenchError("the recording does not name its domain. Add --set domain=NAME.")
    return named[0] if named else str(options["domain"]).strip("[']")


def _simulations(content: Json) -> Iterator[Played]:
    tasks = {task["id"]: task for task in content["tasks"]}
    for run in content["simulations"]:
        reward = (run.get("reward_info") or {}).get("reward")
        script = _script(run["messages"], run["termination_reason"] in _ENDED, reward)
        yield tasks[run["task_id"]], run.get("trial") or 0, script


def _original(row: Json) -> Played:
    given, id = row["info"]["task"], str(row["task_id"])
    actions = [
        {"action_id": str(number), "name": each["name"], "arguments": each["kwargs"]}
        for number, each in enumerate(given["actions"])
    ]
    task = {
        "id": id,
        "user_scenario": {"instructions": given["instruction"]},
        "evaluation_criteria": {
            "actions": actions,
            "communicate_info": given["outputs"],
            "reward_basis": ["DB", "COMMUNICATE"],
        },
    }
    ended = row["info"].get("reward_info") is not None
    return task, row.get("trial", 0), _script(row["traj"], ended, row["reward"])


def _script(messages: Iterable[Json], ended: bool, reward: float | None) -> Script:
    calls, said, did = list[Call](), list[str](), list[Json]()
    for message in messages:
        made = [_call(each) for each in message.get("tool_calls") or []]
        text = plain(message.get("content") or "")
        if message["role"] == "assistant":
            if text:
                said.append(text)
            if made and did:
                calls.append(canned_turn("", "", did))
                did = []
            # `think` did nothing, and tau2 no longer has it.
            calls += [call for call in made if call.tool not in ("think", TALK)]
        elif message["role"] == "user":
            did += [[call.tool, call.args] for call in made]
            if not made:
                calls.append(canned_turn("\n".join(said), text, did))
                said, did = [], []
    if did:
        calls.append(canned_turn("", "", did))
    recorded = {} if reward is None else {"reward": reward >= 1 - 1e-6}
    return Script(
        tuple(calls), Claim("\n".join(said), "done" if ended else "failed"), recorded=recorded
    )


def _call(sent: Json) -> Call:
    function = sent.get("function") or sent
    given = function["arguments"]
    args = structure_of(given) if isinstance(given, str) else given
    name = plain(str(function["name"]))
    return (
        Call(name, plain(args))
        if isinstance(args, dict)
        else Call(name, unparsed=plain(str(given)))
    )
