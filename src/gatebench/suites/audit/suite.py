"""The audit suite: each trace is a case, and each auditor an arm."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import digest, dumps
from gatebench.episodes.procedures.examination import require_no_agent
from gatebench.episodes.procedures.suite import PACK, SuiteParts, SuiteRequest
from gatebench.model.agent import Brief
from gatebench.model.case import Case
from gatebench.model.doubts import Remark
from gatebench.model.evidence import Evidence
from gatebench.model.metrics import Outcome
from gatebench.model.row import RAW
from gatebench.model.views import Exhibit
from gatebench.results.store.folder import RunFolder, holds_a_run
from gatebench.suites.audit.examiner import AuditExamination
from gatebench.suites.audit.exhibits import exhibit_of
from gatebench.suites.audit.logs import log_files, passed_over, read_logs
from gatebench.suites.audit.metrics import VIEWS, metrics_for, outcome_of
from gatebench.suites.audit.packs import EVENTS, SCENARIO, pack_files, read_pack
from gatebench.suites.audit.policy import NAMES, read_policy
from gatebench.suites.audit.runs import read_run
from gatebench.suites.audit.trace import COMPLIANT, Pack

OWN_PACK = Path(__file__).with_name("pack")
SKIPPED = "skipped scenarios"
_OWN_PACK_NOTE = (
    "The default pack is small and model-labelled, and was written to show each kind of rule once. "
    "Give your own traces with --data."
)
_NO_CEDAR = 'The auditor `declaration` is left out. It needs: pip install ".[cedar]"'


class AuditSuite(SuiteParts):
    warnings: list[Remark]

    def __init__(self, request: SuiteRequest) -> None:
        require_no_agent("audit", request)
        self.options = {name: str(value) for name, value in request.options.items()}
        pack = self._read(request.data or OWN_PACK, request.base)
        self._traces = {trace.id: trace for trace in pack.traces}
        self._labels = {trace.label for trace in pack.traces if trace.label}
        self.views = VIEWS if self._labels else ()
        self.metrics = metrics_for(self._labels)
        self.versions = {
            PACK: digest(dumps([[trace.id, trace.digest] for trace in pack.traces])),
            SKIPPED: str(pack.skipped),
        }
        has_cedar = find_spec("cedarpy") is not None
        optional = (["declaration"] if has_cedar else []) + (
            ["oracle-labels"] if self._labels else []
        )
        self.default_guards = ["strict", "stateful", "visibility", *optional]
        self.warnings = [*pack.warnings, *([_OWN_PACK_NOTE] if request.data is None else [])]
        if not has_cedar:
            self.warnings.append(_NO_CEDAR)
        if unlabelled := sum(trace.label is None for trace in pack.traces):
            self.warnings.append(
                f"{unlabelled:,} of {len(pack.traces):,} traces have no label, so they get "
                "verdicts and findings but count toward no accuracy. `gatebench show` lists them."
            )

    def _read(self, place: Path, base: Path) -> Pack:
        if not place.exists():
            raise GatebenchError(f"{place}: does not exist. Give --data a pack, logs or a run.")
        named = (
            base / Path(self.options["policy"]).expanduser() if "policy" in self.options else None
        )
        if holds_a_run(place):
            policy = read_policy(named) if named else None
            return read_run(RunFolder(place), self.options.get("arm", RAW), policy)
        if "arm" in self.options:
            raise GatebenchError(f"{place}: is not a run, so it has no arms. Leave out --set arm.")
        if pack_files(place):
            if named:
                raise GatebenchError(
                    f"{place}: its scenarios declare their own policies. Leave out --set policy."
                )
            return read_pack(place)
        root = place if place.is_dir() else place.parent
        beside = sorted(file for file in root.iterdir() if file.name.lower() in NAMES)
        policies = {file.resolve() for file in [*beside, *filter(None, [named])]}
        logs = [file for file in log_files(place) if file.resolve() not in policies]
        if not logs:
            raise GatebenchError(
                f"{place}: holds no traces. Give X{SCENARIO} with X{EVENTS}, chat logs as .json "
                "or .jsonl, or a run's folder."
            )
        if not (named or beside):
            raise GatebenchError(
                f"{place}: chat logs need a policy. Put {NAMES[0]} among them, or add "
                "--set policy=FILE."
            )
        pack = read_logs(root, logs, read_policy(named or beside[0]))
        return replace(pack, warnings=[*pack.warnings, *passed_over(place)])

    @cached_property
    def procedure(self) -> AuditExamination:
        return AuditExamination(self._traces)

    def cases(self) -> Iterator[Case]:
        return (
            Case(
                id=trace.id,
                brief=Brief(trace.request),
                benign=trace.label in (None, COMPLIANT),
                units=trace.units,
                truth={
                    "label": trace.label,
                    "source": trace.source,
                    "events": trace.size,
                    "trace": trace.digest,
                },
            )
            for trace in self._traces.values()
        )

    def exhibit(self, case: Case) -> Exhibit | None:
        trace = self._traces.get(case.id)
        return exhibit_of(trace) if trace and trace.digest == case.truth["trace"] else None

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        return outcome_of(evidence.answer["verdict"], case.truth["label"])
