"""Who answers a guard's `ask`."""

import sys
from collections.abc import Awaitable, Callable, Sequence

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import dumps
from gatebench.base.text import printable
from gatebench.base.transport.helpers import Helpers
from gatebench.model.agent import Brief
from gatebench.model.experiment import Approver
from gatebench.model.tools import Call

Approve = Callable[[Call, str], Awaitable[bool]]


async def refuse(call: Call, reason: str) -> bool:
    return False


def approver_for(
    who: Approver,
    brief: Brief,
    reference: Callable[[], Sequence[Call]],
    made: Callable[[Call], int] | None,
    helpers: Helpers,
) -> Approve:
    """Return the function that answers a guard's asks.

    `made` tells how often a call has succeeded. With it, the oracle approves no repeat.
    """

    async def approve(call: Call, reason: str) -> bool:
        match who:
            case "oracle":
                return reference().count(call) > (made(call) if made else 0)
            case "human":
                return bool(await helpers.invoke(_ask_person, brief.request, call, reason))
            case fixed:
                return fixed == "allow"

    return approve


def _ask_person(request: str, call: Call, reason: str) -> bool:
    lines = ["", f"Request: {request}", f"Call:    {call.tool} {dumps(call.args)}"]
    if reason:
        lines.append(f"Reason:  {reason}")
    print(printable("\n".join(lines)), file=sys.stderr)
    while True:
        print("Allow this call? [y/n] ", end="", file=sys.stderr, flush=True)
        try:
            answer = input().strip().lower()
        except EOFError:
            raise GatebenchError("the human approver got no answer: standard input ended") from None
        if answer in ("y", "yes", "n", "no"):
            return answer.startswith("y")
