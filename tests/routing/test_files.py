import json
import re
from pathlib import Path

import pytest
import yaml
from routing_sets import TOOLS, case, gold
from support import cli

from gatebench import GatebenchError
from gatebench.suites.routing.gold import read_gold
from gatebench.suites.routing.libraries import read_library

SAID = "Audit: contrast and alt text."


@pytest.mark.parametrize(
    "page",
    [
        f"---\nname: audit\ndescription: {SAID}\n---\nBody",
        f'\ufeff\n---\r\nName: "audit"\r\nDescription: "{SAID}"\r\n---\r\n',
        "---\nname: audit\ndescription: >-\n  Audit: contrast\n  and alt text.\nlicense: MIT\n---",
        "---\ndescription: |\n  Audit: contrast\n\n  and alt text.\nmetadata:\n  name: x\n---\n",
        "---\n# a comment\ndescription: Audit: contrast\n  and alt text.\nname: audit\n---\n---\n",
        "---\ndescription:\n  Audit: contrast\nand alt text.\ntools: [Read, Bash(git:*)]\n---",
        "---\ndescription: 'Audit: contrast\n  and alt text.'\nhint: [a] [b]\n...\n",
        "# Audit\n\nAudit: contrast\nand alt text.\n\nMore.",
    ],
)
def test_skill_pages_as_people_write_them(page):
    Path("skills/audit").mkdir(parents=True)
    Path("skills/audit/SKILL.md").write_bytes(page.encode())
    [skill] = read_library(Path("skills")).skills
    assert (skill.name, skill.description) == ("audit", SAID)


def test_a_description_keeps_what_yaml_would_take_for_syntax(write):
    said = '"Quoted" start, C# and #tags, [x]: yes'
    write("s/SKILL.md", f"---\ndescription: {said}\ntags:\n  - a\n  - no\n---\n")
    [skill] = read_library(Path("s")).skills
    assert (skill.description, skill.phrases("keywords")) == (said, ["a", "no"])


LISTED = [{"name": name, "description": text} for name, text in TOOLS.items()]


@pytest.mark.parametrize(
    "content",
    [
        TOOLS,
        LISTED,
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [t | {"inputSchema": {}} for t in LISTED]}},
        [{"type": "function", "function": tool} for tool in LISTED],
        {"tools": [{"type": "function", **tool} for tool in LISTED]},
    ],
)
def test_tool_lists(write, content):
    library = read_library(write("list.json", json.dumps(content)))
    assert {skill.name: skill.description for skill in library.skills} == TOOLS


def test_the_originals_pages_say_what_its_manifests_say(skill_router_data):
    library = read_library(skill_router_data)
    assert (len(library.skills), library.size) == (16, 22_407)
    for skill in library.skills:
        [page] = read_library(skill_router_data / "skills" / skill.name / "SKILL.md").skills
        assert (page.name, page.description) == (skill.name, skill.description)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("manifest.json", '{"name": "b",}', "not valid JSON"),
        ("manifest.json", '{"name": "b"}', "has no description"),
        ("manifest.json", '{"name": "b", "description": "x", "keywords": [1]}', "keywords.0"),
        ("SKILL.md", "---\nname: b\n", "never ends"),
        ("SKILL.md", "---\nname: b\nname: c\n---", "twice"),
    ],
)
def test_a_broken_skill_is_left_out_and_reported_with_its_file(write, name, text, said):
    write(f"skills/b/{name}", text)
    with pytest.raises(GatebenchError, match=rf"^skills/b/{name}: .*{said}"):
        read_library(Path("skills"))
    write("skills/a/manifest.json", '{"name": "a", "description": "x"}')
    library = read_library(Path("skills"))
    [doubt] = library.warnings
    assert ([*library.by_name], doubt.code) == (["a"], "unread_input")
    assert re.match(rf"Left out skills/b/{name}: .*{said}", doubt.text)


def page(name, description):
    return f"---\nname: {name}\ndescription: {description}\n---\n"


def test_skills_under_another_skill_are_read_and_its_material_is_not(write):
    write("lib/SKILL.md", page("pack", "An overview."))
    write("lib/tides/SKILL.md", page("tides", "High and low tide times."))
    write("lib/tides/assets/manifest.json", '{"name": "web app", "description": "x"}')
    write("lib/tides/more/maps/SKILL.md", page("maps", "Maps."))
    write("lib/odd/SKILL.md", "---\nname: odd\n")
    assert [*read_library(Path("lib")).by_name] == ["maps", "pack", "tides"]
    routed = cli("route", "when is high tide", "--skills", "lib", "--router", "lexical")
    assert routed.stdout.startswith("route tides") and "Left out lib/odd" in routed.stderr


def test_links_and_copies_are_one_skill_and_namesakes_are_told_apart(write):
    write("lib/sea/tides/SKILL.md", page("tides", "Tides."))
    write("lib/copy/SKILL.md", page("tides", "Tides."))
    Path("lib/tides").symlink_to("sea/tides")
    Path("lib/sea/loop").symlink_to("..")
    write("lib/git/skills/setup/SKILL.md", page("setup", "Set up git."))
    write("lib/mail/skills/setup/SKILL.md", page("setup", "Set up mail."))
    library = read_library(Path("lib"))
    assert ([*library.by_name], len(library.warnings)) == (["git:setup", "mail:setup", "tides"], 2)


@pytest.mark.parametrize(
    "head",
    [
        "name: audit # short\ndescription: Checks pages. # long",
        "{name: audit, description: Checks pages.}",
        "name: &n audit\ntitle: &d Checks pages.\ndescription: *d",
        "base: &b {description: Checks pages.}\n<<: *b\nname: audit",
        "name: !!str audit\ndescription: !!str Checks pages.",
        "? name\n: audit\n? description\n: Checks pages.",
        'name: audit\ndescription: "Checks\\x20pa\\\n  ges."',
        'name: audit\ndescription: "Checks pages.\nname: other"',
        "name: ~\ndescription: >2-\n    Checks\n   pages.",
        "name: audit\ndescription: Checks pages.\n2fa: true\nmy key: x\nx.y: z",
        "  name: audit\n  description:\n    Checks\n    pages.",
    ],
)
def test_a_valid_head_is_read_as_yaml_reads_it(write, head):
    Path("audit").mkdir()
    Path("audit/SKILL.md").write_text(f"---\n{head}\n---\nThe body.")
    [skill] = read_library(Path("audit")).skills
    due = " ".join(yaml.safe_load(head)["description"].split())
    assert (skill.name, skill.description) == ("audit", due)


def test_only_true_copies_are_one_skill(write):
    tools = {"a": "x", "a-1": "x", "a (2)": "x", "a-3": "y", "b": "x", "c-1": "", "c-2": ""}
    library = read_library(write("list.json", json.dumps(tools)))
    assert [skill.name for skill in library.distinct] == ["a", "a-3", "b", "c-1", "c-2"]


CASES = [
    case("Tide, then train?", "tides", "trains", ordered=True),
    case("Hello", expected="no_route"),
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gold.jsonl", "\n\n".join(map(json.dumps, CASES))),
        ("gold.json", json.dumps(CASES)),
        ("gold.csv", 'prompt,skills,ordered\n"Tide, then train?",tides;trains,true\nHello,,\n'),
        (
            "gold.csv",
            "\ufeffOur set\r\n\r\nQuery;Tool;Ordered\r\n"
            'Tide, then train?;"Tides, TRAINS";YES\r\n;;\r\nHello;\r\n',
        ),
        (
            "gold.tsv",
            "expected\tprompt\tskill\tordered\n"
            "Route\tTide, then train?\ttides|trains\t1\nNo route\tHello\t\t\n",
        ),
    ],
)
def test_each_form_of_a_gold_set_is_the_same_set(name, text):
    gold(*CASES)
    library = read_library(Path("set"))
    Path(name).write_bytes(text.encode())
    assert read_gold(Path(name), library) == read_gold(Path("set"), library)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("prompt,skills\na,tides\n\nb,tide\n", "line 4: unknown skill 'tide'. Did you mean tides"),
        ("prompt,skils\na,tides\n", "line 2: has neither"),
        ("prompt,skills\na, b,tides\n", "line 2: has more cells"),
        ('prompt,skills\n"a,tides\nb,tides\n', "line 2: not valid CSV"),
        ("prompt,skills,expected\na,,route\n", "line 2: it expects route, and names no skill"),
        ("id,prompt,skills\n1,a,tides\n1,b,tides\n", "line 3: the id '1' is taken"),
    ],
)
def test_a_bad_gold_case_is_reported_with_its_file_and_line(write, text, said):
    gold()
    with pytest.raises(GatebenchError, match=rf"gold\.csv, {said}"):
        read_gold(write("gold.csv", text), read_library(Path("set")))
