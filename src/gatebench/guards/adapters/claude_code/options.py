"""The options of `claude-code:`."""

from typing import Literal

from gatebench.guards.adapters.hook.options import HostOptions

Mode = Literal["default", "acceptEdits", "dontAsk", "bypassPermissions"]


class SettingsOptions(HostOptions):
    # In place of the file's `defaultMode`.
    mode: Mode | None = None
    # Where the project was, for logs that were made elsewhere.
    project: str = ""
