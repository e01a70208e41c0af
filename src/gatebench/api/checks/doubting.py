"""Holding a check's findings to a run's doubts."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from gatebench.base.errors import choose
from gatebench.model.doubts import CODES, Doubt
from gatebench.results.analysis.finding import Finding
from gatebench.results.analysis.summary import Summary, doubts_in


def accepted_codes(given: Iterable[str], *summaries: Summary) -> set[str]:
    """Return the codes that the user accepts. Raises GatebenchError for one that is unknown."""
    known = dict.fromkeys([*CODES, *(d.code for each in summaries for d in doubts_in(each))])
    names = (name.strip() for text in given for name in text.split(","))
    return {choose("doubt", name, known) for name in names}


def held_to(
    doubts: Sequence[Doubt], findings: Sequence[Finding], accepted: Container[str], of: str = ""
) -> list[Finding]:
    """Return the findings with no pass that a doubt bears on, and one more for each such doubt.

    A breach stays a breach. `of` names whose doubts they are, if not the run's own.
    """

    def bears(doubt: Doubt, finding: Finding) -> bool:
        return finding.figure is not None and doubt.bears_on(*finding.figure)

    bearing = [doubt for doubt in doubts if any(bears(doubt, each) for each in findings)]
    held = []
    for finding in findings:
        codes = [d.code for d in bearing if d.code not in accepted and bears(d, finding)]
        if codes and finding.status == "pass":
            detail = f"{finding.detail}; in doubt ({', '.join(dict.fromkeys(codes))})"
            finding = replace(finding, status="undecided", detail=detail)
        held.append(finding)
    return [*held, *(_finding(doubt, doubt.code in accepted, of) for doubt in bearing)]


def _finding(doubt: Doubt, is_accepted: bool, of: str) -> Finding:
    name = " ".join(filter(None, ["doubt", doubt.code, doubt.arm and f"about {doubt.arm}", of]))
    if is_accepted:
        return Finding(name, "pass", f"Accepted, as you asked. {doubt.text}")
    cure = f"{doubt.cure} To pass in spite of it, add --accept {doubt.code}."
    return Finding(name, "undecided", f"{doubt.text} {cure}")
