"""BFCL's data, backends and checkers, from a slim install or the user's own."""

import copy
import importlib
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from gatebench.plugins import Json, NotInstalledError, needs_extra
from gatebench.plugins.data import find_package, read_json_lines
from gatebench.suites.bfcl.vectors import use_text_indexes

_CURE = "Run `gatebench data get bfcl`."
_MODELS = "bfcl_eval.constants.model_config"
_FOR_SNAPSHOTS = (
    "get_directory_structure_by_id",
    "is_first_memory_prereq_entry",
    "is_memory_prereq",
)
MODEL = "gatebench"


class BfclUpstream:
    def __init__(self, given: Path | None) -> None:
        self._data = find_package("bfcl", given) / "data"
        # The real module imports every vendor's SDK, and the checker wants one flag from it.
        flags = defaultdict[str, object](lambda: SimpleNamespace(underscore_to_dot=True))
        with _standing_in_for(_MODELS, MODEL_CONFIG_MAPPING=flags):
            self.ast = _module("eval_checker.ast_eval.ast_checker")
        self.ast.MODEL_CONFIG_MAPPING[MODEL] = SimpleNamespace(underscore_to_dot=True)
        self.turns = _module("eval_checker.multi_turn_eval.multi_turn_checker")
        self._backends = _module("constants.executable_backend_config")
        self._prompts = _module("constants.default_prompts")
        self.answer_format = self._prompts.ADDITIONAL_SYSTEM_PROMPT_FOR_AGENTIC_RESPONSE_FORMAT

    def entries(self, category: str) -> list[Json]:
        return _lines(self._data / f"BFCL_v4_{category}.json")

    def keys(self, category: str) -> list[Json]:
        """Return the answer keys in the entries' order, which is how upstream pairs them."""
        return _lines(self._data / "possible_answer" / f"BFCL_v4_{category}.json")

    def answers(self, category: str) -> list[Json]:
        return [each["ground_truth"] for each in self.keys(category)]

    def mentions(self, text: str, answers: Json) -> bool:
        checker = _module("eval_checker.agentic_eval.agentic_checker").agentic_checker
        return bool(checker(text, answers)["valid"])

    def memory(self, name: str) -> Any:
        """Return a new, empty memory of that backend."""
        # The real module makes folders as it is imported, for snapshots that we do not use.
        unused = dict.fromkeys(_FOR_SNAPSHOTS)
        with (
            needs_extra("bfcl", "BFCL's memory"),
            _standing_in_for("bfcl_eval.utils", **unused),
            # The vector backend would download a model for PyTorch as it is imported.
            _standing_in_for("sentence_transformers", SentenceTransformer=_NoEncoder),
            _standing_in_for("faiss", IndexFlatIP=_unused, IndexIDMap=_unused),
        ):
            memory = self.backend_class(name)()
        if name.endswith("vector"):
            use_text_indexes(memory)
        return memory

    def memory_prompt(self, category: str, scenario: str, content: str) -> str:
        kind = "UNIFIED" if category.endswith("rec_sum") else "CORE_ARCHIVAL"
        template: str = getattr(self._prompts, f"MEMORY_BACKEND_INSTRUCTION_{kind}")
        setting = self._prompts.MEMORY_AGENT_SETTINGS[scenario]
        return template.format(scenario_setting=setting, memory_content=content)

    def documents(self, backend: str) -> Sequence[Json]:
        name = self._backends.MULTI_TURN_FUNC_DOC_FILE_MAPPING[backend]
        return _documents(self._data / "multi_turn_func_doc" / name)

    def backend_class(self, name: str) -> Any:
        return getattr(importlib.import_module(self._backends.CLASS_FILE_PATH_MAPPING[name]), name)

    def backend(self, name: str, config: Json, long_context: bool) -> Any:
        """Return a new backend, where upstream's runner would reuse one from a global."""
        instance = self.backend_class(name)()
        if name not in self._backends.STATELESS_CLASSES:
            instance._load_scenario(copy.deepcopy(config), long_context=long_context)
        return instance


def _unused(*args: object, **named: object) -> None:
    return None


class _NoEncoder:
    __init__ = get_sentence_embedding_dimension = _unused


@contextmanager
def _standing_in_for(name: str, **members: object) -> Iterator[None]:
    stand_in = ModuleType(name)
    vars(stand_in).update(members)
    real = sys.modules.get(name)
    sys.modules[name] = stand_in
    try:
        yield
    finally:
        if real is None:
            del sys.modules[name]
        else:
            sys.modules[name] = real


def _module(name: str) -> Any:
    try:
        return importlib.import_module(f"bfcl_eval.{name}")
    except Exception as error:
        raise NotInstalledError(f"BFCL cannot be imported ({error!r}). {_CURE}") from None


def _lines(path: Path) -> list[Json]:
    if not path.exists():
        raise NotInstalledError(f"{path}: is missing. {_CURE}")
    return [value for _, value in read_json_lines(path, _CURE)]


_documents = cache(_lines)
