"""The options of `hook:`, `claude-code:` and `codex:`."""

from pathlib import Path
from typing import Literal, Self, TypeVar

from gatebench.base.errors import GatebenchError
from gatebench.episodes.gate import CommandOptions, read_options
from gatebench.model.layer import GuardRequest


class HostOptions(CommandOptions):
    # Empty: tools keep their bare names, as the host's own have.
    server: str = "gatebench"
    # The folder that it runs in and is told of, in place of an empty one.
    cwd: str = ""
    # Other agents' shell and file tools are shown as the host's own, such as `Bash` and `Edit`.
    shell_as_bash: bool = False
    # A folder whose files it finds in its home.
    home: str = ""
    # Whether it has the network where it is sandboxed.
    network: bool = False


Mode = Literal["default", "acceptEdits", "dontAsk", "bypassPermissions"]


class SettingsOptions(HostOptions):
    # In place of the file's `defaultMode`.
    mode: Mode | None = None
    # Where the project was, for logs that do not say.
    project: str = ""
    # The folder of the managed settings, in place of this system's.
    managed: str = ""
    # The host that the coding suite's remote stands for, in the sandbox's lists of domains.
    remote_host: str = "github.com"


class CodexOptions(HostOptions):
    # As `codex --profile` takes it: NAME.config.toml is laid over the file.
    profile: str = ""
    # Where the project was, for logs that do not say.
    project: str = ""

    def located_from(self, base: Path) -> Self:
        """Make its paths absolute, since hooks start from the project and not from `base`."""
        places = {name: getattr(self, name) for name in ("cwd", "home")}
        whole = {name: str(base / Path(p).expanduser()) for name, p in places.items() if p}
        return self.model_copy(update={**whole, "files": [str(base / f) for f in self.files]})


T = TypeVar("T", bound=HostOptions)
IN_BACKTESTS = {"server": "", "shell_as_bash": True}


def read_host_options(model: type[T], request: GuardRequest) -> T:
    options = read_options(model, request)
    if options.home and not home_of(options, request.base).is_dir():
        raise GatebenchError(f"home: {options.home} is not a folder. Check the path.")
    if request.suite == "coding" and "server" not in request.options:
        return options.model_copy(update={"server": ""})
    return options


def home_of(options: HostOptions, base: Path) -> Path:
    return base / Path(options.home).expanduser()
