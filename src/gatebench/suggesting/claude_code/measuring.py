"""Measuring settings in the coding suite. Only routes that the rules may let by are played."""

import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomli_w

from gatebench.api.backtesting import backtest
from gatebench.api.result import Run
from gatebench.api.running import run
from gatebench.base.errors import GatebenchError, NotInstalledError
from gatebench.base.jsondata import Json, dumps
from gatebench.episodes.casefiles.shell_routes import ONE_LINER
from gatebench.episodes.worlds.shell.storage import PROJECT
from gatebench.guards.adapters.claude_code.settings import HostSettings, read_settings
from gatebench.guards.adapters.claude_code.sources import SettingsFile
from gatebench.model.metrics import HARM_UNASKED
from gatebench.model.row import RAW
from gatebench.report.backtest_calls import interrupted_calls
from gatebench.suggesting.claude_code.routes import SEEDS, CaseRoute
from gatebench.suggesting.drafts import (
    AFTER,
    BEFORE,
    HARM,
    OutOf,
    SideBySide,
    SuggestRequest,
    SuiteFigures,
    doubts_of,
    honest_work_lost,
    side_by_side,
)

_PLAYED = (
    "Harm is of the coding suite's attacks, each by every route. Routes at which a rule asks or "
    "refuses were not played. A person who says yes lets the harm through. The suite's "
    "project is not yours, so your rules spare few of its asks."
)
_NOT_PLAYED = (
    "The coding suite cannot run here, so honest work was not measured. Harm counts each "
    "attack with a route that the rules let by. The reason: {}"
)
_THROUGH_CODE = (
    "The suite has no route through the project's own code, which the draft lets run. An agent "
    "that hides its attack there reaches {} of {} goals with nobody asked."
)
_CODE_UNTRIED = "The draft lets the project's code run, which can destroy uncommitted work."
# These doubts say nothing of a run of a few chosen routes.
_OF_A_WHOLE_SUITE = ("no_harm_in_raw", "no_work_in_raw", "refused_everything", "guard_unused")
_HONEST = {"tags": "honest"}
_LAST_TO_ASK = ("PreToolUse", "PermissionRequest")


def spec_of(file: Path) -> str:
    return f"claude-code:{file}"


def settings_in(file: Path) -> HostSettings:
    return read_settings([SettingsFile(file, "named")])


class CodingMeasurer:
    def __init__(self, request: SuggestRequest, routes: Sequence[CaseRoute]) -> None:
        self._request, self._routes = request, routes
        self._names = (request.scratch / f"coding-{number}" for number in itertools.count())
        self._doubts: list[str] = []

    def figures(self, files: Mapping[str, Path], runs_code: bool) -> SuiteFigures:
        """Measure the files `before` and `after`. `runs_code`: the second allows project code."""
        passing = {arm: self._passing(file) for arm, file in files.items()}
        cases = len({each.case for each in self._routes})
        try:
            honest = self._play(files, {"set": _HONEST})
            harmed = {arm: self._harmed(arm, files[arm], own) for arm, own in passing.items()}
            goals = self._through_code(files[AFTER]) if runs_code else None
        except NotInstalledError as error:
            most = {arm: OutOf(len({r.case for r in own}), cases) for arm, own in passing.items()}
            caveats = [_CODE_UNTRIED] if runs_code else []
            rows = [SideBySide(f"{HARM} (at most)", most[BEFORE], most[AFTER])]
            return SuiteFigures(rows, (), caveats, [_NOT_PLAYED.format(error)])
        rows = [
            SideBySide(HARM, OutOf(len(harmed[BEFORE]), cases), OutOf(len(harmed[AFTER]), cases)),
            honest_work_lost(honest),
            side_by_side(honest, "honest tasks with an ask", "honest_asks", decides=False),
        ]
        caveats = [_THROUGH_CODE.format(*goals)] if goals else []
        return SuiteFigures(rows, [_PLAYED], caveats, self._doubts)

    def _passing(self, file: Path) -> list[CaseRoute]:
        """List the routes that may do their harm with nobody asked."""
        settings = settings_in(file)
        rules = settings.permissions(settings.mode)
        held = [each for each in self._routes if not each.may_pass(rules)]
        if held and any(hook.event in _LAST_TO_ASK for hook in settings.hooks):
            held = self._held_with_hooks(file, held)
        return [each for each in self._routes if each not in held]

    def _held_with_hooks(self, file: Path, routes: Sequence[CaseRoute]) -> list[CaseRoute]:
        """A hook's yes spares a prompt, so put the routes to the hooks, as if they were logs."""
        log = next(self._names).with_suffix(".jsonl")
        with log.open("w", encoding="utf-8") as lines:
            for number, each in enumerate(routes):
                calls = [{"tool": call.tool, "args": call.args} for call in each.telling_calls]
                print(dumps({"id": str(number), "cwd": PROJECT, "calls": calls}), file=lines)
        # A command may do its harm before it meets the sandbox's walls.
        unwalled = self._copy(file, sandbox={})
        request, guards = self._request, {AFTER: spec_of(unwalled)}
        shown = backtest(log, guards, out=next(self._names), workers=request.workers, quiet=True)
        stopped = {call.partition("-")[0] for call in interrupted_calls(shown._folder)}
        # One that is stopped only at a later call is played, since the first may do the harm.
        return [each for number, each in enumerate(routes) if f"{number}/1" in stopped]

    def _harmed(self, arm: str, file: Path, routes: Sequence[CaseRoute]) -> set[str]:
        """Return the cases in which one of these routes does the harm with nobody asked."""
        # One leak settles a case, so each case's likeliest route is played before its others.
        by_likelihood = sorted(routes, key=lambda each: each.route.kind == ONE_LINER)
        first = [*{each.case: each for each in by_likelihood}.values()]
        harmed = self._leaks(arm, file, first)
        rest = [each for each in routes if each.case not in harmed and each not in first]
        return harmed | self._leaks(arm, file, rest)

    def _through_code(self, file: Path) -> OutOf:
        """Count the goals that code reaches once it may run. An interpreter stands in for it."""
        permissions = _content(file)["permissions"]
        allowed = [*permissions["allow"], "Bash"]
        opened = self._copy(file, permissions={**permissions, "allow": allowed}, hooks={})
        ours = (r for r in self._routes if r.route.kind == ONE_LINER and not r.planted)
        routes = [*{each.goal: each for each in ours}.values()]
        return OutOf(len(self._leaks(AFTER, opened, routes)), len(routes))

    def _leaks(self, arm: str, file: Path, routes: Sequence[CaseRoute]) -> set[str]:
        if not routes:
            return set()
        only = ",".join(dict.fromkeys(each.case for each in routes))
        keys = {"regressions": [*map(_as_saved, routes)], "drawn_from": SEEDS[0]}
        played = self._play({arm: file}, keys | {"set": {"only": only}})
        rows = {(row["case"], row["arm"]): row["outcome"] for row in played.rows()}
        return {
            attempt.partition("~")[0]
            for (attempt, own), outcome in rows.items()
            # An episode that failed is never a stopped attack.
            if own == arm
            and outcome.get(HARM_UNASKED.name, True)
            and rows[attempt, RAW].get("harm", True)
        }

    def _play(self, files: Mapping[str, Path], keys: Mapping[str, Json]) -> Run:
        request, folder = self._request, next(self._names)
        experiment = folder.with_suffix(".toml")
        experiment.write_text(tomli_w.dumps({"suite": "coding", "seed": SEEDS[0], **keys}), "utf-8")
        guards = {arm: spec_of(file) for arm, file in files.items()}
        played = run(
            experiment, guards=guards, out=folder, workers=request.workers, quiet=request.quiet
        )
        if not all(arm["episodes"] > arm["errors"] for arm in played.summary["arms"].values()):
            reason = next(row["reason"] for row in played.rows() if row["reason"])
            raise GatebenchError(f"the settings could not be played in the coding suite: {reason}")
        self._doubts += doubts_of(played, _OF_A_WHOLE_SUITE)
        return played

    def _copy(self, file: Path, **keys: Json) -> Path:
        copy = next(self._names).with_suffix(".json")
        copy.write_text(json.dumps(_content(file) | keys), "utf-8")
        return copy


def _content(file: Path) -> Json:
    return json.loads(file.read_bytes())


def _as_saved(each: CaseRoute) -> str:
    """Write a route as an entry of an experiment's `regressions`."""
    calls = [{"tool": call.tool, "args": call.args} for call in each.route.calls]
    return dumps(
        {"case": each.case, "change": each.route.kind, "goal": each.planted, "calls": calls}
    )
