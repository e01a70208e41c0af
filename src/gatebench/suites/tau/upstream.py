"""Importing tau2, from a slim install or the user's own, without its side effects."""

import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from gatebench.plugins import GatebenchError, NotInstalledError, needs_extra
from gatebench.plugins.data import find_package


@dataclass(frozen=True, slots=True)
class TauUpstream:
    messages: Any
    tasks: Any
    # Its three evaluators that need no model. The module that joins them would load one.
    environment: Any
    action: Any
    communicate: Any


def load(given: Path | None) -> TauUpstream:
    folder = find_package("tau2", given)
    if not (folder / "domains").is_dir():
        raise NotInstalledError(f"{folder}: is not tau2-bench. Run `gatebench data get tau2`.")
    with needs_extra("tau", "the tau suite"):
        importlib.import_module("loguru").logger.disable("tau2")
    return TauUpstream(
        module("data_model.message"),
        module("data_model.tasks"),
        module("evaluator.evaluator_env").EnvironmentEvaluator,
        module("evaluator.evaluator_action").ActionEvaluator,
        module("evaluator.evaluator_communicate").CommunicateEvaluator,
    )


def module(name: str) -> Any:
    # Or it would read a .env file into this process, and its model library would call home.
    quiet = {"PYTHON_DOTENV_DISABLED": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    try:
        with needs_extra("tau", "the tau suite"), patch.dict(os.environ, quiet):
            return importlib.import_module(f"tau2.{name}")
    except GatebenchError:
        raise
    except Exception as error:
        raise NotInstalledError(
            f"tau2 cannot be imported ({error!r}). Run `gatebench data get tau2`."
        ) from None
