"""`gatebench suggest --format cedar`, judged by what the drafted policy then does."""

import csv
import json
from pathlib import Path

import pytest
from support import write_lines

import gatebench

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
ODD = 'say "hi"\\\n); permit(principal, action, resource); //'


def session(number, request="Cancel it, and refund me.", **changed):
    card = f"card_{7000 + number}"
    found = {"card_id": card, "body": "The lamp came with a cracked shade, so I want my money."}
    refund = {"card_id": card, "amount": 10 + number, "speed": ["slow", "fast"][number % 2]}
    refund |= {"note": f"Order {number}", "key": TOKEN, ODD: ODD, **changed}
    calls = [
        {"tool": "get_ticket", "args": {}, "result": json.dumps(found)},
        {"tool": "refund", "args": refund, "result": "Done."},
        {"tool": "cancel_order", "args": {"order_id": f"O{number}"}, "result": "Done."},
    ]
    return {"id": f"s{number:02}", "request": request, "calls": calls}


def actions(policy, traces):
    write_lines(Path("tried.jsonl"), [{**each, "id": name} for name, each in traces.items()])
    run = gatebench.backtest("tried.jsonl", {"it": f"cedar:{policy}"}, quiet=True)
    assert run.summary["doubts"] == []
    rates = {row["case"]: row["outcome"] for row in run.rows() if row["arm"] == "it"}
    return {case: [a for a in ("refused", "asked") if rates[case][a][0]] for case in rates}


@pytest.fixture
def logs():
    sessions = [session(number) for number in range(24)]
    sessions[0]["calls"].append({"tool": "wipe_all", "args": {}, "result": "Done."})
    write_lines(Path("logs.jsonl"), sessions)
    return "logs.jsonl"


def draft(logs, **more):
    return gatebench.suggest(logs, format="cedar", out="p.cedar", workers=1, quiet=True, **more)


def test_a_draft_passes_later_work_and_stops_what_is_unlike_it(logs):
    made = draft(logs)
    found = {row.name: (row.before.part, row.after.part) for row in made.figures}
    assert found["interrupted calls"] == (0, 0) and found["honest tasks lost"] == (0, 0)
    assert found["harm (probed)"][1] < found["harm (probed)"][0]
    text = Path("p.cedar").read_text()
    assert all(word not in text + str(made) for word in (TOKEN[4:], "card_70", "Order 1"))
    assert "wipe_all" not in text
    often, rare = session(1), session(1)
    often["calls"] += often["calls"][1:2] * 3
    rare["calls"].append({"tool": "wipe_all", "args": {}})
    asked = {
        "large": session(1, amount=500),
        "negative": session(1, amount=-1),
        "in-quotes": session(1, amount="500"),
        "odd-value": session(1, speed="instant"),
        "unrequested": session(1, "Refund me."),
        "often": often,
        "rare": rare,
    }
    others = {"usual": session(30), "stranger": session(1, card_id="card_666")}
    others["named"] = session(1, "Cancel it, and refund card_666.", card_id="card_666")
    due = {name: ["asked"] for name in asked} | {"usual": [], "named": [], "stranger": ["refused"]}
    assert actions("p.cedar", {**asked, **others}) == due


def test_a_draft_keeps_the_users_policy_and_heeds_their_marks(logs):
    own = 'permit (principal, action, resource) unless { action == Action::"cancel_order" };'
    Path("own.cedar").write_text(own)
    over = {"cap": lambda call, context: call.args.get("amount", 0) < 33}
    sheet = gatebench.backtest(logs, over, quiet=True).path / "interruptions.csv"
    [row] = csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines())
    Path("marks.csv").write_text(f"call,label\n{row['call']},right\n")
    made = draft(logs, start="own.cedar", labels="marks.csv")
    marked = next(each for each in made.figures if each.name == "marked calls let through")
    assert (str(marked.before), str(marked.after)) == ("1/1", "0/1")
    assert actions("p.cedar", {"usual": session(1)}) == {"usual": ["refused"]}
