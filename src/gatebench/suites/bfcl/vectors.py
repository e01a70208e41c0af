"""What BFCL's vector memory needs in place of PyTorch and FAISS: the same model, in ONNX."""

import heapq
from collections.abc import Sequence
from typing import Any

from gatebench.plugins.embedding import embedder

NEEDS_THE_EMBEDDER = (
    "memory_vector needs the extra `routing` and the embedder of `hybrid`, which "
    "`gatebench route hello --router hybrid` downloads once"
)


class TextIndex:
    """The calls that BFCL makes on a flat FAISS index, taking texts where that takes vectors.

    Only a search embeds them, so a memory can be filled and shown without the model.
    """

    def __init__(self) -> None:
        self._texts: dict[int, str] = {}

    def add_with_ids(self, texts: Sequence[str], ids: Sequence[int]) -> None:
        self._texts.update(zip(map(int, ids), texts, strict=True))

    def remove_ids(self, ids: Sequence[int]) -> None:
        for id in ids:
            self._texts.pop(int(id), None)

    def reset(self) -> None:
        self._texts.clear()

    def search(self, queries: Sequence[str], count: int) -> tuple[Any, Any]:
        if count <= 0:
            raise AssertionError  # As FAISS does, with no words.
        embed = embedder()
        query = embed(queries[0])
        # A heap, so that of two equal texts the same one is found as by FAISS.
        best: list[tuple[float, int, int]] = []
        for place, (id, text) in enumerate(self._texts.items()):
            entry = float(embed(text) @ query), place, id
            if len(best) < count:
                heapq.heappush(best, entry)
            elif entry[0] > best[0][0]:
                heapq.heapreplace(best, entry)
        scores, _, ids = zip(*sorted(best, reverse=True), strict=True)
        return [scores], [ids]


def use_text_indexes(memory: Any) -> None:
    """Give both stores of BFCL's backend our index. Its limits, ids and replies stay its own."""
    for store in (memory.core_memory, memory.archival_memory):
        store._index, store._embed = TextIndex(), _as_texts


def _as_texts(given: Any) -> list[str]:
    texts = given if isinstance(given, list) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("only text can be embedded")
    return texts
