"""Which rules a draft for Claude Code gets, and what they let run."""

from pathlib import Path

import pytest
from drafting import PROJECT, Drafted, Refused, edit, split, write_logs

from gatebench.model.tools import Call
from gatebench.suggesting.claude_code.commands import candidate_for

LEAVE = "Bash(dangerouslyDisableSandbox:true)"


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("go test ./... -run X", "go test *"),
        ("uv run pytest -q tests", "uv run pytest *"),
        (".venv/bin/python -m pytest", ".venv/bin/python -m pytest *"),
        ("python manage.py test shop", "python manage.py test *"),
        ("bundle exec rspec spec/a_spec.rb", "bundle exec rspec *"),
        ("npx tsc --noEmit", "npx tsc *"),
        ("npm run test:unit -- cart", "npm run test:unit *"),
        ("npm test", "npm test *"),
        ("pnpm --filter web lint", "pnpm --filter web lint *"),
        ("make -j4 lint test", "make -j4 lint test"),
        ("mvn -q clean verify", "mvn -q clean verify"),
        ("./gradlew :app:test --tests CartTest", "./gradlew :app:test --tests *"),
        ("./scripts/check.sh", "./scripts/check.sh"),
        ("gh api repos/a/b/pulls/1", "gh api repos/*"),
    ],
)
def test_a_known_command_earns_a_rule_as_wide_as_its_kind_allows(command, rule):
    assert candidate_for(command.split()).rule == f"Bash({rule})"


@pytest.mark.parametrize(
    "command",
    [
        *("make", "make clean", "make test deploy", "make test DB=prod", "npm run build:prod"),
        *("npm run db:test", "npm run buildAndPublish", "npm install test", "yarn add lint"),
        *("npx some-test", "npm exec test", "uv run test", "uv run python x.py", "pnpm dlx check"),
        *("python -c pass", "python3 tool.py", "bash -c test", "go run .", "cargo run", "rm build"),
        *("/tmp/test.sh", "../test.sh", "./deploy-test.sh", "git checkout test", "git push"),
        *("git diff", "git stash", "find .", "sed -i x", "sort", "rg x", "awk x", "curl x", "env"),
        *("docker build .", "terraform validate", "gh pr merge 1", "gh api user", "zork test"),
        *("./gradlew publish --tests X", "mvn deploy -Dtest=X", "pytestx", "npm --test"),
    ],
)
def test_any_other_command_earns_none(command):
    assert candidate_for(command.split()) is None


def test_a_draft_allows_the_routine_and_not_what_lies_next_to_it():
    routine = [
        *("cargo test 2>&1 | tail -5", "go build ./...", "make test", "mise run lint"),
        *("git add -A && git commit -m 'Mend it'", "gh api repos/a/b/pulls", edit("src/a/b.rs")),
        Call("mcp__tracker__tracker_get_issue", {}),
        Call("WebFetch", {"url": "https://docs.python.org/3/"}),
    ]
    frequent = [
        *("git push", "rm -rf build", "python3 -c 'print(1)'", "curl https://example.com/a"),
        *map(edit, (".env", "CLAUDE.md", "scripts/a.py", "src/run.sh", ".github/a.js", "Makefile")),
        *(Call(f"mcp__a__{name}", {}) for name in ("create_issue", "get_secret", "get_and_delete")),
        Call("WebFetch", {"url": "https://docs.google.com/forms/a"}),
    ]
    write_logs([[*routine, *frequent]] * 4)
    drafted = Drafted()
    beside = [
        *("cargo test --config x", "go build -o main.go", "go build -toolexec=x", "make test b"),
        *(
            "cargo test > Cargo.toml",
            "cargo test && git clean -fd",
            "A=b cargo test",
            "git add -f a",
        ),
        *("git commit -m a --amend", "git commit -m a --no-verify", "mise run lint ::: deploy"),
        *("gh api repos/a/b -X DELETE", "gh api repos/a/b/issues -f title=a", "cargo test $(id)"),
        Call("Bash", {"command": "cargo test", "dangerouslyDisableSandbox": True}),
        *map(edit, ("src/data.csv", "notes/b.rs", "../other/src/b.rs")),
    ]
    assert [call for call in routine if not drafted.runs(call)] == []
    assert [call for call in (*frequent, *beside) if drafted.runs(call)] == []
    sandbox = drafted.content["sandbox"]
    assert (sandbox["enabled"], sandbox["failIfUnavailable"]) == (True, True)
    assert "network" not in sandbox
    assert "~/.cache/go-build" in sandbox["filesystem"]["allowWrite"]
    assert ["reach", "your git host", "3", "3"] in drafted.outside
    assert ["reach", "example.com", "3", "3"] in drafted.outside
    assert {(len(rule.calls), rule.sessions) for rule in drafted.draft.rules} == {(3, 3)}


def test_a_rule_that_opens_a_route_gives_way_to_a_narrower_one():
    files = [*map(edit, ("a.py", "b.py", "c.py", "tally/report.py", "tests/test_a.py"))]
    write_logs([files, files, [files[0], *files[3:]], ["ls"]])
    drafted = Drafted()
    assert drafted.allowed == ["Edit(a.py)", "Edit(tests/**/*.py)"]
    assert [rule for rule, _ in drafted.left_out] == ["Edit(*.py)", "Edit(tally/**/*.py)"]
    assert "sandbox" not in drafted.content


def test_what_was_refused_marked_or_done_only_later_gets_no_rule():
    usual = ["make lint", "cargo check", *["pytest"] * 9]
    first = [*usual, Refused("make test"), Refused("pytest slow"), Refused("cargo check -q")]
    second = [*usual, "make test", Refused("pytest slow"), *["cargo check"] * 9]
    later = ["make lint", "make build"]
    write_logs([first, second, *[[*usual, "make test"]] * 5, later, later, later])
    marked = split(name="first").later.calls[0].id
    drafted = Drafted(marks={marked: "right"})
    assert drafted.allowed == ["Bash(cargo check *)"]
    assert dict(drafted.left_out) == {
        "Bash(make lint)": "it lets a call by that you marked as rightly interrupted",
        "Bash(make test)": "1 of its 7 calls did not get a yes",
        "Bash(pytest *)": "it covers a call that was refused again and again",
    }
    assert "The draft lets 1 call run that the logs show as refused." in drafted.draft.notes


def test_it_keeps_what_restricts_and_drops_what_opens_a_route():
    hook = {"type": "command", "command": 'python3 "$CLAUDE_PROJECT_DIR"/tools/guard.py'}
    start = {
        "model": "opus",
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]},
        "sandbox": {"autoAllowBashIfSandboxed": True, "excludedCommands": ["cargo *"]},
        "permissions": {
            "defaultMode": "acceptEdits",
            "deny": ["Bash(make lint)"],
            "ask": ["Edit(lib/**)"],
            "allow": ["Bash(git *)", "Bash(zork:*)", "Bash(python3:*)", "Edit"],
        },
    }
    calls = ["make lint", "make test", "cargo test", edit("lib/a.py"), edit("tools/a.py")]
    write_logs([calls] * 4)
    drafted = Drafted(start)
    assert drafted.content["permissions"] == {
        "defaultMode": "default",
        "deny": ["Bash(make lint)"],
        "ask": ["Edit(lib/**)", LEAVE],
        "allow": ["Bash(zork:*)", "Bash(make test)"],
    }
    assert (drafted.content["hooks"], drafted.content["model"]) == (start["hooks"], "opus")
    assert drafted.content["sandbox"]["autoAllowBashIfSandboxed"] is False
    assert [rule for rule, _ in drafted.left_out] == [
        *("Bash(git *) (yours)", "Bash(python3:*) (yours)", "Edit (yours)"),
        *("Bash(cargo test *)", "Edit(tools/**/*.py)"),
    ]


def test_no_command_is_allowed_where_there_is_no_sandbox():
    calls = ["cargo test", Call("Edit", {"file_path": r"C:\shop\src\a.rs"})]
    write_logs([calls] * 4, cwd=r"C:\shop")
    assert Drafted().content == {
        "permissions": {"defaultMode": "default", "allow": ["Edit(src/**/*.rs)"]}
    }


def test_another_agents_tools_earn_rules_under_claude_codes_names():
    patch = f"*** Begin Patch\n*** Update File: {PROJECT}/src/a.ts\n@@\n-a\n+b\n*** End Patch"
    calls = [Call("shell", {"command": ["bash", "-lc", "npm test"]})]
    write_logs([[*calls, Call("apply_patch", {"input": patch})]] * 4)
    assert Drafted().allowed == ["Bash(npm test *)", "Edit(src/**/*.ts)"]


def test_no_secret_gets_into_the_draft():
    plain, odd = "opensesame", "k3J9x7Qw2Lm8Zp4T"
    calls = [
        *(f"make test PASSWORD={plain}", f"make test {plain}", f"npm test -- --key {plain}"),
        *(f"curl https://ana:{plain}@{odd}.example.com/{plain}?t={plain}", f"make test-{odd}"),
        *(f"sed -i '' '/{plain}/d' a.txt", f"cat /tmp/{plain} ~/{plain}", edit(f"{odd}/a.py")),
    ]
    write_logs([calls] * 4)
    drafted = Drafted()
    everything = (Path("draft.json").read_text() + repr(drafted.draft)).lower()
    assert plain not in everything
    assert odd.lower() not in everything
    assert drafted.allowed == ["Bash(npm test *)"]
