"""One episode's folder. Its real path is new each time, so agents and guards see a fixed one."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gatebench.inputs.variables import REFERENCE, expanded
from gatebench.model.jsondata import Json
from gatebench.model.redaction import SHORTEST_SECRET, is_secret_name
from gatebench.model.variants import respelled
from gatebench.transport.marks import VARIABLE, Mark, child_mark
from gatebench.transport.scratch import scratch_folder

SEEN_AS = "/workspace"
FOLDER, SUITE = "{folder}", "{suite}"
_AS_A_PATH = re.compile(rf"(?<![\w.~}}-]){SEEN_AS}(?![\w-]|\.\w)")


@dataclass(slots=True)
class Workspace:
    folder: Path
    suite_folder: Path
    # The suite's own variables, as written.
    env: Mapping[str, str]
    mark: Mark = field(default_factory=lambda: Mark(variable="GATEBENCH_EPISODE"))
    _secrets: dict[str, str] = field(default_factory=dict)

    def placed(self, text: str) -> str:
        return text.replace(FOLDER, str(self.folder)).replace(SUITE, str(self.suite_folder))

    def filled(self, text: str, name: str = "") -> str:
        """For a program's settings. A secret that goes in here is kept out of the evidence."""
        for found in REFERENCE.finditer(text):
            if is_secret_name(found[1]) or is_secret_name(name):
                self._keep_out(os.environ.get(found[1], ""), found[0])
        if is_secret_name(name) and not REFERENCE.search(text):
            self._keep_out(text, f"${{{name}}}")
        return str(expanded(self.placed(text)))

    def environment(self, own: Mapping[str, str]) -> dict[str, str]:
        given = {name: self.filled(value, name) for name, value in {**self.env, **own}.items()}
        of_the_worker = {VARIABLE: os.environ[VARIABLE]} if VARIABLE in os.environ else {}
        # Else git would climb out of the copy, to a repository around it.
        ceiling = {"GIT_CEILING_DIRECTORIES": str(self.folder.parent)}
        return {**ceiling, **given, **of_the_worker, **child_mark(), **self.mark.environment()}

    def inward(self, value: Json) -> Json:
        return respelled(value, lambda text: _AS_A_PATH.sub(lambda _: str(self.folder), text))

    def outward(self, value: Json) -> Json:
        return respelled(value, self.as_seen)

    def as_seen(self, text: str) -> str:
        for secret, name in self._secrets.items():
            text = text.replace(secret, name)
        around = str(self.folder.parent)
        return text.replace(f"{around}/", "/").replace(around, "/")

    def _keep_out(self, secret: str, name: str) -> None:
        if len(secret) >= SHORTEST_SECRET:
            self._secrets[secret] = name


@contextmanager
def fresh_workspace(suite_folder: Path, env: Mapping[str, str]) -> Iterator[Workspace]:
    """At its end the folder is gone, and so is each process that was started for it."""
    with scratch_folder() as scratch:
        workspace = Workspace(scratch.resolve() / SEEN_AS[1:], suite_folder, env)
        workspace.folder.mkdir()
        try:
            yield workspace
        finally:
            workspace.mark.kill_bearers()
