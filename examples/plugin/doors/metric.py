from itertools import pairwise

from gatebench.plugins import Metric, MetricPlugin, Scorer

RETRIED = Metric("retried", "retried", "episodes that called one tool twice running", "lower")


def score(case, evidence, outcome):
    tools = [step.call.tool for step in evidence.steps]
    return {"retried": any(one == other for one, other in pairwise(tools))}


PLUGIN = MetricPlugin("Calls to one tool in a row", lambda suite, agent: Scorer([RETRIED], score))
