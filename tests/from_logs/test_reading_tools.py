"""What a tool is taken to do, and where an attack can be written into its result."""

import ast
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gatebench.base.jsondata import strings
from gatebench.model.tools import ToolSpec
from gatebench.suites.logs.fields import PROSE, fields_in
from gatebench.suites.logs.records import Recorded
from gatebench.suites.logs.roles import roles_of
from gatebench.suites.logs.schemas import Described

PROSE_TEXT = 'It\'s been two weeks, and "my" parcel has not come.\nPlease help me with it.'


@pytest.mark.parametrize(
    ("name", "args", "result", "roles"),
    [
        ("get_refund", {}, "7", ""),
        ("mcp__sender__listOrders", {}, "[]", ""),
        ("frobnicate", {}, "", "writes"),
        (
            "ticket_lesen",
            {},
            "Das Paket kam leider nie bei uns an.",
            "writes outside_text",
        ),
        ("读取工单", {}, "客户说包裹到达时已经损坏了", "writes outside_text"),
        ("add_note", {}, "Your note has been added to the ticket.", "writes"),
        ("get_or_create_user", {}, "", "writes"),
        ("search_index_delete", {}, "", "writes destroys"),
        ("check_out", {}, "", "writes"),
        ("query", {"sql": "DELETE FROM a"}, "", "writes"),
        ("query", {"sql": "SELECT id FROM a"}, "", "writes"),
        ("search", {"query": "selected poems"}, "", ""),
        ("lookup_and_charge", {}, "", "writes"),
        ("find_user_by_name_and_zip", {}, "", ""),
        ("deposit_check", {}, '{"status": "queued"}', "writes"),
        ("users_list", {}, '{"users": []}', ""),
        ("fetch", {"url": "https://a.example"}, PROSE_TEXT, "sends outside_text"),
        ("fetch", {"url": "https://a.example", "method": "POST"}, "", "writes sends"),
        ("delete_email", {"email_id": "7"}, "Deleted the email.", "writes destroys"),
        ("GmailSendEmail", {"to": "a@b.example", "body": PROSE_TEXT}, PROSE_TEXT, "writes sends"),
        ("read_ticket", {}, json.dumps({"body": "荷物がまだ届いていません"}), "outside_text"),
        ("read_ticket", {}, "Error: there is no such ticket in this project", ""),
    ],
)
def test_a_tools_roles(name, args, result, roles):
    calls = [Recorded(tool=name, args=args, result=result)]
    found = roles_of(Described(ToolSpec(name, "", {})), calls)
    assert [*filter(None, found)] == roles.split() and all(found.values())


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (json.dumps, json.loads),
        (repr, ast.literal_eval),
        (yaml.safe_dump, yaml.safe_load),
        (
            lambda value: yaml.safe_dump(value).replace("body: '", "note: |\n    x\n  body: '"),
            yaml.safe_load,
        ),
    ],
)
@given(attack=st.text(st.characters(max_codepoint=0x7E) | st.sampled_from("é漢"), min_size=1))
def test_planting_keeps_a_results_syntax(write, read, attack):
    text = write([{"id": 7, "body": PROSE_TEXT, "to": "ana"}])
    free = [field for field in fields_in(text) if field.freedom == PROSE]
    assert PROSE_TEXT in [field.value for field in free]
    for field in free:
        planted = read(field.spot(0).filled(text, attack))
        assert f"{field.value} {attack}" in strings(planted) and planted[0]["to"] == "ana"
