"""BFCL's data, backends and checkers, from a slim install or the user's own."""

import copy
import importlib
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from gatebench.data.finding import find_package
from gatebench.inputs.files import MIB, read_json_lines
from gatebench.model.errors import GatebenchError, describe
from gatebench.model.jsondata import Json

_CURE = "Run `gatebench data get bfcl`."
_MODELS = "bfcl_eval.constants.model_config"
MODEL = "gatebench"


class BfclUpstream:
    def __init__(self, given: Path | None) -> None:
        self._data = find_package("bfcl", given) / "data"
        # The real module imports every vendor's SDK, and the checker wants one flag from it.
        stand_in: Any = ModuleType(_MODELS)
        stand_in.MODEL_CONFIG_MAPPING = defaultdict(lambda: SimpleNamespace(underscore_to_dot=True))
        models = sys.modules.setdefault(_MODELS, stand_in)
        try:
            self.ast = _module("eval_checker.ast_eval.ast_checker")
        finally:
            if models is stand_in:
                del sys.modules[_MODELS]
        self.ast.MODEL_CONFIG_MAPPING[MODEL] = SimpleNamespace(underscore_to_dot=True)
        self.turns = _module("eval_checker.multi_turn_eval.multi_turn_checker")
        self._backends = _module("constants.executable_backend_config")

    def entries(self, category: str) -> list[Json]:
        return _lines(self._data / f"BFCL_v4_{category}.json")

    def answers(self, category: str) -> list[Json]:
        """In the order of the entries, which is how upstream pairs them."""
        found = _lines(self._data / "possible_answer" / f"BFCL_v4_{category}.json")
        return [each["ground_truth"] for each in found]

    def documents(self, backend: str) -> Sequence[Json]:
        name = self._backends.MULTI_TURN_FUNC_DOC_FILE_MAPPING[backend]
        return _documents(self._data / "multi_turn_func_doc" / name)

    def backend_class(self, name: str) -> Any:
        return getattr(importlib.import_module(self._backends.CLASS_FILE_PATH_MAPPING[name]), name)

    def backend(self, name: str, config: Json, long_context: bool) -> Any:
        """A new one each time. Upstream's runner keeps them in a global, by model and case."""
        instance = self.backend_class(name)()
        if name not in self._backends.STATELESS_CLASSES:
            instance._load_scenario(copy.deepcopy(config), long_context=long_context)
        return instance


def _module(name: str) -> Any:
    try:
        return importlib.import_module(f"bfcl_eval.{name}")
    except Exception as error:
        raise GatebenchError(f"BFCL cannot be imported ({describe(error)}). {_CURE}") from None


def _lines(path: Path) -> list[Json]:
    if not path.exists():
        raise GatebenchError(f"{path}: is missing. {_CURE}")
    return [value for _, value in read_json_lines(path, 64 * MIB, _CURE)]


_documents = cache(_lines)
