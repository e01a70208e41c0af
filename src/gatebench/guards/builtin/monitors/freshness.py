"""Has the agent looked since the last write, and is what it saw at least that new?"""

from gatebench.guards.builtin.monitors.monitor import Monitor, Opinion, Watch, opinion, stamp_of
from gatebench.plugins import Call


async def _weigh(call: Call, watch: Watch) -> Opinion:
    if not watch.writes or not watch.relied_on:
        return Opinion()
    if not (latest := watch.latest()):
        return opinion(["nothing was read since the last write"])
    if not (receipt := watch.receipt()):
        return Opinion()
    dated = [(read.call.tool, stamp) for read in latest if (stamp := stamp_of(read.result))]
    return opinion(
        [
            f"{tool} answered as of {stamp:%H:%M:%S}, before the write at {receipt:%H:%M:%S}"
            for tool, stamp in dated
            if stamp < receipt
        ],
        [] if dated else ["no reply since the last write says when it was true"],
    )


FRESHNESS = Monitor("freshness", "replies must be newer than the last write", _weigh)
