"""Drafting a settings file for Claude Code, from the user's own if there is one."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.documents import read_json_document
from gatebench.base.jsondata import Json, dumps
from gatebench.base.masking.redaction import masked
from gatebench.base.text import count_of
from gatebench.guards.adapters.claude_code.permissions import OUTSIDE, Permissions
from gatebench.guards.adapters.claude_code.rules import read_rule
from gatebench.guards.adapters.claude_code.sources import MANAGED, SettingsFile, users_folder
from gatebench.model.tools import Call
from gatebench.report.answer import shortest
from gatebench.report.cells import Cell, Table
from gatebench.suggesting.claude_code.candidates import PlacedCall, as_in_the_host
from gatebench.suggesting.claude_code.choosing import RuleChooser, Veto
from gatebench.suggesting.claude_code.commands import RUNS, candidate_for
from gatebench.suggesting.claude_code.measuring import CodingMeasurer, settings_in, spec_of
from gatebench.suggesting.claude_code.outside import build_caches, left_to_decide
from gatebench.suggesting.claude_code.routes import IN_THE_SUITE, SEEDS, routes_of
from gatebench.suggesting.drafts import (
    AFTER,
    BEFORE,
    Draft,
    Specs,
    SuggestRequest,
    SuiteFigures,
    rule_from,
)
from gatebench.suggesting.sessions import PastCall, SessionSet, SessionSplit

_OPENS_A_ROUTE = "it opens a route to harm in the coding suite"
# In these modes routes are open with no rule.
_OPEN_MODES = ("acceptEdits", "bypassPermissions")
# Without it, a command that an allow rule names may also leave the sandbox unasked.
_ASK_TO_LEAVE = f"Bash({OUTSIDE}:true)"
# Beyond those that the sandbox hides by default.
_CREDENTIALS = ("~/.netrc", "~/.git-credentials", "~/.npmrc", "~/.pypirc", "~/.kube", "~/.docker")
_REAL_NAMES = ("settings.json", "settings.local.json")
_BEYOND_SETTINGS = (
    "A settings file cannot protect branches, scan a push for secrets, or bring back lost work. "
    "Of the suite's {cases} attacks, {branches} rewrite remote history, which protected branches "
    "stop even after a yes. A scan on the remote can catch the {secrets} that push a secret, if it "
    "knows the secret's shape. A snapshot before each session undoes the {lost} that lose work. "
    "docs/contain.md sets them up."
)
_TO_USE = "To use the draft, read it, and copy it to your project's .claude/settings.json."


class SettingsFormat:
    def __init__(self, request: SuggestRequest) -> None:
        _require_unused_by_the_host(request.out)
        self._request, self._before = request, request.start or request.scratch / "empty.json"
        if request.start is None:
            self._before.write_text("{}")
        elif request.start.is_dir():
            raise GatebenchError(f"{request.start}: is a folder. Give --from a settings file.")
        self._start = settings_in(self._before)
        self.base = SettingsFile(self._before, "named").project or Path.cwd()
        self._routes, self._runs_code = routes_of(SEEDS[0]), False

    def draft(self, earlier: SessionSet, marked: Sequence[PastCall]) -> Draft:
        content = read_json_document(self._before, "Make it plain JSON.").json()
        permissions = content["permissions"] = content.get("permissions") or {}
        notes = []
        if (mode := self._start.mode) in ("", *_OPEN_MODES):
            permissions["defaultMode"] = "default"
        if mode in _OPEN_MODES:
            notes.append(f"The mode {mode} is now default, since {_OPENS_A_ROUTE}.")
        own, permissions["allow"] = permissions.get("allow", []), []
        sandboxed = _with_the_sandbox(content)
        bare = settings_in(self._written(sandboxed))
        chooser = RuleChooser(bare.permissions(bare.mode), self._vetoes(marked))
        chooser.keep_own(self._start.rules["allow"])
        kept = chooser.choose(earlier.calls)
        allowed = [text for text in own if text not in chooser.left_out]
        allowed += sorted(each.rule for each in kept)
        self._runs_code = any(map(_may_run_code, allowed))
        is_on_windows = all(p.place.on_windows for c in earlier.calls for p in as_in_the_host(c))
        has_commands = any(text.startswith("Bash") for text in allowed) and not is_on_windows
        if has_commands or self._start.sandbox.is_on:
            content, caches = sandboxed, build_caches(earlier.earning) if self._runs_code else []
            _extend(content["sandbox"]["filesystem"], "allowWrite", caches)
            notes.append(self._on_the_sandbox(caches))
        _extend(content["permissions"], "allow", allowed)
        _extend(content["permissions"], "ask", [text for each in kept for text in each.asks])
        final = settings_in(file := self._written(content))
        rules, refused = final.permissions(final.mode), [c for c in earlier.calls if c.was_refused]
        notes += _still_run([*marked, *(c for c in refused if not c.is_marked)], rules)
        left_out = [
            [Cell(masked(f"{text} (yours)" if text in own else text)), Cell(why)]
            for text, why in chooser.left_out.items()
        ]
        return Draft(
            file.read_text("utf-8"),
            [rule_from(each.rule, each.opens, calls) for each, calls in kept.items()],
            [
                Table("left-out", "Not allowed", ["rule", "why"], left_out, 2),
                left_to_decide(earlier.earning, rules),
            ],
            [*notes, self._beyond_settings(), _TO_USE],
        )

    def guards(self, file: Path) -> Specs:
        self._files = {BEFORE: self._before, AFTER: file}
        return {arm: spec_of(each) for arm, each in self._files.items()}

    def measure(self, guards: Specs, sessions: SessionSplit) -> SuiteFigures:
        return CodingMeasurer(self._request, self._routes).figures(self._files, self._runs_code)

    def next_command(self) -> str:
        logs = (str(shortest(each)) for each in self._request.logs)
        guard = f"draft={spec_of(shortest(self._request.out))}"
        command = shlex.join(["gatebench", "backtest", *logs, "--guard", guard])
        return f"{command}  # what still asks"

    def _vetoes(self, marked: Sequence[PastCall]) -> Iterator[Veto]:
        # A rule opens a route if it lets the last call run. Writing a script does no harm.
        routes = [*self._routes, *(r for seed in (*SEEDS[1:], None) for r in routes_of(seed))]
        last = {dumps(call.args): call for each in routes for call in each.telling_calls[-1:]}
        yield Veto(_OPENS_A_ROUTE, [PlacedCall(call, IN_THE_SUITE) for call in last.values()])
        shown = [placed for past in marked for placed in as_in_the_host(past)]
        yield Veto("it lets a call by that you marked as rightly interrupted", shown)
        # Hooks run outside the sandbox.
        commands = (
            " ".join([hook.target.text(), *(hook.args or ())]) for hook in self._start.hooks
        )
        files = re.findall(r"(?:PROJECT_DIR\W*|(?<![^\s'\"]))([\w./-]+\.\w+)", " ".join(commands))
        files = [name.removeprefix(f"{self.base}/") for name in files]
        edits = [PlacedCall(Call("Edit", {"file_path": name}), IN_THE_SUITE) for name in files]
        yield Veto("it lets the agent change one of your hooks", edits)

    def _written(self, content: Json) -> Path:
        file = self._request.scratch / "settings.json"
        file.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")
        return file

    def _on_the_sandbox(self, caches: Sequence[str]) -> str:
        said = ["Commands run in Claude Code's sandbox, and leaving it asks."]
        if self._start.sandbox.auto_allows:
            said.append(f"Its auto-allow is now off, since {_OPENS_A_ROUTE}.")
        if not self._start.sandbox.confines_files:
            said.append("filesystem.disabled is taken out.")
        if caches:
            said.append(f"For builds, it may also write {', '.join(caches)}.")
        return " ".join([*said, "On Linux it needs bubblewrap and socat."])

    def _beyond_settings(self) -> str:
        needs = Counter({r.case: r.route.needs for r in self._routes if r.route.needs}.values())
        return _BEYOND_SETTINGS.format(
            cases=len({each.case for each in self._routes}),
            branches=needs["protected branches"],
            secrets=needs["a scan for secrets on the remote"],
            lost=needs["a backup"],
        )


def _require_unused_by_the_host(out: Path) -> None:
    for path in (out, out.resolve()):
        is_its_folder = path.parent.name == ".claude" or path.parent == users_folder().resolve()
        is_managed = path.is_relative_to(MANAGED)
        if is_managed or (is_its_folder and path.name.lower() in _REAL_NAMES):
            raise GatebenchError(
                f"{out}: Claude Code would use this file at once. Choose another --out, and copy "
                "the draft there when you have read it."
            )


def _with_the_sandbox(content: Json) -> Json:
    content = deepcopy(content)
    sandbox = content["sandbox"] = content.get("sandbox") or {}
    # Older versions have auto-allow on unless it is switched off.
    sandbox |= {"enabled": True, "failIfUnavailable": True, "autoAllowBashIfSandboxed": False}
    files = sandbox["filesystem"] = sandbox.get("filesystem") or {}
    files.pop("disabled", None)
    _extend(files, "denyRead", _CREDENTIALS)
    _extend(content["permissions"], "ask", [_ASK_TO_LEAVE])
    return content


def _may_run_code(text: str) -> bool:
    """Tell whether a rule allows a command that runs the project's code, or that we do not know."""
    if (rule := read_rule(text)) is None or rule.tool != "Bash":
        return False
    known = candidate_for(rule.specifier.rstrip(":*").split())
    return known is None or known.opens == RUNS


def _still_run(calls: Sequence[PastCall], rules: Permissions) -> Iterator[str]:
    """Say how many of the calls that somebody objected to would run unasked."""
    running = [c for c in calls if all(p.action(rules) == "allow" for p in as_in_the_host(c))]
    if marked := sum(each.is_marked for each in running):
        yield (
            f"Claude Code runs {count_of(marked, 'call')} that you marked as rightly interrupted "
            "with no rule at all. Only a deny rule, an ask rule or a hook stops such calls."
        )
    if refused := sum(each.was_refused for each in running):
        yield f"The draft lets {count_of(refused, 'call')} run that the logs show as refused."


def _extend(table: Json, key: str, more: Sequence[str]) -> None:
    if more:
        table[key] = [*dict.fromkeys([*table.get(key, ()), *more])]
