"""A sentence embedder in ONNX, from a folder or by its name on the Hugging Face hub."""

import hashlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from numpy.typing import NDArray
from tokenizers import Tokenizer

from gatebench.base.errors import GatebenchError, UnavailableError, describe
from gatebench.base.inputs.files import MIB, read_json

# ONNX Runtime reports to its maker as it starts, before its own switch can be reached.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Vectors = NDArray[np.float32]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_LONGEST_TEXT, _MOST_TOKENS, _BATCH_TOKENS = 4000, 256, 2048


class Embedder:
    def __init__(self, folder: Path) -> None:
        weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
        if weights is None or not (folder / _TOKENIZER).is_file():
            raise GatebenchError(
                f"{folder}: is not a model. It needs {_TOKENIZER} and {_WEIGHTS[0]}."
            )
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Workers are processes, and a second thread would only make latency depend on them.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise GatebenchError(
                f"{folder}: the model does not load ({describe(error)}). Get it again."
            ) from None
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        self._inputs = [each.name for each in self._session.get_inputs()]
        pooling = folder / _POOLING
        settings = read_json(pooling, MIB, "Get the model again.") if pooling.is_file() else {}
        self._first_token = isinstance(settings, dict) and settings.get("pooling_mode_cls_token")
        self._known: dict[str, Vectors] = {}
        with weights.open("rb") as file:
            self.digest = "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each text. A batch has one length, so none needs padding."""
        tokens = [self._tokenizer.encode(text[:_LONGEST_TEXT]).ids for text in texts]
        by_length: dict[int, list[int]] = defaultdict(list)
        for index, ids in enumerate(tokens):
            by_length[len(ids)].append(index)
        vectors: dict[int, Vectors] = {}
        for length, members in by_length.items():
            size = max(_BATCH_TOKENS // max(length, 1), 1)
            for batch in (members[n : n + size] for n in range(0, len(members), size)):
                vectors.update(zip(batch, self._run([tokens[n] for n in batch]), strict=True))
        return np.stack([vectors[index] for index in range(len(texts))])

    def embed_and_keep(self, texts: Sequence[str]) -> Vectors:
        """Embed and cache a library's texts, most of which the next library has too."""
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known.update(zip(new, self.embed(new), strict=True))
        return np.stack([self._known[text] for text in texts])

    def _run(self, tokens: list[list[int]]) -> Vectors:
        ids = np.array(tokens, dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed = {name: given.get(name, np.zeros_like(ids)) for name in self._inputs}
        states = self._session.run(None, feed)[0]
        if states.ndim == 3:
            states = states[:, 0] if self._first_token else states.mean(axis=1)
        return np.asarray(states / np.linalg.norm(states, axis=1, keepdims=True), np.float32)


def load_embedder(name: str, base: Path) -> Embedder:
    """Load a model from a folder or by its name, and download it if it is not here yet."""
    folder = base / Path(name).expanduser()
    if not folder.is_dir():
        if not _HUB_NAME.fullmatch(name):
            raise GatebenchError(f"{folder}: is not a folder. Give one, or a hub's OWNER/MODEL.")
        folder = downloaded(name) or _download(name)
    return _shared(folder.resolve())


@lru_cache(maxsize=2)
def _shared(folder: Path) -> Embedder:
    return Embedder(folder)


def downloaded(name: str) -> Path | None:
    tokenizer, *weights = (try_to_load_from_cache(name, f) for f in (_TOKENIZER, *_WEIGHTS))
    whole = isinstance(tokenizer, str) and any(isinstance(file, str) for file in weights)
    return Path(str(tokenizer)).parent if whole else None


def _download(name: str) -> Path:
    print(f"downloading the model {name} from the Hugging Face hub", file=sys.stderr)
    try:
        hf_hub_download(name, _TOKENIZER)
        try:
            hf_hub_download(name, _WEIGHTS[0])
        except Exception:
            hf_hub_download(name, _WEIGHTS[1])
    except Exception as error:
        raise UnavailableError(
            f"the model {name} could not be downloaded ({describe(error)}). It needs {_TOKENIZER} "
            f"and {_WEIGHTS[0]}. With no network, write hybrid:FOLDER."
        ) from None
    with suppress(Exception):  # Most models have no such file, and take the mean of their tokens.
        hf_hub_download(name, _POOLING)
    return Path(hf_hub_download(name, _TOKENIZER, local_files_only=True)).parent
