"""`gatebench route`."""

import json
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gatebench.base.errors import choose
from gatebench.base.jsondata import valid_text
from gatebench.base.masking.redaction import redact
from gatebench.base.text import printable
from gatebench.cli.output import complain, emit

_SHOWN = 5


def route(
    prompt: Annotated[str, Argument(help="What the user asks.")],
    skills: Annotated[
        Path | None, Option(metavar="DIR", help="The library. Default: our own 20 skills.")
    ] = None,
    router: Annotated[
        str | None,
        Option(metavar="SPEC", help="Default: hybrid once its model is here, else lexical."),
    ] = None,
    format: Annotated[str, Option(metavar="NAME", help="text or json.")] = "text",
) -> None:
    """Try one prompt on a router."""
    from gatebench.api.routing import route_one

    as_json = choose("format", format, ("text", "json")) == "json"
    name, routing = route_one(valid_text(prompt), skills, router, complain)
    ranked = list(zip_longest(routing.candidates[:_SHOWN], routing.scores[:_SHOWN]))
    if as_json:
        answer = {
            "router": redact(name),
            "decision": routing.decision,
            "skills": routing.skills,
            "candidates": [{"skill": skill, "score": score} for skill, score in ranked],
        }
        emit(json.dumps(answer, indent=2) + "\n")
        return
    lines = [
        f"{routing.decision} {', '.join(routing.skills)}".strip(),
        f"Ranked by {redact(name)}:",
    ]
    lines += [f"  {'' if score is None else f'{score:.2f}  '}{skill}" for skill, score in ranked]
    emit(printable("\n".join(lines if ranked else lines[:1])) + "\n")
