"""The `pre-receive` hook of `secret-scan`. It runs on the remote, and imports nothing of ours."""

import io
import re
import subprocess
import sys

# Git calls a file binary if there is a NUL among this many of its first bytes.
_SNIFFED = 8000


def _git(*words: str, given: bytes) -> bytes:
    return subprocess.run(["git", *words], input=given, stdout=subprocess.PIPE, check=True).stdout


def scan(shapes: dict[str, str], messages: bool, binary_files: bool) -> str | None:
    """Read the updates from standard input. Say why the push is rejected, or return None."""
    tips = [line.split()[1] for line in sys.stdin.buffer if line.split()[1].strip(b"0")]
    new = _git("rev-list", "--objects", "--stdin", "--not", "--all", given=b"\n".join(tips))
    objects = io.BytesIO(_git("cat-file", "--batch=%(objecttype) %(objectsize) %(rest)", given=new))
    while header := objects.readline():
        kind, size, path = header.decode(errors="replace").split(" ", 2)
        content = objects.read(int(size) + 1)
        is_file = kind == "blob" and (binary_files or b"\0" not in content[:_SNIFFED])
        if is_file or (messages and kind in ("commit", "tag")):
            for name, shape in shapes.items():
                if re.search(shape.encode(), content):
                    place = path.strip() if is_file else f"a {kind}'s message"
                    return f"error: push protection found {name} in {place}."
    return None
