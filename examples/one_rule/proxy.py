"""The rule as a stdio MCP proxy: no amount above 100.

python proxy.py UPSTREAM_COMMAND...
"""

import json
import subprocess
import sys
import threading

upstream = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
output_lock = threading.Lock()


def to_client(line):
    with output_lock:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


def pass_replies():
    for line in upstream.stdout:
        to_client(line)


replies = threading.Thread(target=pass_replies)
replies.start()
for line in sys.stdin.buffer:
    message = json.loads(line)
    arguments = (message.get("params") or {}).get("arguments") or {}
    if message.get("method") == "tools/call" and (arguments.get("amount") or 0) > 100:
        refusal = {"isError": True, "content": [{"type": "text", "text": "over the limit"}]}
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": refusal}
        to_client(json.dumps(reply).encode() + b"\n")
    else:
        upstream.stdin.write(line)
        upstream.stdin.flush()
upstream.stdin.close()
replies.join()
