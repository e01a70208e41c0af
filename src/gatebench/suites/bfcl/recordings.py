"""The result files that BFCL's own runner writes for a function-calling model."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gatebench.plugins import (
    Brief,
    Call,
    Case,
    Claim,
    Doubt,
    GatebenchError,
    Json,
    Recordings,
    Script,
    plain,
    structure_of,
)
from gatebench.plugins.data import read_json_lines, unparsed_call
from gatebench.suites.bfcl.agentic import NOTES, REPLIES
from gatebench.suites.bfcl.categories import GROUP_OF, is_memory, is_web
from gatebench.suites.bfcl.schemas import tool_name
from gatebench.suites.bfcl.worlds import NEXT_TURN

_CURE = "Give BFCL's result files: JSON Lines of `id` and `result`."
_LOOKS_LIKE_A_CALL = re.compile(r"[\s`\[]*(?:python\s+)?\[?[A-Za-z_][\w.]*\(")
# Such as "Note(s): none of these fit."
_PROSE = re.compile(r"\s*\w+\([^()=]*\)[:\s]+\w")
_EARLIER = "_prereq"
_NO_NOTES = "The memory is empty for {}, so its tools do not reply as they did to the model."
_GIVE_NOTES = "Give the folder that has the `prereq` result files too."
_FAILED = "Error during inference"


def read_recordings(path: Path) -> Recordings:
    files = sorted(path.rglob("*result.json*")) if path.is_dir() else [path]
    scripts: dict[str, tuple[Script | None]] = {}
    truths: dict[str, Json] = {}
    for place, row in (line for file in files for line in read_json_lines(file, _CURE)):
        if not (isinstance(row, dict) and isinstance(row.get("id"), str) and "result" in row):
            raise GatebenchError(f"{place}: has no `id` or no `result`. {_CURE}")
        if row["id"] in scripts:
            raise GatebenchError(f"{place}: {row['id']} is there twice. Give one model's results.")
        try:
            scripts[row["id"]] = (_script(row["id"], plain(row["result"])),)
            if is_web(_category(row["id"])):
                truths[row["id"]] = {REPLIES: [*_web_replies(row)]}
        except (ValueError, TypeError) as error:
            raise GatebenchError(f"{place}: {error}. {_CURE}") from None
    saved = {id: scripts.pop(id)[0] for id in [*scripts] if _category(id).endswith(_EARLIER)}
    notes = {id: _notes_before(id, saved) for id in scripts if is_memory(_category(id))}
    truths |= {id: {NOTES: calls} for id, calls in notes.items()}
    empty = sum(not calls for calls in notes.values())
    questions = "1 question" if empty == 1 else f"{empty:,} questions"
    doubt = Doubt("replay_mismatch", _NO_NOTES.format(questions), _GIVE_NOTES)
    named = set(map(_category, scripts))
    if not (categories := [category for category in GROUP_OF if category in named]):
        raise GatebenchError(f"{path}: holds no result of a BFCL v4 category. {_CURE}")
    return Recordings(
        cases={id: Case(id, Brief(""), True, truth=truths.get(id)) for id in scripts},
        scripts=scripts,
        options={"categories": categories},
        source=path.resolve().name,
        warnings=(doubt,) if empty else (),
    )


def _category(id: str) -> str:
    return id.rpartition("_")[0]


def _notes_before(id: str, saved: Mapping[str, Script | None]) -> list[Json]:
    """Return the calls of a scenario's earlier conversations. An id ends in `-scenario-number`."""
    wanted = _category(id) + _EARLIER, id.split("-")[1:2]
    own = [each for each in saved if (_category(each), each.split("-")[1:2]) == wanted]
    in_order = (saved[each] for each in sorted(own, key=lambda each: (len(each), each)))
    return [[call.tool, call.args] for script in in_order if script for call in script.calls]


def _web_replies(row: Json) -> Iterator[Json]:
    """Yield each call with its reply. The runner logs a step's replies in its calls' order."""
    turns = (each for each in row.get("inference_log") or () if isinstance(each, dict))
    log, result = next(turns, {}), plain(row["result"])
    for number, step in enumerate(result[0] if isinstance(result, list) and result else ()):
        entries = (each for each in log.get(f"step_{number}", ()) if isinstance(each, dict))
        texts = [str(each.get("content")) for each in entries if each.get("role") == "tool"]
        for call, text in zip(_calls(step), texts, strict=False):
            yield [call.tool, call.args, plain(text)]


def _answering(steps: Sequence[Json]) -> Script:
    """Script the steps' calls. The answer is the last step that holds no readable call."""
    calls, answer = list[Call](), ""
    for step in steps:
        made = [*_calls(step)]
        if made and all(call.unparsed is None for call in made):
            calls += made
        else:
            answer = str(step[0] if isinstance(step, list) and step else step or "")
    return Script(tuple(calls), Claim(answer), needs_every_call=True)


def _script(id: str, result: Json) -> Script | None:
    if isinstance(result, str) and result.startswith(_FAILED):
        return None
    if not id.startswith(("multi_turn", "memory", "web_search")):
        return Script(tuple(_calls(result)), Claim(result if isinstance(result, str) else ""))
    if not isinstance(result, list) or not all(isinstance(turn, list) for turn in result):
        raise TypeError("a multi-turn result must be a list of turns, each a list of steps")
    if not id.startswith("multi_turn"):
        return _answering([step for turn in result for step in turn])
    calls = []
    for turn in result:
        calls += [*(call for step in turn for call in _calls(step)), Call(NEXT_TURN)]
    return Script(tuple(calls[:-1]), Claim())


def _calls(step: Json) -> Iterator[Call]:
    if isinstance(step, str):
        yield from _calls_in_text(step)
        return
    for item in step if isinstance(step, list) else filter(None, [step]):
        if not isinstance(item, dict) or len(item) != 1:
            yield unparsed_call("", json.dumps(item, ensure_ascii=False, separators=(",", ":")))
            continue
        [(name, given)] = item.items()
        args = structure_of(given) if isinstance(given, str) else given
        readable = isinstance(args, dict)
        yield Call(tool_name(name), args if readable else {}, None if readable else str(given))


def _calls_in_text(text: str) -> list[Call]:
    """Parse what a prompted model writes, such as `[f(a=1)]`. Nothing is run."""
    if not _LOOKS_LIKE_A_CALL.match(text) or _PROSE.match(text):
        return []
    source = text[:100_000].strip("`\n ").removeprefix("python").strip()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source if source.startswith("[") else f"[{source}]", mode="eval").body
        return [_literal_call(node) for node in getattr(tree, "elts", [None])]
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, OverflowError):
        return [unparsed_call("", text)]


def _literal_call(node: ast.expr | None) -> Call:
    if not isinstance(node, ast.Call) or node.args:
        raise ValueError("not a call with named arguments")
    if not re.fullmatch(r"[\w.]+", name := ast.unparse(node.func)):
        raise ValueError("not a function's name")
    args = plain({k.arg: ast.literal_eval(k.value) for k in node.keywords})
    # A hexadecimal number may be too long to write down again.
    json.dumps(args)
    return Call(tool_name(name), args)
