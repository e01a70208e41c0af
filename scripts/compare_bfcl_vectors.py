"""Compares our play of BFCL's vector memory with BFCL's own. Exits 1 if any reply differs.

    python scripts/compare_bfcl_vectors.py OTHER_PYTHON

OTHER_PYTHON needs sentence-transformers, faiss-cpu and overrides. BFCL's backend runs there
unchanged, and downloads its model. Both sides get each question of the benchmark as a search
among its scenario's passages, and then a seeded series of edits and searches.
"""

import json
import random
import subprocess
import sys
from collections import Counter

from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.model.tools import Call
from gatebench.sources.data.finding import find_package
from gatebench.suites.bfcl.agentic import NOTES, filled_memory
from gatebench.suites.bfcl.categories import VECTOR
from gatebench.suites.bfcl.suite import BfclSuite
from gatebench.suites.bfcl.upstream import BfclUpstream

TOLERANCE, EDITS = 1e-5, 400
UPSTREAM = """import json, sys
from unittest.mock import Mock
sys.path.insert(0, sys.argv[1])
sys.modules["bfcl_eval.utils"] = Mock()  # It would make folders for snapshots.
from bfcl_eval.eval_checker.multi_turn_eval.func_source_code.memory_vector import MemoryAPI_vector
memory, replies = MemoryAPI_vector(), []
for tool, args in json.load(sys.stdin):
    try:
        replies.append(json.dumps(getattr(memory, tool)(**args)))
    except Exception as error:
        replies.append(f"Error during execution: {error}")
print(json.dumps(replies))
"""


def questions(cases):
    notes = None
    for case in cases:
        if notes != case.truth[NOTES]:
            notes = case.truth[NOTES]
            yield from [["archival_memory_clear", {}], *notes]
        yield ["archival_memory_retrieve", {"query": case.brief.request}]


def edits(cases):
    """Few texts, so that twins tie. Some are empty, not English, or longer than the model reads."""
    draw = random.Random(0)
    passages = [args["text"] for _, args in cases[0].truth[NOTES]]
    texts = [*passages[:6], "", "Café in 東京 🙂", " ".join(passages)[:1900], "x" * 2001]
    for _ in range(EDITS):
        text, id = draw.choice(texts), draw.randrange(20)
        actions = {
            "add": {"text": text},
            "update": {"vec_id": id, "new_text": text},
            "remove": {"vec_id": id},
            "retrieve": {"query": draw.choice(cases).brief.request, "top_k": draw.randrange(9)},
            "retrieve_all": {},
            "clear": {},
        }
        [action] = draw.choices([*actions], [30, 12, 12, 40, 4, 2])
        yield [f"{draw.choice(['core', 'archival'])}_memory_{action}", actions[action]]


def without_scores(reply):
    if '"similarity_score"' not in reply:
        return reply, []
    found = json.loads(reply)["result"]
    return found, [each.pop("similarity_score") for each in found]


def main(python):
    cases = BfclSuite(SuiteRequest({"categories": VECTOR})).cases()
    calls = [*questions(cases), ["archival_memory_clear", {}], *edits(cases)]
    command = [python, "-B", "-c", UPSTREAM, find_package("bfcl", None).parent]
    done = subprocess.run(
        command, input=json.dumps(calls), stdout=subprocess.PIPE, text=True, check=True
    )
    memory, counts, gap = filled_memory(BfclUpstream(None), VECTOR, []), Counter(), 0.0
    for call, reply in zip(calls, json.loads(done.stdout.splitlines()[-1]), strict=True):
        (ours, scores), (theirs, due) = map(without_scores, (memory.execute(Call(*call)), reply))
        counts["searches" if call[0].endswith("retrieve") else "other calls"] += 1
        if ours != theirs:
            counts["differ"] += 1
            print(f"{call}\n  ours:   {ours}\n  BFCL's: {theirs}"[:1000])
        else:
            gap = max([gap, *(abs(a - b) for a, b in zip(scores, due, strict=True))])
    print(f"{len(cases)} questions; {dict(counts)}; largest gap between scores {gap:.1e}")
    return 1 if counts["differ"] or gap > TOLERANCE else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
