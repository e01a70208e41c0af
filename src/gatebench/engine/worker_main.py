"""What a worker process runs. It talks to its parent in pickles, over its original stdio."""

import asyncio
import os
import pickle
import sys
import threading
from contextlib import suppress
from typing import BinaryIO, cast

from gatebench.core.collector import collect_less_often
from gatebench.core.errors import describe
from gatebench.engine import inline
from gatebench.engine.frames import framed
from gatebench.engine.helpers import Helpers
from gatebench.engine.lanes import Gone, Inbox, Message, fill, serve
from gatebench.engine.rig import Rig
from gatebench.transport.marks import VARIABLE, Mark, kill_group


def main() -> None:
    # A guard that prints or reads must not touch the pipes. Its output joins the warnings.
    orders, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    collect_less_often()
    with os.fdopen(replies, "wb") as pipe:
        try:
            asyncio.run(_work(os.fdopen(orders, "rb", closefd=False), pipe))
        except Exception as error:
            sys.exit(f"a worker has stopped: {describe(error)}")


async def _work(orders: BinaryIO, replies: BinaryIO) -> None:
    def send(messages: list[Message]) -> None:
        with suppress(BrokenPipeError):
            replies.write(framed(messages))
            replies.flush()

    packed, lanes = pickle.load(orders)
    inbox: Inbox = asyncio.Queue()
    loop = asyncio.get_running_loop()
    threading.Thread(target=_listen, args=(orders, inbox, loop), daemon=True).start()
    try:
        recipe, alone = pickle.loads(packed), lanes == 1
        inlined = alone and inline.AVAILABLE and recipe.canned
        helpers = inline.InlineHelpers() if inlined else Helpers(alone)
        # Guards load on the thread that will call them: an SQLite connection insists on it.
        rig = cast(Rig, await helpers.invoke(recipe.build))
        await serve(rig, lanes, inbox, helpers, send)
    except Exception as error:
        send([Gone(describe(error))])


def _listen(orders: BinaryIO, inbox: Inbox, loop: asyncio.AbstractEventLoop) -> None:
    try:
        while True:
            jobs = pickle.load(orders)
            loop.call_soon_threadsafe(fill, inbox, jobs)
            if jobs[-1] is None:
                return
    except (EOFError, pickle.UnpicklingError):
        # The parent is dead, and nothing may outlive the run.
        Mark(os.environ[VARIABLE], given=True).kill_bearers()
        kill_group(os.getpid())
        os._exit(1)
