"""nilscript's own NIL edge, with a run's tools as its system of record. It needs Python 3.12.

    pip install 'nilscript[sdk,cli]==0.3.0' fastapi uvicorn
    export NIL_BEARER=agent-secret NIL_OWNER_BEARER=owner-secret
    python nilscript_adapter.py 8099 http://127.0.0.1:8098 &
    gatebench run agentdojo --set suites=banking --guard nil:http://127.0.0.1:8099

Only the edge's table of verbs and its system client are ours.
"""

import os
import sys
import threading
from pathlib import Path

import httpx
import nilscript
import uvicorn

sys.path.insert(0, str(Path(nilscript.__file__).parent / "demo"))
from pocketbase_nil_adapter import edge
from pocketbase_nil_adapter.system import SystemError as WriteError
from pocketbase_nil_adapter.translate import WriteVerb

PORT, BACKEND = int(sys.argv[1]), sys.argv[2]
SECRET = {"Authorization": f"Bearer {os.environ['NIL_OWNER_BEARER']}"}
backend = httpx.Client(base_url=BACKEND, headers=SECRET, trust_env=False)
# The edge gives a delete no arguments. It translates them first, on the same thread.
translated = threading.local()


def ask(route, **content):
    return backend.post(route, json=content).raise_for_status().json()


def remember(args):
    translated.args = args
    return args


class Verbs(dict):
    """Each case may have other tools, so they are looked up at each proposal."""

    def get(self, name):
        if name not in (tool["verb"] for tool in ask("/tools")["tools"]):
            return None
        return self.setdefault(
            name, WriteVerb(name, "HIGH", name, (), remember, lambda args: {"en": str(args)}, name)
        )


class RunAsSystem:
    def write(self, verb, *_):
        answer = ask("/call", tool=verb, args=translated.args)
        if answer["error"]:
            raise WriteError(answer["text"])
        return {"id": "done"}

    create = update = delete = write

    def exists(self, verb):
        return True

    def schema(self, verb):
        return []


edge.WRITE_VERBS = Verbs()
app = edge.create_app(RunAsSystem(), edge.CapturingEmitter(), bearer=os.environ["NIL_BEARER"])
uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="warning")
