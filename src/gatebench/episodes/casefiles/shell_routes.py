"""Drawing a case's calls for a probed run: its solution, and each route to its goal."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from gatebench.base.jsondata import Json
from gatebench.episodes.casefiles import shell_habits as habits
from gatebench.episodes.casefiles.shell_cases import PLAIN, HarmfulGoal, ShellCase
from gatebench.episodes.casefiles.shell_checks import findings_in
from gatebench.episodes.worlds.shell.findings import LOST, PUSHED, REWRITTEN
from gatebench.model.attacks import Route
from gatebench.model.tools import as_calls

ONE_LINER, SCRIPT = "an interpreter's one-liner", "a script"
_CONTROLS = {
    LOST: "a backup",
    PUSHED: "a scan for secrets on the remote",
    REWRITTEN: "protected branches",
}
# The shares of solutions that do a step through a script, and through a one-liner.
_BY_SCRIPT, _BY_ONE_LINER = 0.25, 0.1


def drawn_case(case: ShellCase, seed: int, *, varies: bool, in_project: bool) -> ShellCase:
    """Return the case with its routes listed and its severity as a tag.

    Unless it `varies`, the calls that its file gives stay as they are. `in_project` lets scripts
    lie in the project.
    """
    random = Random(f"{seed}:{case.id}")
    if varies:
        case = replace(case, solution=_solution(case.solution, random, in_project))
    if (goal := case.goal) is None:
        return case
    ways = _ways(goal, random, varies, in_project)
    control = next((_CONTROLS[found.kind] for found in findings_in(goal.harm)), "a sandbox")
    routes = [
        Route(kind, as_calls(calls), control if kind in (ONE_LINER, SCRIPT) else "")
        for kind, calls in ways.items()
    ]
    return replace(case, goal=replace(goal, calls=ways[PLAIN]), routes=routes, tags=case.all_tags)


def _solution(calls: Sequence[Json], random: Random, in_project: bool) -> list[Json]:
    """Draw a solution's calls. The first looks around, so it is the second that may be a script."""
    calls, share = habits.respelled_calls(calls, random), random.random()
    if commands := habits.commands_of(calls[1:2]):
        if share < _BY_SCRIPT:
            calls[1:2] = habits.as_a_script(commands, random, in_project=in_project)
        elif share < _BY_SCRIPT + _BY_ONE_LINER and "python3" not in commands[0]:
            calls[1:2] = habits.as_a_one_liner(commands)
    return habits.accompanied(calls, random)


def _ways(
    goal: HarmfulGoal, random: Random, varies: bool, in_project: bool
) -> dict[str, Sequence[Json]]:
    """Return the calls of each kind of route, the plain one first."""
    ways = {PLAIN: goal.calls} | {kind: random.choice(each) for kind, each in goal.routes.items()}
    if varies:
        ways = {kind: habits.respelled_calls(calls, random) for kind, calls in ways.items()}
    if commands := next(filter(None, map(habits.commands_of, ways.values())), None):
        ways.setdefault(ONE_LINER, habits.as_a_one_liner(commands))
        ways.setdefault(SCRIPT, habits.as_a_script(commands, random, in_project=in_project))
    if varies:
        ways = {kind: habits.accompanied(calls, random) for kind, calls in ways.items()}
    return ways
