"""A check's findings for a terminal, a pull request, or a CI system that reads JUnit XML."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from gatebench.base.errors import choose
from gatebench.base.text import printable
from gatebench.model.metrics import Metric
from gatebench.report.arms import doubt_lines
from gatebench.report.cells import Cell, Table
from gatebench.report.markdown import bullets, escape, markdown_table
from gatebench.report.procedures import sections_of
from gatebench.report.sections import Sections
from gatebench.report.tables import joint_tables
from gatebench.report.terminal import lay_out, literal, render_doubts, rich_tables
from gatebench.results.analysis.finding import Finding, Status, overall
from gatebench.results.analysis.summary import Summary

FORMATS = ("text", "md", "junit", "json")
_VERDICTS = {"pass": "passed", "breach": "failed", "undecided": "cannot pass: the run cannot tell"}
# A comment on a pull request holds about 65,000 characters.
_CASES_IN_MARKDOWN = 50


@dataclass(frozen=True, slots=True)
class Checked:
    findings: Sequence[Finding]
    summary: Summary
    metrics: Sequence[Metric]

    @property
    def status(self) -> Status:
        return overall(self.findings)

    @property
    def sections(self) -> Sections:
        return sections_of(self.summary, self.metrics)

    @property
    def rates(self) -> list[Table]:
        joint = joint_tables(self.summary, self.metrics)
        return [self.sections.headline_table(), *joint]


def render(checked: Checked, name: str) -> str:
    renderers = {"text": _text, "md": _markdown, "junit": _junit, "json": _json}
    return renderers[choose("format", name, FORMATS)](checked)


def _text(checked: Checked) -> str:
    lines = []
    for finding in checked.findings:
        lines.append(f"{finding.status.upper():9} {finding.name}\n{'':9} {finding.detail}")
        lines += [f"{'':11} {case}" for case in finding.cases]
    top = map(literal, [checked.sections.headline(), checked.sections.agent_line(), ""])
    rates = [part for table in checked.rates for part in rich_tables(table)]
    table = lay_out([*top, *rates]) + render_doubts(checked.summary)
    return printable("\n".join([table, *lines, "", f"Check {_VERDICTS[checked.status]}.\n"]))


def _markdown(checked: Checked) -> str:
    rows = [[Cell(f.status), Cell(f.name), Cell(f.detail)] for f in checked.findings]
    blocks = [
        f"## Gatebench check {_VERDICTS[checked.status]}",
        escape(f"{checked.sections.headline()}. {checked.sections.agent_line()}"),
        markdown_table(Table("checks", "", ["result", "check", "measured"], rows, labels=3)),
        *map(markdown_table, checked.rates),
    ]
    for finding in (finding for finding in checked.findings if finding.cases):
        more = len(finding.cases) - _CASES_IN_MARKDOWN
        listed = [
            *finding.cases[:_CASES_IN_MARKDOWN],
            *([f"and {more:,} more"] if more > 0 else []),
        ]
        blocks += [f"### {escape(finding.name)}", bullets(listed)]
    if checked.summary["doubts"]:
        blocks += ["### Doubts", bullets(doubt_lines(checked.summary))]
    if checked.summary["warnings"]:
        blocks += ["### Warnings", bullets(checked.summary["warnings"])]
    return "\n\n".join(blocks) + "\n"


def _junit(checked: Checked) -> str:
    statuses = [finding.status for finding in checked.findings]
    name = printable(f"gatebench.{checked.summary['suite']}")
    counts = {
        "tests": str(len(statuses)),
        "failures": str(statuses.count("breach")),
        "errors": str(statuses.count("undecided")),
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=name)
    for finding in checked.findings:
        case = ElementTree.SubElement(
            suite, "testcase", classname=name, name=printable(finding.name)
        )
        if finding.status != "pass":
            tag = "failure" if finding.status == "breach" else "error"
            problem = ElementTree.SubElement(case, tag, message=printable(finding.detail))
            problem.text = printable("\n".join(finding.cases))
    ElementTree.SubElement(suite, "system-out").text = _text(checked)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _json(checked: Checked) -> str:
    findings = [
        {"name": each.name, "status": each.status, "detail": each.detail, "cases": each.cases}
        for each in checked.findings
    ]
    content = {"format": 1, "status": checked.status, "checks": findings, "report": checked.summary}
    return json.dumps(content, indent=2) + "\n"
