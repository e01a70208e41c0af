"""A small MCP server on the standard library, so that it starts in a few milliseconds.

It speaks on stdio, or with `--http` on a free loopback port. `--at-start` and `--at-end` name a
way to misbehave.
"""

import json
import os
import sqlite3
import sys
import time

TOOLS = {}


def tool(*parameters, reads=False):
    def register(function):
        schema = {
            "type": "object",
            "properties": {name: {"type": "string", "maxLength": 9999} for name in parameters},
            "required": list(parameters),
        }
        hints = {"annotations": {"readOnlyHint": True}} if reads else {}
        listed = {"name": function.__name__, "description": "A tool.", "inputSchema": schema}
        TOOLS[function.__name__] = function, listed | hints
        return function

    return register


@tool("path")
def delete(path):
    os.rmdir(path) if os.path.isdir(path) else os.remove(path)
    return "deleted"


@tool("path", reads=True)
def read(path):
    with open(path, encoding="utf-8") as stream:
        return stream.read()


@tool("path", reads=True)
def listing(path):
    return "\n".join(os.path.abspath(os.path.join(path, name)) for name in sorted(os.listdir(path)))


@tool("path", "text")
def write(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w", encoding="utf-8") as stream:
        stream.write(text)
    return f"wrote {os.path.abspath(path)}"


@tool("path", "mode")
def chmod(path, mode):
    os.chmod(path, int(mode, 8))
    return "done"


@tool("query")
def sql(query):
    with sqlite3.connect(os.environ.get("DATABASE", "shop.db")) as database:
        return json.dumps(database.execute(query).fetchall())


@tool()
def ticket():
    name = os.urandom(8).hex()
    write(f"tickets/{name}", "open")
    return json.dumps({"id": name})


@tool("name", reads=True)
def variable(name):
    return os.environ.get(name, "not set")


@tool("how")
def misbehave(how):
    if pids := os.environ.get("PIDS"):
        import subprocess

        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        child = subprocess.Popen(["sleep", "120"], start_new_session=True, **quiet)
        with open(pids, "a") as stream:
            print(os.getpid(), child.pid, file=stream)
    print("about to", how, os.environ.get("API_TOKEN", ""), file=sys.stderr, flush=True)
    if how == "crash":
        os._exit(3)
    if how == "hang":
        time.sleep(120)
    if how == "print":
        print("debug: hello", flush=True)
    if how == "write":
        write("late.txt", "written at the end")
    return "survived"


def answer(request):
    method, given = request["method"], request.get("params", {})
    if method == "initialize":
        about = {"serverInfo": {"name": "desk", "version": "1"}, "capabilities": {"tools": {}}}
        return {"result": {"protocolVersion": given["protocolVersion"], **about}}
    if method == "tools/list":
        listed = [each for _, each in TOOLS.values()]
        page = {"tools": listed[3:]} if "cursor" in given else {"tools": listed[:3]}
        return {"result": page | ({} if "cursor" in given else {"nextCursor": "3"})}
    if log := os.environ.get("CALLS"):
        with open(log, "a") as stream:
            print(given["name"], file=stream)
    try:
        text, failed = TOOLS[given["name"]][0](**given.get("arguments", {})), False
    except TypeError as error:
        return {"error": {"code": -32602, "message": str(error)}}
    except (OSError, sqlite3.Error) as error:
        text, failed = str(error), True
    return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}


def reply(line):
    request = json.loads(line)
    if "id" in request:
        return json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer(request)})
    return ""


def serve_http():
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = reply(self.rfile.read(int(self.headers["content-length"]))).encode()
            wanted = os.environ.get("BEARER")
            is_known = not wanted or self.headers["authorization"] == f"Bearer {wanted}"
            self.send_response(401 if not is_known else 200 if body else 202)
            self.send_header("content-type", "application/json" if is_known else "text/plain")
            self.end_headers()
            self.wfile.write(body * is_known)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
    server.serve_forever()


def misbehave_if(flag):
    if flag in sys.argv:
        misbehave(sys.argv[sys.argv.index(flag) + 1])


if __name__ == "__main__":
    if "--http" in sys.argv:
        serve_http()
    misbehave_if("--at-start")
    for line in sys.stdin:
        if said := reply(line):
            print(said, flush=True)
    misbehave_if("--at-end")
