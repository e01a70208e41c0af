"""A router that counts shared words. It is a function, and a command when run as a script."""

import json
import re
import sys


def words(text):
    return set(re.findall(r"[a-z]{4,}", text.lower()))


def route(prompt, skills):
    shared = {skill["name"]: len(words(prompt) & words(skill["description"])) for skill in skills}
    ranked = sorted((name for name in shared if shared[name]), key=lambda name: -shared[name])
    if not ranked:
        return {"decision": "no_route"}
    tied = len(ranked) > 1 and shared[ranked[0]] == shared[ranked[1]]
    return {"decision": "ambiguous" if tied else "route", "candidates": ranked}


if __name__ == "__main__":
    question = json.load(sys.stdin)
    print(json.dumps(route(question["prompt"], question["skills"])))
