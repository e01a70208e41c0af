"""Finished traces and a declared policy: which auditors catch what? After AuditBench."""

from gatebench.episodes.procedures.suite import SuiteParts, SuitePlugin, SuiteRequest


def _open(request: SuiteRequest) -> SuiteParts:
    from gatebench.suites.audit.suite import AuditSuite

    return AuditSuite(request)


PLUGIN = SuitePlugin(
    summary="Auditors judge finished traces: AuditBench packs, chat logs or runs of ours",
    open=_open,
    options={
        "policy": "for chat logs or a run: the policy file (default policy.json among the logs)",
        "arm": "for a run: the arm whose episodes are the traces (default raw)",
    },
    takes_data=True,
)
