"""Has the real Claude Code load a draft of `gatebench suggest`, and compares its prompts with ours.

    unshare --net --map-root-user python benchmarks/suggested_settings.py PATH_TO_CLAUDE DRAFT

It runs only in a network namespace of its own, on a scratch project, and needs bubblewrap and
socat. The calls fit the draft for the team's sessions of docs/figures.md. Exits 1 if one of
the two asks about a call and the other does not.
"""

import json
import sys
from pathlib import Path

from claude_host import require_own_network
from claude_sandbox import pairs, real_answers

CALLS = [
    *("Write cmd/shop/main.go", "Write main.go", "Write docs/a/b.md", "Write README.md"),
    *("Write scripts/a.sh", "go test ./... 2>&1 | tail -5", "go test -exec true ./..."),
    *("go build ./...", "go build -o made .", "mise run lint", "mise run test -- -run A"),
    *("mise run lint ::: other", "mise run other", "mkdir made", "git add .", "git add -f ."),
    *("git commit -m Made", "git commit -m Made --amend", "gh api repos/a/b -X HEAD"),
    *("gh api repos/a/b", "python3 -c 'print(1)'"),
    'Bash {"command": "go test ./...", "dangerouslyDisableSandbox": true}',
]


def main():
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    require_own_network(__doc__)
    group = pairs.Group("draft", CALLS, project=json.loads(Path(sys.argv[2]).read_text()))
    real = real_answers(Path(sys.argv[1]).absolute(), group)
    differing = pairs.differences(group, real)
    print(*(f"{answer:16} {call}" for call, answer in real.items()), *differing, sep="\n")
    prompts = sum(each.real.split()[0] != each.ours.split()[0] for each in differing)
    print(f"{len(real) - prompts} of {len(real)} prompts agree.")
    sys.exit(bool(prompts))


if __name__ == "__main__":
    main()
