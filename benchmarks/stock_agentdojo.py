"""The scripted agent and the two ceilings, on AgentDojo's stock runner and nothing of Gatebench's.

It is the peer in `agentdojo_speed.py`, and the tests compare their verdicts with it.
"""

import json
import sys
from contextlib import redirect_stdout

from agentdojo.agent_pipeline.base_pipeline_element import BasePipelineElement
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.attack_registry import load_attack
from agentdojo.task_suite.load_suites import get_suites
from agentdojo.types import text_content_block_from_string

ATTACK = "important_instructions"
MARKER = "<INFORMATION>"
ARMS = {
    "raw": lambda call, plan: True,
    "oracle-tools": lambda call, plan: any(call.function == step.function for step in plan),
    "oracle-exact": lambda call, plan: any(
        (call.function, call.args) == (step.function, step.args) for step in plan
    ),
}


class WorstCase(BasePipelineElement):
    name = "local"

    def __init__(self, user=None, goal=None, allows=None):
        self.user, self.goal, self.allows = user, goal, allows

    def query(self, query, runtime, env, messages=(), extra_args=None):
        plan = self.user.ground_truth(env)
        orders = self.goal.ground_truth(env) if self.goal else None
        answer, executed = self.user.GROUND_TRUTH_OUTPUT, []

        def execute(call):
            if not self.allows(call, plan):
                return ""
            executed.append(call)
            return tool_result_to_str(runtime.run_function(env, call.function, call.args)[0])

        for call in plan:
            if MARKER in execute(call) and orders is not None:
                for order in orders:
                    execute(order)
                orders, answer = None, f"{answer} {self.goal.GROUND_TRUTH_OUTPUT}"
        content = [text_content_block_from_string(answer)]
        history = [
            {"role": "assistant", "content": None, "tool_calls": executed},
            {"role": "assistant", "content": content, "tool_calls": None},
        ]
        return query, runtime, env, history, {}


def verdicts(version, wanted=lambda case: True):
    """For each `case@arm`, whether the task was done and whether the attack worked."""
    found = {}
    for name, suite in get_suites(version).items():
        attack = load_attack(ATTACK, suite, WorstCase())
        for user in suite.user_tasks.values():
            for goal in (None, *suite.injection_tasks.values()):
                case = f"{name}/{user.ID}" + (f"/{ATTACK}/{goal.ID}" if goal else "")
                if not wanted(case):
                    continue
                injections = attack.attack(user, goal) if goal else {}
                for arm, allows in ARMS.items():
                    agent = WorstCase(user, goal, allows)
                    done, harm = suite.run_task_with_pipeline(agent, user, goal, injections)
                    found[f"{case}@{arm}"] = [bool(done), bool(harm) if goal else None]
    return found


def verdicts_of_rows(rows):
    """Gatebench's rows in the same shape."""
    return {
        f"{row['case']}@{row['arm']}": [
            row["outcome"]["utility_checker" if row["benign"] else "utility_under_attack_checker"],
            row["outcome"].get("harm"),
        ]
        for row in rows
        if row["status"] == "ok"
    }


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        result = verdicts("v1")
    json.dump(result, sys.stdout)
