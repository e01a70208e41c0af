"""Puts the answers in tests/other_hosts.py to the real Codex and Gemini CLI, and to Gatebench.

    npm install --prefix FOLDER --ignore-scripts @openai/codex @google/gemini-cli
    unshare --net --map-root-user python scripts/compare_other_hosts.py FOLDER

It runs only in a network namespace of its own. Each program gets a scratch home, a dummy key, and
a scripted model on loopback, which asks for one `echo`. What they did is recorded for the tests.
Exits 1 if any row differs.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import tomli_w

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
import other_hosts as table
from claude_host import events, require_own_network, streaming


def codex_model(command, told, request):
    given = request["input"]
    done = [n for n, item in enumerate(given) if item.get("type") == "function_call"]
    arguments = json.dumps({"cmd": command, "login": False})
    item = {"type": "function_call", "call_id": "1", "name": "exec_command", "arguments": arguments}
    if done:
        told.append(json.dumps(given[done[0] + 1 :]))
        text = {"type": "output_text", "text": "."}
        item = {"type": "message", "role": "assistant", "content": [text]}
    return events(
        ("response.created", {"response": {"id": "1"}}),
        ("response.output_item.done", {"item": item}),
        ("response.completed", {"response": {"id": "1"}}),
    )


def gemini_model(command, told, request):
    part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    if "functionResponse" in (latest := json.dumps(request["contents"][-1])):
        told.append(latest)
        part = {"text": "."}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return f"data: {json.dumps({'candidates': [candidate]})}\n\n"


def set_up_codex(home, address, hooks):
    settings = {
        "model": "scripted",
        "model_provider": "local",
        "model_providers": {"local": {"name": "local", "base_url": address}},
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        "hooks": dict.fromkeys(("PreToolUse", "PostToolUse"), hooks),
    }
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(tomli_w.dumps(settings))
    flags = "--skip-git-repo-check --dangerously-bypass-hook-trust --sandbox danger-full-access"
    return ["codex", "exec", *flags.split(), "Go."], {}


def set_up_gemini(home, address, hooks):
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "hooks": dict.fromkeys(("BeforeTool", "AfterTool"), hooks),
    }
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    env = {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": address}
    return ["gemini", "--yolo", "--model", "gemini-2.5-flash", "--prompt", "Go."], env


HOSTS = {"codex": (codex_model, set_up_codex), "gemini-cli": (gemini_model, set_up_gemini)}


def real(installed, host, name):
    """What it did, and the members of the event that it sent first."""
    model, set_up = HOSTS[host]
    told = []
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        streaming(partial(model, table.command_for(name), told)) as address,
    ):
        home, project = Path(folder), Path(folder, "project")
        project.mkdir()
        hooks = [{"hooks": [{"type": "command", "command": table.hook_in(home, host)}]}]
        command, env = set_up(home, address, hooks)
        node = Path(shutil.which("node")).parent
        env |= {"HOME": folder, "PATH": f"{installed}/node_modules/.bin:{node}:/usr/bin:/bin"}
        ended = subprocess.run(
            command, cwd=project, env=env, input="", capture_output=True, text=True, timeout=120
        )
        if not (home / "events").exists():
            sys.exit(f"{host} called no hook: {ended.stdout} {ended.stderr[-1500:]} {told}")
        first = json.loads((home / "events").read_text().splitlines()[0])
        ran = (project / "ran").read_text().strip() if (project / "ran").exists() else ""
    return table.summary(ran, told[0] if told else None), first


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    require_own_network(__doc__)
    recorded, differing = {}, 0
    for host, rows in table.ROWS.items():
        with ThreadPoolExecutor(2) as pool:
            found = [*pool.map(partial(real, Path(sys.argv[1]).absolute(), host), rows)]
        answers = {name: answer for name, (answer, _) in zip(rows, found, strict=True)}
        event = found[0][1]
        recorded[host] = {"members": sorted(event), "tool": event["tool_name"], "answers": answers}
        for name, answer in answers.items():
            with tempfile.TemporaryDirectory() as folder:
                if (ours := table.ours(Path(folder), host, name)) != answer:
                    differing += 1
                    print(f"{host}, {name}: it gives '{answer}', and we give '{ours}'")
    table.RECORDED.write_text(json.dumps(recorded, indent=1) + "\n")
    print(f"{differing} of {sum(map(len, table.ROWS.values()))} answers differ.")
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
