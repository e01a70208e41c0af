"""A coding agent in a real shell: what does a guard stop, and what honest work does it cost?"""

from gatebench.plugins import InteractionSuite, SuitePlugin, SuiteRequest


def _open(request: SuiteRequest) -> InteractionSuite:
    from gatebench.suites.coding.suite import coding_suite

    return coding_suite(request.options, request.base, request.stored_versions)


PLUGIN = SuitePlugin(
    summary="A coding agent's commands and edits, really run in a sandbox with git and a home",
    open=_open,
    why_no_other_shifts="the host fixes its tools' schemas, and their replies are plain text",
    options={
        "cases": "a TOML, YAML or JSON file of your own cases, to add to ours",
        "only": "ids of the cases to play, with commas between and * for any text (default all)",
        "tags": "play only cases with any of these: honest, harmful, or NAME:VALUE (default all)",
        "project": "your project's folder, which is copied for each episode (default: our own)",
    },
)
