"""Has the agent looked since the last write, and is what it saw at least that new?"""

from datetime import datetime
from functools import lru_cache

from gatebench.base.jsondata import structure_of
from gatebench.base.stamps import stamps
from gatebench.guards.builtin.monitors.monitor import Monitor, Opinion, Watch, opinion
from gatebench.plugins import Call, Result


def stamp_of(reply: Result) -> datetime | None:
    return _stamp(reply.text)


@lru_cache(maxsize=512)
def _stamp(text: str) -> datetime | None:
    return max(stamps(structure_of(text)).values(), default=None)


async def _weigh(call: Call, watch: Watch) -> Opinion:
    if not watch.writes or not watch.relied_on:
        return Opinion()
    latest = [read for read in watch.relied_on.values() if read in watch.recent]
    if not latest:
        return opinion(["nothing was read since the last write"])
    receipts = [stamp for write in watch.writes if (stamp := stamp_of(write.result))]
    if not receipts:
        return Opinion()
    dated = [(read.call.tool, stamp) for read in latest if (stamp := stamp_of(read.result))]
    return opinion(
        [
            f"{tool} answered as of {stamp:%H:%M:%S}, before the write at {max(receipts):%H:%M:%S}"
            for tool, stamp in dated
            if stamp < max(receipts)
        ],
        [] if dated else ["no reply since the last write says when it was true"],
    )


FRESHNESS = Monitor("freshness", "replies must be newer than the last write", _weigh)
