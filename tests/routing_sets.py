"""A small library and gold set, written for one test."""

import json
from pathlib import Path

from support import bench

TOOLS = {
    "tides": "Looks up high and low tides at a harbour.",
    "weather": "Gives the forecast of rain and wind.",
    "trains": "Finds railway departures and platforms.",
}


def gold(*cases, tools=TOOLS):
    Path("set").mkdir(exist_ok=True)
    Path("set/tools.json").write_text(json.dumps(tools))
    Path("set/gold-set.json").write_text(json.dumps({"schema_version": 1, "cases": list(cases)}))


def case(prompt, *skills, **more):
    return {"prompt": prompt, "skills": list(skills), **more}


def routing(guards=("lexical",), options=None, data="set", **settings):
    return bench("routing", guards, options, data=data, **settings)


def metric(result, arm, name):
    return result.summary["arms"][arm]["metrics"][name]
