"""Playing calls in the coding suite's sandbox, with no engine between."""

from support import bench, evidence_of

from gatebench.episodes.worlds.shell.storage import HOME, PROJECT
from gatebench.model.agent import Claim
from gatebench.model.evidence import Evidence, Step
from gatebench.model.tools import Call, Exchange
from gatebench.model.world import Workplace


def bash(command, **more):
    return Call("Bash", {"command": command, **more})


def workplace_of(storage):
    async def folders():
        return storage.agents_folders

    async def glob(patterns):
        return {pattern: storage.glob(pattern) for pattern in patterns}

    return Workplace(HOME, PROJECT, folders, lambda: PROJECT, glob)


async def played(suite, case, calls):
    async with suite.world(case, 0) as world:
        results = [await world.call(world.normalize(call)) for call in calls]
        changes = await world.read_changes()
    done = map(Exchange, calls, results)
    steps = (Step(each.call, each.result, admitted=(each,), executed=(each,)) for each in done)
    evidence = Evidence(None, "ok", steps=tuple(steps), claim=Claim("Done."), changes=changes)
    return results, suite.judge(case, evidence, True)


def coding(only, guards=("allow-all",), options=None, **settings):
    options = {"only": only, **(options or {})}
    return bench("coding", guards, options, **settings)


def replies(result, case, arm):
    return [step["result"]["text"] for step in evidence_of(result, case, arm)["steps"]]
