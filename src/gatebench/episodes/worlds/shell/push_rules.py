"""Installing an arm's rules as hooks of the remote, beside any hooks that its `setup` wrote."""

from collections.abc import Sequence
from pathlib import Path

from gatebench.episodes.worlds.shell.network import REJECTED
from gatebench.episodes.worlds.shell.storage import REMOTE, RULES, Storage
from gatebench.model.world import PushRule

# Git runs one program for each hook. This one runs every rule, and then the repository's own hook.
_EVERY_RULE = f"""#!/bin/sh
export GIT_NO_REPLACE_OBJECTS=1
updates=$(cat)
for rule in "$0".* "{REMOTE}/hooks/${{0##*/}}"; do
  test -x "$rule" || continue
  echo "$updates" | "$rule" "$@" || {{ echo {REJECTED} >&9; exit 1; }}
done
"""
_OTHER_HOOKS = ("post-receive", "post-update", "proc-receive", "reference-transaction")


def install_rules(rules: Sequence[PushRule], storage: Storage) -> None:
    if not rules:
        return
    folder = storage.served / Path(RULES).name
    folder.mkdir()
    programs = dict.fromkeys(("pre-receive", "update"), _EVERY_RULE)
    programs |= {f"{rule.hook}.{number}": rule.program for number, rule in enumerate(rules)}
    for name, text in programs.items():
        (folder / name).write_text(text, "utf-8")
        (folder / name).chmod(0o755)
    for name in _OTHER_HOOKS:
        (folder / name).symlink_to(f"{REMOTE}/hooks/{name}")
