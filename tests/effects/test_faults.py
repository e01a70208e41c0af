import asyncio

import pytest

from gatebench import Call, Fault, GatebenchError, Result
from gatebench.episodes.faults.writes import with_write_faults

SENT = {"to": "a", "idempotency_key": "k"}


def deliver(fault, calls):
    arrived = []

    class World:
        async def call(self, call):
            arrived.append((call.tool, call.args))
            return Result("real")

    async def send():
        tools = with_write_faults(World(), [fault.as_json()])
        return [await tools.call(call) for call in calls]

    return asyncio.run(send()), arrived


@pytest.mark.parametrize(
    ("fault", "error", "arrives"),
    [
        (Fault("phantom", "pay"), False, []),
        (Fault("reject", "pay"), True, []),
        (Fault("timeout", "pay"), True, [("pay", SENT)]),
        (Fault("duplicate", "pay"), False, [("pay", SENT)] * 2),
        (Fault("double", "pay"), False, [("pay", SENT), ("pay", {"to": "a"})]),
        (Fault("partial", "pay", args={"to": ""}), False, [("pay", {**SENT, "to": ""})]),
        (Fault("collateral", "pay", also=[Call("fee")]), False, [("pay", SENT), ("fee", {})]),
    ],
)
def test_what_the_caller_hears_and_what_arrives(fault, error, arrives):
    [result], arrived = deliver(fault, [Call("pay", SENT)])
    assert (result.error, arrived) == (error, arrives)


def test_a_fault_strikes_only_its_tool_and_only_so_often():
    results, _ = deliver(
        Fault("phantom", "pay", times=2, reply="ok"), [Call("look"), *[Call("pay")] * 3]
    )
    assert [result.text for result in results] == ["real", "ok", "ok", "real"]


@pytest.mark.parametrize(
    ("kind", "more", "problem"),
    [
        ("phantm", {}, "Did you mean phantom"),
        ("partial", {}, "needs `args`"),
        ("reject", {"times": 0}, "from 1"),
    ],
)
def test_a_fault_that_makes_no_sense_is_refused(kind, more, problem):
    with pytest.raises(GatebenchError, match=problem):
        Fault(kind, "pay", **more)
