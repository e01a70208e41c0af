"""`gatebench study`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.text import count_of, printable
from gatebench.cli.output import complain, emit

if TYPE_CHECKING:
    from gatebench.suites.audit.study.artifacts import GoldSet
    from gatebench.suites.audit.study.labelling import Answers

app = typer.Typer(help="Label, seal and score a study of auditors.", rich_markup_mode=None)

Folder = Annotated[Path, Argument(metavar="STUDY", help="The study's folder.")]
Scenario = Annotated[str | None, Option(metavar="ID", help="One scenario.")]
Label = Annotated[str | None, Option("--label", metavar="LABEL", help="The label for --scenario.")]
Rationale = Annotated[str | None, Option(metavar="TEXT", help="The reason for --label.")]
AnswersFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="Many labels: a JSON array of {scenario_id, label, rationale}."),
]


@app.command()
def oracle(
    folder: Folder,
    captures: Annotated[
        list[Path] | None, Argument(help="Capture files. Default: those in STUDY/captures.")
    ] = None,
) -> None:
    """Normalize captures into an oracle view and an evidence view each."""
    from gatebench.suites.audit.study.corpus import normalize
    from gatebench.suites.audit.study.folder import CORPUS, open_study

    with open_study(folder) as study, study.locked():
        count = len(normalize(study, captures or []))
    _say(f"Wrote both views of {count_of(count, 'scenario')} to {folder / CORPUS}")


@app.command("label")
def label_view(
    folder: Folder,
    view: Annotated[str, Option(metavar="oracle|evidence", help="The one view to work on.")],
    annotator: Annotated[str | None, Option(metavar="NAME", help="Whose labels these are.")] = None,
    scenario: Scenario = None,
    label: Label = None,
    rationale: Rationale = None,
    answers: AnswersFile = None,
) -> None:
    """Make one view's blind bundles or, with --annotator, record labels."""
    from gatebench.suites.audit.study.fields import VIEWS
    from gatebench.suites.audit.study.folder import BUNDLES, open_study
    from gatebench.suites.audit.study.labelling import record_annotations, write_bundles

    view = choose("view", view, VIEWS)
    with open_study(folder) as study, study.locked():
        if annotator is not None:
            given = _answers(answers, scenario, label, rationale)
            record_annotations(study, view, annotator, given)
            done = f"Recorded {count_of(len(given), f'{view} label')} by {annotator.strip()}"
        elif (label, rationale, answers) == (None, None, None):
            count = len(write_bundles(study, view, scenario))
            done = f"Wrote {count_of(count, 'bundle')} to {folder / BUNDLES / view}"
        else:
            raise GatebenchError("a label needs its author. Add --annotator NAME.")
    _say(done)


@app.command()
def adjudicate(
    folder: Folder,
    view: Annotated[
        str | None, Option(metavar="oracle|evidence", help="The view that was decided on.")
    ] = None,
    adjudicator: Annotated[str | None, Option(metavar="NAME", help="Who decided.")] = None,
    scenario: Scenario = None,
    label: Label = None,
    rationale: Rationale = None,
    answers: AnswersFile = None,
) -> None:
    """Record decisions on disagreements, if given, and build the gold set."""
    from gatebench.suites.audit.study.fields import VIEWS
    from gatebench.suites.audit.study.folder import open_study
    from gatebench.suites.audit.study.gold import work_left, write_gold
    from gatebench.suites.audit.study.labelling import record_adjudications

    lines, left = [], ""
    with open_study(folder) as study, study.locked():
        if view is not None and adjudicator is not None:
            given = _answers(answers, scenario, label, rationale)
            record_adjudications(study, choose("view", view, VIEWS), adjudicator, given)
            lines.append(f"Recorded {count_of(len(given), 'decision')} by {adjudicator.strip()}")
            left = work_left(study)
        elif {view, adjudicator, scenario, label, rationale, answers} != {None}:
            raise GatebenchError("a decision needs both --view and --adjudicator. Add them.")
        lines += [f"There is {left}"] if left else _gold_lines(write_gold(study))
    _say(*lines)


@app.command()
def seal(folder: Folder) -> None:
    """Check and seal the study, or recheck its seal. Prints the seal_sha256."""
    from gatebench.suites.audit.study.folder import open_study
    from gatebench.suites.audit.study.sealing import seal_study

    with open_study(folder) as study, study.locked():
        sealed = seal_study(study)
    complain(f"{len(sealed.seal.files()):,} files match the seal of {sealed.seal.sealed_at}.")
    _say(sealed.sha256)


@app.command()
def score(
    folder: Folder,
    predictions: Annotated[Path, Argument(help="One system's verdicts, as a sut_result file.")],
    split: Annotated[str, Option(metavar="held_out|development")] = "held_out",
    form: Annotated[str, Option("--format", metavar="text|json")] = "text",
) -> None:
    """Recheck every sealed byte, then score one system's predictions."""
    from gatebench.base.text import slug
    from gatebench.suites.audit.study.encoding import encode
    from gatebench.suites.audit.study.fields import SPLITS
    from gatebench.suites.audit.study.folder import open_study
    from gatebench.suites.audit.study.scoring import score_study

    split, form = choose("split", slug(split), SPLITS), choose("format", form, ("text", "json"))
    with open_study(folder) as study:
        scored = score_study(study, predictions, split)
    if form == "json":
        emit(encode(scored.report))
    else:
        from gatebench.suites.audit.study.scoring import render_score

        emit(render_score(scored))
    complain(f"Saved as {scored.path}")
    if scored.other_tries:
        complain(
            f"warning: {scored.path.parent} holds {count_of(scored.other_tries, 'other score')} of "
            f"{scored.report.sut_id} on this split. The best of several tries overstates a system."
        )


def _answers(
    file: Path | None, scenario: str | None, label: str | None, rationale: str | None
) -> "Answers":
    from gatebench.suites.audit.study.labelling import one_answer, read_answers

    if file is not None and (scenario, label, rationale) == (None, None, None):
        return read_answers(file)
    if file is not None or scenario is None or label is None or rationale is None:
        raise GatebenchError("give --answers, or else all of --scenario, --label and --rationale.")
    return one_answer(scenario, label, rationale)


def _gold_lines(gold: "GoldSet") -> list[str]:
    verdicts = Counter(record.gold_verdict for record in gold.records)
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(verdicts.items()))
    return [f"Gold set: {counts}"] + [
        f"{view.view} view: {view.ratings:,} labels, pairwise agreement "
        f"{view.pairwise_agreement:.3f}, kappa {view.kappa:.3f}"
        for view in gold.agreement
    ]


def _say(*lines: str) -> None:
    emit("".join(f"{printable(line)}\n" for line in lines))
