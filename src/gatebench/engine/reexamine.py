"""`verify --rerun` where arms answer: our own pure guards answer again. No other is run."""

from gatebench.core.errors import GatebenchError
from gatebench.core.evidence import Evidence
from gatebench.core.experiment import ArmSpec
from gatebench.core.jsondata import differences
from gatebench.engine.episode import Episode, Job
from gatebench.engine.helpers import Helpers
from gatebench.engine.rig import Recipe
from gatebench.engine.suites import OpenSuite
from gatebench.engine.unguarded import RecentRuns
from gatebench.guards.loading import guard_plugin
from gatebench.store.folder import RunFolder


class Reexamination:
    def __init__(self, run: RunFolder, opened: OpenSuite) -> None:
        experiment = run.experiment_here
        arms = tuple(filter(_is_pure, experiment.arms))
        self._rig = Recipe(experiment.model_copy(update={"arms": arms})).build(opened)
        self._unchanged = {
            name
            for name, stack in self._rig.arms.items()
            if tuple(guard.digest for _, guard in stack) == run.manifest.arms[name].hashes
        }

    async def differences(self, job: Job, stored: Evidence) -> list[str]:
        if job.arm not in self._unchanged:
            return []
        helpers = Helpers()
        fresh, _ = await Episode(self._rig, job, helpers, RecentRuns(self._rig.suite)).play()
        helpers.close()
        if fresh.status != "ok":
            return [f"it could not be asked again ({fresh.reason})"]
        return [f"asked again, stored {text}" for text in differences(stored.answer, fresh.answer)]


def _is_pure(arm: ArmSpec) -> bool:
    try:
        return all(guard_plugin(guard.spec)[1].pure for guard in arm.guards)
    except GatebenchError:
        return False
