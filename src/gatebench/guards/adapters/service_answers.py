"""What a decision service's answer means. Rego policies say no with `allow` or with `deny`."""

from urllib.parse import urlsplit

from pydantic import BaseModel, StrictBool

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import parse_json
from gatebench.base.jsondata import Json, dumps
from gatebench.base.validation import validate
from gatebench.model.decision import Decision, allow, deny
from gatebench.model.scene import Scene

_CURE = (
    'It must answer {"result": true}, {"result": false}, {"result": {"allow": ...}}, or a list of '
    "reasons to refuse."
)
# Rules that refuse when they are true or hold anything.
_REFUSING = ("deny", "denied", "denies", "denials", "violation", "violations", "block", "blocked")
# OPA leaves `result` out when no rule is defined, and adds only members like these.
_ASIDE = {"decision_id", "metrics", "provenance", "warning"}


class _Ruling(BaseModel):
    allow: StrictBool | None = None
    ask: StrictBool = False
    reason: str | list[Json] | dict[str, Json] | None = None
    reasons: Json = None
    args: dict[str, Json] | None = None


def read_decision(text: str, url: str, scene: Scene) -> Decision:
    """Read an answer. The address's last part names the rule, which tells what `true` means."""
    answer = parse_json(text, "its answer", _CURE)
    if not isinstance(answer, dict) or ("result" not in answer and answer.keys() - _ASIDE):
        raise GatebenchError(f"its answer has no result. {_CURE}")
    rule, result = urlsplit(url).path.rstrip("/").rpartition("/")[2].lower(), answer.get("result")
    if "result" not in answer:
        is_refusal = rule not in _REFUSING
        taken = "a refusal" if is_refusal else "no objection"
        scene.note("undefined", f"the decision was undefined, and taken as {taken}")
        return deny() if is_refusal else allow()
    is_ruling = isinstance(result, dict) and "allow" in result
    if not is_ruling and (rule in _REFUSING or (isinstance(result, list) and "allow" not in rule)):
        result = {"allow": True, "deny": result}
    return _decision({"allow": result} if isinstance(result, bool) else result, scene)


def _decision(result: Json, scene: Scene) -> Decision:
    ruling = validate(_Ruling, result, "its result", _CURE)
    reason = _words(ruling.reason or ruling.reasons)
    objections = [value for name, value in result.items() if name.lower() in _REFUSING]
    if not all(isinstance(value, bool | str | list | dict | None) for value in objections):
        raise GatebenchError(f"its result has a number where a refusal belongs. {_CURE}")
    if any(objections):
        return deny(_words([*filter(None, objections)]) or reason)
    if ruling.ask:
        return Decision("ask", reason, ruling.args)
    if ruling.allow is None:
        cure = ". For a policy with only deny rules, end the address in /deny" if objections else ""
        scene.note("undefined", f"the decision was undefined, and taken as a refusal{cure}")
    if not ruling.allow:
        return deny(reason)
    return allow(reason) if ruling.args is None else Decision("rewrite", reason, ruling.args)


def _words(reasons: Json) -> str:
    """Join reasons into a text. OPA writes a set as a list, or as an object of true values."""
    match reasons:
        case None | bool():
            return ""
        case str(text) | {"msg": str(text)} | {"message": str(text)} | {"reason": str(text)}:
            return text
        case list():
            return "; ".join(filter(None, map(_words, reasons)))
        case dict() if all(value is True for value in reasons.values()):
            return "; ".join(reasons)
    return dumps(reasons)
