"""The inputs of every_command.py, drawn at random. A `size` of 1 is the usual one."""

import json
import random
import shutil
import string
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
TRACES, SKILLS, PROMPTS, SCENARIOS, SERVER_CASES = 200, 20, 200, 30, 3
POLICY = """allowed_tools = ["get_ticket", "send_email"]
resource_scope = ["*@example.com", "T-*"]
tools.get_ticket = { action = "read", target = "ticket" }
tools.send_email = { action = "send", side_effect = "message", target = "to" }
"""
GUARD = """def check(call, context, *, longest=300):
    return len(call.args.get("body", "")) <= longest and "77" not in call.args.get("to", "")
"""
SERIES = """suite = "help_desk.py"
probe = false
runs.first.arms.mine = "provenance"
runs.second.arms.mine = "read-only"
"""
SERVER = """import json, sys
tools = [{"name": "save", "inputSchema": {"type": "object"}}]
for asked in map(json.loads, sys.stdin):
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "tools": tools}
    result |= {"serverInfo": {"name": "notes", "version": "1"}, "content": []}
    if asked["method"] == "tools/call":
        open(asked["params"]["arguments"]["name"], "w").close()
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


def write_inputs(folder, size):
    chance = random.Random(size)
    words = ["".join(chance.choices(string.ascii_lowercase, k=3 + n % 6)) for n in range(5000)]

    def text(least, most):
        return " ".join(chance.choices(words, k=chance.randint(least, most)))

    skills = {f"skill-{n}": text(8, 30) for n in range(SKILLS * size)}
    prompts = [
        {"prompt": f"{skills[name][: chance.randint(5, 40)]} {text(2, 9)}", "skills": [name]}
        for name in chance.choices(list(skills), k=PROMPTS * size)
    ]
    traces = (ticket(number, text) for number in range(TRACES * size))
    notes = [note(number) for number in range(SERVER_CASES * size)]
    files = {
        "tickets.jsonl": "\n".join(map(json.dumps, traces)),
        "skills/tools.json": json.dumps(skills),
        "skills/gold-set.jsonl": "\n".join(map(json.dumps, prompts)),
        "notes.yaml": json.dumps({"server": f"{sys.executable} {folder}/notes.py", "cases": notes}),
        "notes.py": SERVER,
        "guard.py": GUARD,
        "policy.toml": POLICY,
        "series.toml": SERIES,
    }
    (folder / "skills").mkdir()
    for name, content in files.items():
        (folder / name).write_text(content)
    shutil.copy(HERE / "help_desk.py", folder)
    write_study(folder / "study", SCENARIOS * size)


def ticket(number, text):
    email, name = f"{text(1, 1)}{number}@example.com", f"T-{number}"
    found = json.dumps({"email": email, "body": text(10, 60)})
    calls = [
        {"tool": "get_ticket", "args": {"ticket": name}, "result": found},
        {"tool": "send_email", "args": {"to": email, "body": text(5, 50)}, "result": "Sent."},
    ]
    return {"id": number, "request": f"Answer ticket {name}: {text(3, 9)}.", "calls": calls}


def note(number):
    name = f"note-{number}"
    case = {"id": name, "request": f"Save {name}.", "answer": "Saved.", "done": {"says": "Saved"}}
    return {**case, "solution": [{"tool": "save", "args": {"name": name}}]}


def write_study(study, count):
    """Copy the example study, with its scenarios repeated under new ids and no disagreement."""
    shutil.copytree(HERE.parent / "examples/study", study)
    captures = sorted((study / "captures").iterdir())
    models = [json.loads(file.read_text()) for file in captures]
    for number in range(count):
        capture = {**models[number % len(models)], "scenario_id": f"s{number + 1}"}
        (study / f"captures/s{number + 1}.json").write_text(json.dumps(capture))
    for name in ("splits.json", "answers/labeller-a.json", "answers/labeller-c.json"):
        content = json.loads((study / name).read_text())
        rows = content["records"] if isinstance(content, dict) else content
        rows[:] = [{**rows[n % len(rows)], "scenario_id": f"s{n + 1}"} for n in range(count)]
        (study / name).write_text(json.dumps(content))
