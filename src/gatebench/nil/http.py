"""What the NIL servers share: checks on a request, and replies in JSON."""

import hmac
import json

from aiohttp import web

from gatebench.base.inputs.files import MIB
from gatebench.base.jsondata import MAX_DEPTH, Json, dumps, plain
from gatebench.base.transport.http_client import read_at_most
from gatebench.nil.wire import RefusedError

MAX_BODY = MIB


class RejectedError(RefusedError):
    """A request that never became a NIL message, so its refusal has an HTTP status of its own."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(code, message)
        self.status = status


def reply(content: Json, status: int = 200) -> web.Response:
    headers = {"Content-Type": "application/json", "Server": "gatebench"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    response = web.Response(body=dumps(content).encode(), status=status, headers=headers)
    if status == 413:  # What is left of the body must not be taken for the next request.
        response.force_close()
    return response


def require_bearer(request: web.Request, secret: str) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    is_right = hmac.compare_digest(given.encode(errors="replace"), secret.encode())
    if scheme.lower() != "bearer" or not is_right:
        raise RejectedError(401, "CAPABILITY_DENIED", "the bearer secret is wrong or absent")


async def json_object(request: web.Request, limit: int = MAX_BODY) -> dict[str, Json]:
    try:
        body = await read_at_most(limit, request.content, request.content_length)
        if body is None:
            raise RejectedError(413, "MALFORMED", f"the body is larger than {limit // MIB} MiB")
        content = plain(json.loads(body))
    except (ValueError, RecursionError, ConnectionError, web.RequestPayloadError):
        message = f"the body is not JSON, or is nested more than {MAX_DEPTH} deep"
        raise RejectedError(400, "MALFORMED", message) from None
    if not isinstance(content, dict):
        raise RejectedError(400, "MALFORMED", "the body is not a JSON object")
    return content
