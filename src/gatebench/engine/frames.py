"""Messages over a pipe, each with its length, so that many can be read in one go."""

import os
import pickle
import struct
import time
from collections.abc import Iterator

from gatebench.engine.lanes import Message

_LENGTH = struct.Struct("<Q")
_CHUNK = 1 << 20
# To wake for each quick episode would cost a good part of what the episode does.
_PAUSE_SECONDS, _PAUSE_BELOW = 0.01, 32 * 1024


def framed(messages: list[Message]) -> bytes:
    data = pickle.dumps(messages)
    return _LENGTH.pack(len(data)) + data


def read_framed(descriptor: int) -> Iterator[list[Message]]:
    """Whatever has come since the last read, until the pipe closes."""
    buffer = bytearray()
    while chunk := os.read(descriptor, _CHUNK):
        buffer += chunk
        messages: list[Message] = []
        while len(buffer) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
            if len(buffer) < end:
                break
            messages += pickle.loads(buffer[_LENGTH.size : end])
            del buffer[:end]
        yield messages
        if len(chunk) < _PAUSE_BELOW:
            time.sleep(_PAUSE_SECONDS)
