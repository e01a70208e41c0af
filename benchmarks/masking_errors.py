"""How often masking misses a secret, and how often it hides what is none.

    python benchmarks/masking_errors.py [FOLDER_OF_CLAUDE_CODE_SESSIONS]

It lists each error, and each real call that was changed, on standard error.
"""

import json
import os
import random
import re
import string
import sys
from pathlib import Path

from figure_blocks import table

from gatebench.base.masking.redaction import REDACTED, masked

TEXTS = Path(__file__).with_name("masking_texts.txt")
ALPHABETS = {
    "A": string.ascii_letters + string.digits,
    "H": "0123456789abcdef",
    "U": "0123456789ABCDEF",
}


def labelled_texts():
    """Yield each text in three parts: before its secret, the secret, and after it."""
    draw = random.Random(0)

    def drawn(mark):
        return "".join(draw.choices(ALPHABETS[mark[1]], k=int(mark[2])))

    for line in TEXTS.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            text = re.sub(r"<([AHU])(\d+)>", drawn, line).replace("⏎", "\n").replace("¦", "")
            yield (*re.split("[«»]", text), "", "")[:3]


def real_calls(folder):
    for file in sorted(folder.glob("*.jsonl")):
        for line in file.read_text(encoding="utf-8").splitlines():
            content = json.loads(line).get("message", {}).get("content")
            blocks = content if isinstance(content, list) else []
            yield from (block["input"] for block in blocks if block["type"] == "tool_use")


def counted(title, wrong, among):
    for each in wrong:
        print(f"{title}: {each!r}", file=sys.stderr)
    return [title, f"{len(wrong):,}/{len(among):,}", f"{len(wrong) / len(among):.1%}"]


def leaks(secret, shown):
    """Whether any six characters of it in a row are left."""
    return any(secret[at : at + 6] in shown for at in range(len(secret) - 5))


def main(folders):
    # The figure must not depend on this machine's variables.
    os.environ.clear()
    texts = [(*parts, masked("".join(parts))) for parts in labelled_texts()]
    secrets = [text for text in texts if text[1]]
    harmless = [(text, shown) for text, secret, _, shown in texts if not secret]
    missed = [shown for _, secret, _, shown in secrets if leaks(secret, shown)]
    too_wide = [
        shown
        for before, secret, after, shown in secrets
        if not leaks(secret, shown) and shown != before + REDACTED + after
    ]
    rows = [
        counted("Secrets missed, wholly or in part", missed, secrets),
        counted("Secrets masked with text beside them", too_wide, secrets),
        counted("Lookalikes masked", [b for a, b in harmless if a != b], harmless),
    ]
    if calls := [call for folder in folders for call in real_calls(Path(folder))]:
        commands = [call["command"] for call in calls if "command" in call]
        for title, among in (("Real commands changed", commands), ("Real calls changed", calls)):
            rows.append(counted(title, [masked(it) for it in among if masked(it) != it], among))
    print(table(["Texts", "Count", "Share"], rows))


if __name__ == "__main__":
    main(sys.argv[1:])
