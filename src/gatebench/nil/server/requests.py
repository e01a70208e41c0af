"""Reading a request that nobody has vouched for."""

import hmac
import json

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from gatebench.inputs.files import MIB
from gatebench.model.jsondata import MAX_DEPTH, Json, dumps, plain
from gatebench.nil.wire import RefusedError

MAX_BODY = MIB


class RejectedError(RefusedError):
    """A request that never became a NIL message, so its refusal has an HTTP status of its own."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(code, message)
        self.status = status


def reply(content: Json, status: int = 200) -> Response:
    # What is left of a body that was not read must not be taken for the next request.
    headers = {401: {"WWW-Authenticate": "Bearer"}, 413: {"Connection": "close"}}.get(status)
    return Response(dumps(content), status, headers, "application/json")


def require_bearer(request: Request, secret: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode(), secret.encode()):
        raise RejectedError(401, "CAPABILITY_DENIED", "the bearer secret is wrong or absent")


async def json_object(request: Request, limit: int = MAX_BODY) -> dict[str, Json]:
    try:
        content = plain(json.loads(await _body(request, limit)))
    except (ValueError, RecursionError, ClientDisconnect):
        message = f"the body is not JSON, or is nested more than {MAX_DEPTH} deep"
        raise RejectedError(400, "MALFORMED", message) from None
    if not isinstance(content, dict):
        raise RejectedError(400, "MALFORMED", "the body is not a JSON object")
    return content


async def _body(request: Request, limit: int) -> bytes:
    body, announced = bytearray(), int(request.headers.get("content-length", 0))
    if announced <= limit:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                break
    if max(announced, len(body)) > limit:
        raise RejectedError(413, "MALFORMED", f"the body is larger than {limit // MIB} MiB")
    return bytes(body)
