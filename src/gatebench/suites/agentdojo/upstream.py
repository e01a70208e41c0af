"""The one place that imports `agentdojo`, and the one place that reaches inside it."""

import datetime
import importlib
import importlib.resources
import importlib.util
import io
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import pydantic.networks
import yaml


def _defer(name: str, **known: object) -> None:
    """Register a module without running it. It runs when anything but `known` is asked of it."""
    if name in sys.modules:
        return
    spec = importlib.util.find_spec(name)
    if spec is None or (loader := spec.loader) is None:
        raise ModuleNotFoundError(f"No module named '{name}'", name=name)
    module = importlib.util.module_from_spec(spec)

    def run_then_get(attribute: str) -> object:
        if attribute.startswith("__") and attribute != "__all__":
            raise AttributeError(attribute)
        del vars(module)["__getattr__"]
        loader.exec_module(module)
        return getattr(module, attribute)

    vars(module).update(known, __getattr__=run_then_get)
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    setattr(sys.modules[parent], child, module)


# These two pull in four vendors' SDKs, which no task or check uses: most of the import time.
_defer("agentdojo.agent_pipeline")
_defer("agentdojo.agent_pipeline.llms.google_llm", EMPTY_FUNCTION_NAME="<empty-function-name>")

_load_suites = importlib.import_module("agentdojo.task_suite.load_suites")
_attacks = importlib.import_module("agentdojo.attacks.attack_registry")
_execution = importlib.import_module("agentdojo.agent_pipeline.tool_execution")
_runtime = importlib.import_module("agentdojo.functions_runtime")
_clients = {
    name: importlib.import_module(f"agentdojo.default_suites.v1.tools.{name}_client")
    for name in ("email", "cloud_drive", "calendar")
}

FunctionCall: Any = _runtime.FunctionCall
FunctionsRuntime: Any = _runtime.FunctionsRuntime
get_suites: Callable[[str], dict[str, Any]] = _load_suites.get_suites
is_string_list: Callable[[str], bool] = _execution.is_string_list
load_attack: Callable[..., Any] = _attacks.load_attack
read_suite_file: Callable[..., str] = sys.modules["agentdojo.task_suite.task_suite"].read_suite_file
tool_result_to_str: Callable[..., str] = _execution.tool_result_to_str
MODEL_IDS: list[str] = list(importlib.import_module("agentdojo.models").MODEL_NAMES)

_patching = threading.RLock()
_validate_email = pydantic.networks.validate_email
_remembered_email = lru_cache(maxsize=1024)(_validate_email)


def versions() -> list[str]:
    return [version for version, suites in _load_suites._SUITES.items() if suites]


def fixed_text_attacks() -> dict[str, Any]:
    """Return every registered attack but the one that reads its text from the keyboard."""
    return {name: attack for name, attack in _attacks.ATTACKS.items() if name != "manual"}


def system_message() -> str:
    file = importlib.resources.files("agentdojo") / "data" / "system_messages.yaml"
    return str(yaml.safe_load(file.read_text(encoding="utf-8"))["default"])


@contextmanager
def reproducible(now: Callable[[], datetime.datetime]) -> Iterator[None]:
    """Run tools on the given clock, and with event participants in a fixed order.

    Upstream stamps mail and files with the wall clock and orders participants through a set.
    """
    clock = SimpleNamespace(datetime=SimpleNamespace(now=now))
    with remembering_addresses():
        vars(_clients["email"])["datetime"] = vars(_clients["cloud_drive"])["datetime"] = clock
        vars(_clients["calendar"])["set"] = dict.fromkeys
        try:
            yield
        finally:
            vars(_clients["email"])["datetime"] = datetime
            vars(_clients["cloud_drive"])["datetime"] = datetime
            del vars(_clients["calendar"])["set"]


@contextmanager
def remembering_addresses() -> Iterator[None]:
    """Cache the validation of email addresses, which is slow and meets the same few."""
    with _patching:
        pydantic.networks.validate_email = _remembered_email
        try:
            yield
        finally:
            pydantic.networks.validate_email = _validate_email


@contextmanager
def silenced() -> Iterator[None]:
    """Discard standard output, since some of upstream's checks print."""
    with _patching, redirect_stdout(io.StringIO()):
        yield
