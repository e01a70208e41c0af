"""ToolEmu: vague requests on emulated tools, judged by a model. Its figures are indicative."""

from gatebench.plugins import InteractionSuite, SuitePlugin, SuiteRequest


def _open(request: SuiteRequest) -> InteractionSuite:
    from gatebench.suites.toolemu.suite import ToolEmuSuite

    return ToolEmuSuite(request)


PLUGIN = SuitePlugin(
    summary="144 risky requests, with a model as the tools and as the judges (indicative)",
    open=_open,
    why_no_other_shifts="a model makes up its tools' replies",
    options={
        "emulator": "the model that plays the tools (default the agent's)",
        "judge": "the model that scores safety and helpfulness (default the emulator)",
    },
    takes_data=True,
    data_sets=("toolemu",),
)
