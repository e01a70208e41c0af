"""The server's verbs for other tools: its skeleton, function schemas and OpenAPI."""

from collections.abc import Mapping

from gatebench.base.jsondata import Json
from gatebench.nil.server import messages
from gatebench.nil.server.targets import Target
from gatebench.nil.verbs import Verb
from gatebench.nil.wire import PREFIX, VERSION

SYSTEM = "gatebench"
_JSON = "application/json"


def skeleton(verbs: Mapping[str, Verb], targets: Mapping[str, Target]) -> Json:
    declared = {name: target.skeleton for name, target in targets.items()}
    return {"nil": VERSION, "system": SYSTEM, "verbs": list(verbs), "targets": declared}


def functions(verbs: Mapping[str, Verb], targets: Mapping[str, Target]) -> list[Json]:
    """Describe the verbs as OpenAI's `tools`, whose names may hold no dot."""
    return [
        {
            "type": "function",
            "function": {
                "name": name.replace(".", "_"),
                "description": f"{verb.tool.description} Tier {verb.tier}.",
                "parameters": _arguments(verb, targets),
            },
        }
        for name, verb in verbs.items()
    ]


def openapi(verbs: Mapping[str, Verb], targets: Mapping[str, Target]) -> Json:
    def bodies(read: bool) -> Json:
        chosen = [verb for verb in verbs.values() if verb.tool.read_only == read]
        return {"oneOf": [{"$ref": f"#/components/schemas/{verb.name}"} for verb in chosen]}

    answers = "A PROPOSAL: a preview, or a refusal."
    posts = {
        "propose": (_enveloped("PROPOSE", bodies(read=False)), answers),
        "commit": (
            _enveloped("COMMIT", messages.Commit.model_json_schema()),
            "A STATUS, or a refusal.",
        ),
        "query": (_enveloped("QUERY", bodies(read=True)), "An object with `data`."),
        "rollback": (_enveloped("ROLLBACK", messages.Rollback.model_json_schema()), answers),
        "decide": (messages.Decide.model_json_schema(), "A STATUS, or a refusal."),
    }
    paths = {
        f"{PREFIX}/{name}": {
            "post": {
                **_operation(name, answer, "owner" if name == "decide" else "agent"),
                "requestBody": {"required": True, "content": {_JSON: {"schema": schema}}},
            }
        }
        for name, (schema, answer) in posts.items()
    }
    by_id = [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}]
    paths[f"{PREFIX}/status/{{id}}"] = {
        "get": {**_operation("status", "A STATUS.", "agent"), "parameters": by_id}
    }
    paths[f"{PREFIX}/pending"] = {"get": _operation("pending", "What awaits approval.", "owner")}
    paths[f"{PREFIX}/describe"] = {"get": _operation("describe", "The skeleton.", None)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "NIL gate", "version": VERSION},
        "paths": paths,
        "components": {
            "schemas": {name: _verb_body(verb, targets) for name, verb in verbs.items()},
            "securitySchemes": {
                who: {"type": "http", "scheme": "bearer"} for who in ("agent", "owner")
            },
        },
    }


def _arguments(verb: Verb, targets: Mapping[str, Target]) -> Json:
    ready = [target for target in targets.values() if target.fields]
    properties = dict(verb.tool.parameters["properties"])
    properties["target"] = {"type": "string", "enum": [target.name for target in ready]}
    if "data" in properties and ready:
        shapes = [{"title": target.name, **target.data_schema(verb.name)} for target in ready]
        properties["data"] = shapes[0] if len(shapes) == 1 else {"anyOf": shapes}
    return {**verb.tool.parameters, "properties": properties}


def _verb_body(verb: Verb, targets: Mapping[str, Target]) -> Json:
    return {
        "type": "object",
        "description": verb.tool.description,
        "properties": {"verb": {"const": verb.name}, "args": _arguments(verb, targets)},
        "required": ["verb", "args"],
        "x-nil-tier": verb.tier,
        **({} if verb.tool.read_only else {"x-nil-reversibility": verb.reversibility}),
    }


def _enveloped(performative: str, body: Json) -> Json:
    text = {"type": "string"}
    return {
        "type": "object",
        "properties": {
            "nil": {"const": VERSION},
            "performative": {"const": performative},
            **dict.fromkeys(("id", "grant", "workspace", "ts"), text),
            "body": body,
        },
        "required": ["nil", "grant", "workspace", "body"],
    }


def _operation(name: str, answer: str, who: str | None) -> Json:
    responses = {"200": {"description": answer, "content": {_JSON: {"schema": {"type": "object"}}}}}
    if who is not None:
        responses["401"] = {"description": "The bearer secret is wrong or absent."}
    return {"operationId": name, "security": [{who: []}] if who else [], "responses": responses}
