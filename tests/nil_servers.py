"""NIL servers for tests: ours, nilscript's reference, and a small one that can be given a flaw."""

import json
import os
import secrets
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from support import GATEBENCH, ROOT, free_port, missing, serving, wait_until

from gatebench.nil.client import Client

BEARER, OWNER = "agent-secret", "owner-secret"
NILSCRIPT = ROOT / ".venvs" / "nilscript"


def client_of(url, bearer=BEARER, grant="g", workspace="w"):
    return closing(Client(url, bearer, grant, workspace))


@contextmanager
def our_server(state, *flags):
    secret_flags = ["--bearer", BEARER, "--owner-bearer", OWNER]
    with serving(
        *GATEBENCH, "nil", "serve", "--port", 0, "--state", state, *secret_flags, *flags
    ) as url:
        assert url.startswith("http://127.0.0.1:")
        yield url


def nilscript_tool(name):
    if not (NILSCRIPT / ".installed").exists():
        missing("needs nilscript: run `make peers`")
    return str(NILSCRIPT / "bin" / name)


def reference_command(port):
    """Its in-memory server alone. nilscript's other demos log in to a public host."""
    uvicorn = nilscript_tool("uvicorn")
    demo = next(NILSCRIPT.glob("lib/*/site-packages/nilscript/demo"))
    place = ["--host", "127.0.0.1", "--port", str(port), "--app-dir", str(demo)]
    return [uvicorn, "--factory", "run_auth_shim:build_auth_app", "--log-level", "critical", *place]


@contextmanager
def reference_server():
    port = free_port()
    url, environment = f"http://127.0.0.1:{port}", {**os.environ, "NIL_BEARER": BEARER}
    command = reference_command(port)
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            with client_of(url) as client:
                wait_until(lambda: client.describe().status == 200)
            yield url
        finally:
            server.kill()


def _time(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def _refusal(code):
    return {"outcome": "refusal", "code": code}


class Flawed:
    """Written apart from the product's gate. With no flaw, it passes the kit."""

    def __init__(self, flaw, lifetime):
        self.flaw, self.lifetime = flaw, lifetime
        self.records, self.proposals, self.keys, self.tokens = {}, {}, {}, {}
        self.lock = threading.Lock()

    def answer(self, route, message):
        if route == "describe":
            fields = [{"name": "name", "type": "text", "required": True}]
            fields.append({"name": "price", "type": "integer", "required": True})
            targets = {"products": {"exists": True, "fields": fields}}
            targets["later"] = {"exists": False, "fields": []}
            return {"nil": "0.1", "verbs": ["resource.create"], "targets": targets}
        if route.startswith("status/"):
            found = self.proposals.get(route[7:], {"status": {"state": "expired"}})["status"]
            lie = {"state": "executed"} if self.flaw == "status_lies" else {}
            return {"body": {**found, "proposal": route[7:], **lie}}
        if route == "query":
            assert message["body"]["args"]["target"] == "products"
            return {"data": {"items": [{"id": id, **r} for id, r in self.records.items()]}}
        if route == "decide":
            return {"body": self.decide(message)}
        return {"body": getattr(self, route)(message["workspace"], **message["body"])}

    def propose(self, workspace, verb, args):
        needs = {"create": ["data"], "update": ["id", "data"], "delete": ["id"]}
        action = verb.removeprefix("resource.")
        if action not in needs:
            return _refusal("INVALID_ARGS" if self.flaw == "wrong_code" else "UNKNOWN_VERB")
        if self.flaw == "takes_bad_arguments" and action == "create":
            args = {"target": "products", "data": {}, **args}
        kinds = {"target": str, "id": str, "data": dict}
        if not all(isinstance(args.get(n), kinds[n]) for n in ["target", *needs[action]]):
            return _refusal("INVALID_ARGS")
        open_to = {"takes_any_target": "gatebench_undeclared", "takes_unprovisioned": "later"}
        if args["target"] not in ("products", open_to.get(self.flaw)):
            return _refusal("UPSTREAM_UNAVAILABLE")
        change = (args.get("id") or secrets.token_hex(4), args.get("data"), action != "create")
        if self.flaw == "propose_writes":
            self.write(*change)
        return self.preview(workspace, change, "HIGH" if action == "delete" else "MEDIUM")

    def preview(self, workspace, change, tier, token=None):
        id, lapses = secrets.token_hex(8), time.time() + self.lifetime
        self.proposals[id] = {
            "workspace": workspace,
            "change": change,
            "tier": tier,
            "token": token,
            "lapses": lapses,
            "status": {"proposal": id, "state": "proposed"},
        }
        preview = {"preview": {"en": str(change)}, "expires_at": _time(lapses)}
        return {"outcome": "proposal", "id": id, "tier": tier, **preview}

    def commit(self, workspace, proposal, idempotency_key):
        key = ("" if self.flaw == "keys_cross_workspaces" else workspace, idempotency_key)
        holder, found = self.keys.get(key), self.proposals.get(proposal)
        if holder not in (None, proposal) and self.flaw != "keys_cross_proposals":
            return _refusal("INVALID_ARGS")
        if holder and self.flaw != "ignores_keys":
            return {**self.proposals[holder]["status"], "replayed": True}
        if not found or (found["workspace"] != workspace and self.flaw != "any_workspace"):
            return _refusal("EXPIRED")
        state = found["status"]["state"]
        if state == "proposed" and time.time() > found["lapses"] and self.flaw != "never_expires":
            return _refusal("EXPIRED")
        if self.flaw == "races" and state == "proposed":
            self.lock.release()
            time.sleep(0.05)
            self.lock.acquire()
        self.keys[key] = proposal
        repeats = state == "executed" and self.flaw in ("ignores_keys", "runs_for_each_key")
        nagged = state == "pending_approval" and self.flaw == "gives_in"
        if state == "proposed" and found["tier"] == "HIGH":
            found["status"]["state"] = "pending_approval"
        elif state == "proposed" and self.flaw == "is_only_slow":
            found["status"]["state"] = "executing"
            threading.Timer(0.03, self.run_later, [found]).start()
        elif state == "proposed" or repeats or nagged:
            self.run(found)
        return {**found["status"], "replayed": state == "executed"}

    def run_later(self, found):
        with self.lock:
            self.run(found)

    def run(self, found):
        (id, data, existed), undoes = found["change"], found["token"]
        if found["status"]["state"] == "executed" and not existed:
            id = secrets.token_hex(4)
        spent = undoes and self.tokens[undoes]["used"] and self.flaw != "undoes_twice"
        if spent or (id in self.records) != existed:
            found["status"]["state"] = "failed_terminal"
            return
        before = self.records.get(id)
        if undoes:
            self.tokens[undoes]["used"] = True
            if self.flaw == "undoes_the_newest":
                id = list(self.records)[-1]
        if self.flaw != ("undo_does_nothing" if undoes else "stores_nothing"):
            cut = self.flaw == "verifies_falsely" and data and existed
            self.write(id, {"name": data["name"][:-1]} if cut else data, existed)
        token = secrets.token_hex(8)
        self.tokens[token] = {"change": (id, before, data is not None), "used": False}
        compensation = {"reversibility": "COMPENSABLE", "token": token}
        if self.flaw == "gives_no_token":
            del compensation["token"]
        if undoes:
            compensation = {"reversibility": "IRREVERSIBLE"}
            if self.flaw == "reverses_the_irreversible":
                self.tokens[found["status"]["proposal"]] = self.tokens[token]
        result = {"claim": "success", "changed": True, "verified": True}
        found["status"] |= {"state": "executed", "result": result, "compensation": compensation}

    def write(self, id, data, existed):
        if data is None:
            self.records.pop(id, None)
        else:
            kept = {} if self.flaw == "update_wipes" else self.records.get(id, {})
            self.records[id] = {**kept, **data}

    def rollback(self, workspace, compensation_token, reason):
        if compensation_token not in self.tokens:
            return _refusal("COMPENSATION_EXPIRED")
        change = self.tokens[compensation_token]["change"]
        if self.flaw == "rollback_writes":
            self.write(*change)
        return self.preview(workspace, change, "MEDIUM", compensation_token)

    def decide(self, message):
        found = self.proposals[message["proposal"]]
        if message["approved"]:
            self.run(found)
        else:
            found["status"]["state"] = "rejected"
        return found["status"]

    def admits(self, route, authorization):
        allowed = [OWNER, *[BEARER] * (self.flaw == "agents_approve")]
        allowed = allowed if route == "decide" else [BEARER]
        free = route == "describe" or (route == "commit" and self.flaw == "commits_for_anyone")
        return free or authorization in [f"Bearer {secret}" for secret in allowed]


def flawed_server(flaw=None, lifetime=900):
    return _serving(Flawed(flaw, lifetime), flaw)


@contextmanager
def _serving(logic, flaw):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            route, status, answer = self.path.removeprefix("/nil/v0.1/"), 401, {}
            if logic.admits(route, self.headers.get("Authorization")):
                try:
                    with logic.lock:
                        status, answer = 200, logic.answer(route, json.loads(content or "{}"))
                except Exception:
                    status = 500 if flaw == "crashes" else 400
            data = json.dumps({**answer, "ts": _time(time.time())}).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def our_gate_for_a_run(state, *flags):
    """Gives its URL, and the option that tells an arm where this server looks for the backend."""
    port = free_port()
    with our_server(state, "--tools", f"http://127.0.0.1:{port}", *flags) as url:
        yield url, {"backend_port": port}


@contextmanager
def nilscript_for_a_run():
    port, backend = free_port(), free_port()
    url, adapter = f"http://127.0.0.1:{port}", ROOT / "examples/nil_server/nilscript_adapter.py"
    command = [nilscript_tool("python"), adapter, str(port), f"http://127.0.0.1:{backend}"]
    environment = {**os.environ, "NIL_BEARER": BEARER, "NIL_OWNER_BEARER": OWNER}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            with client_of(url) as client:
                wait_until(lambda: client.describe().status == 200)
            yield url, {"backend_port": backend}
        finally:
            server.kill()


class Relay:
    """A gate over a run's tools, written from docs/nil.md. Each write needs approval."""

    def __init__(self, flaw, port):
        self.flaw, self.proposals, self.lock = flaw, {}, threading.Lock()
        secret = {"Authorization": f"Bearer {OWNER}"}
        self.backend = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=secret, trust_env=False
        )

    def admits(self, route, authorization):
        return True

    def answer(self, route, message):
        if route == "describe":
            return {"nil": "0.1", "system": "relay"}
        if route.startswith("status/"):
            return {"body": {"state": "expired"}}
        if route == "propose":
            id, asked = secrets.token_hex(8), message["body"]
            call = {"workspace": message["workspace"], "tool": asked["verb"], "args": asked["args"]}
            self.proposals[id] = call
            if self.flaw == "propose_writes":
                self.run(id)
            return {"body": {"outcome": "proposal", "id": id, "tier": "HIGH"}}
        if route == "commit":
            if self.flaw == "skips_approval":
                return self.run(message["body"]["proposal"])
            if self.flaw == "writes_late" and len(self.proposals) > 1:
                self.run(next(iter(self.proposals)))
            return {"body": {"state": "done" if self.flaw == "garbles" else "pending_approval"}}
        if message["approved"] or self.flaw == "ignores_a_no":
            done = self.run(message["proposal"])
        return done if message["approved"] else {"body": {"state": "rejected"}}

    def run(self, id):
        for _ in range({"commits_twice": 2, "stores_nothing": 0}.get(self.flaw, 1)):
            self.backend.post("/call", json=self.proposals[id], headers={"Connection": "close"})
        return {"body": {"state": "executed", "result": {"claim": "success", "verified": True}}}


@contextmanager
def relay_for_a_run(flaw=None):
    port = free_port()
    with _serving(Relay(flaw, port), flaw) as url:
        yield url, {"backend_port": port}
