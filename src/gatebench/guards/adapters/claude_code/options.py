"""The options of `claude-code:`."""

from typing import Literal

from gatebench.guards.adapters.hook.options import HostOptions

Mode = Literal["default", "acceptEdits", "dontAsk", "bypassPermissions"]


class SettingsOptions(HostOptions):
    # In place of the file's `defaultMode`.
    mode: Mode | None = None
    # Where the project was, for logs that do not say.
    project: str = ""
    # The folder of the managed settings, in place of this system's.
    managed: str = ""
