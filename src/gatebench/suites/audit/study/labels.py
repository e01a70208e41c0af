"""Who said what about which view. Every label enters here, so roles stay apart."""

from gatebench.base.errors import GatebenchError
from gatebench.suites.audit.study.artifacts import Adjudication, Annotation, Preregistration
from gatebench.suites.audit.study.encoding import read_list
from gatebench.suites.audit.study.fields import LABELS, identity, quoted
from gatebench.suites.audit.study.folder import ADJUDICATIONS, ANNOTATIONS, Study
from gatebench.suites.audit.study.registration import require_in_time, require_same_study

# A scenario and one of its views.
Item = tuple[str, str]

_LABELLED, _ADJUDICATED = "labelled", "adjudicated"


class Labels:
    """The study's stored labels, none of them later than `end`, and those added since."""

    def __init__(self, study: Study, plan: Preregistration, end: str) -> None:
        self.plan, self.end = plan, end
        self.annotations: list[Annotation] = []
        self.by_item: dict[Item, list[Annotation]] = {}
        self.adjudications: dict[Item, Adjudication] = {}
        self._roles: dict[tuple[str, str], tuple[str, str, str]] = {}
        if study.has(ANNOTATIONS):
            for place, annotation in read_list(study.path(ANNOTATIONS), Annotation):
                self.annotate(annotation, place)
        if study.has(ADJUDICATIONS):
            for place, adjudication in read_list(study.path(ADJUDICATIONS), Adjudication):
                self.adjudicate(adjudication, place)

    def annotate(self, annotation: Annotation, place: str) -> None:
        self._admit(annotation, annotation.label, place)
        self._take_role(annotation, annotation.annotator_id, _LABELLED, place)
        self.annotations.append(annotation)
        self.by_item.setdefault((annotation.scenario_id, annotation.view), []).append(annotation)

    def adjudicate(self, adjudication: Adjudication, place: str) -> None:
        scenario, view = item = adjudication.scenario_id, adjudication.view
        self._admit(adjudication, adjudication.final_label, place)
        if item in self.adjudications:
            raise GatebenchError(
                f"{place}: duplicate adjudication of the {view} view of '{scenario}'. "
                f"To correct the first, edit {ADJUDICATIONS}."
            )
        if len(self.given(item)) < 2:
            raise GatebenchError(
                f"{place}: needless adjudication: no labels of the {view} view of '{scenario}' "
                "disagree. Adjudicate disagreements only."
            )
        self._take_role(adjudication, adjudication.adjudicator_id, _ADJUDICATED, place)
        self.adjudications[item] = adjudication

    def given(self, item: Item) -> list[str]:
        """The distinct labels."""
        return sorted({annotation.label for annotation in self.by_item.get(item, [])})

    def final(self, item: Item) -> str:
        if item in self.adjudications:
            return self.adjudications[item].final_label
        (agreed,) = self.given(item)
        return agreed

    def _admit(self, entry: Annotation | Adjudication, label: str, place: str) -> None:
        require_same_study(self.plan, entry.study_id, place)
        require_in_time(self.plan, entry.created_at, self.end, f"{place}: created_at")
        if label not in LABELS[entry.view]:
            raise GatebenchError(
                f"{place}: {quoted(label)} is not a label of the {entry.view} view. "
                f"Use one of {', '.join(LABELS[entry.view])}."
            )

    def _take_role(
        self, entry: Annotation | Adjudication, name: str, role: str, place: str
    ) -> None:
        key = entry.scenario_id, identity(name)
        if key not in self._roles:
            self._roles[key] = name, role, entry.view
            return
        known_as, earlier_role, earlier_view = self._roles[key]
        if earlier_role != role:
            rule = "An adjudicator must not be one of the scenario's annotators. Ask someone else."
        elif earlier_view != entry.view:
            rule = "One identity must not label both views of a scenario. Ask someone else."
        else:
            rule = f"This is a duplicate label. To correct the first, edit {ANNOTATIONS}."
        alias = "" if known_as == name else f" (as {quoted(known_as)})"
        raise GatebenchError(
            f"{place}: {quoted(name)} has already {earlier_role} the {earlier_view} view of "
            f"'{entry.scenario_id}'{alias}. {rule}"
        )
