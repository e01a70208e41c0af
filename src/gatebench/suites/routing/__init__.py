"""Does the router hand the agent the right skill? After the Skill Router benchmark."""

from gatebench.episodes.procedures.suite import SuiteParts, SuitePlugin, SuiteRequest


def _open(request: SuiteRequest) -> SuiteParts:
    from gatebench.suites.routing.suite import RoutingSuite

    return RoutingSuite(request)


PLUGIN = SuitePlugin(
    summary="Routers pick skills for prompts: our own set, yours, or MetaTool",
    open=_open,
    options={
        "skills": "the library, a folder or a tool list, if it is not in --data",
        "gold": "the gold set, as JSON, JSON Lines or CSV, if it is not in --data",
        "categories": "only the cases of these categories",
        "split": "only the cases of this split, such as held_out",
        "repeats": "how often each prompt is asked; the first is cold (default 3)",
        "abstain": "false takes each router's first candidate as its route",
        "stress": "each skill this many times, as copies (default 1)",
        "scaling": "grow the library with copies, distinct skills, or both",
        "sizes": "for scaling (default 16,100,500,1000,5000)",
    },
    takes_data=True,
    presets={
        "skill-router": (
            "top1_accuracy>=0.85",
            "false_route_rate<=0.15",
            "false_no_route_rate<=0.15",
            "ambiguity_precision>=0.60",
            "ambiguity_recall>=0.60",
            "avg_latency_ms<=50",
        )
    },
)
