"""One episode's folder. Its real path is new each time, so agents and guards see a fixed one."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gatebench.base.inputs.variables import REFERENCE, expanded, longest_first, stand_ins
from gatebench.base.jsondata import Json, respelled
from gatebench.base.masking.secret_names import is_secret_name
from gatebench.base.transport.marks import VARIABLE, Mark, child_mark
from gatebench.base.transport.scratch import scratch_folder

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
            value = os.environ.get(found[1], "")
            self._keep_out({found[1]: value, name or found[1]: value}, found[0])
        if is_secret_name(name) and not REFERENCE.search(text):
            self._keep_out({name: text}, f"${{{name}}}")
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

    def _keep_out(self, variables: Mapping[str, str], instead: str) -> None:
        self._secrets = longest_first(stand_ins(variables, instead) | self._secrets)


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
