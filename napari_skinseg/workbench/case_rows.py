"""One row of the case list, and the fields and filters that read it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from napari_skinseg.assist import starter
from napari_skinseg.study import predictions
from napari_skinseg.study.folder import Study
from napari_skinseg.study.quality import FIGURES, Quality
from napari_skinseg.study.records import Case, Lesion, Status
from napari_skinseg.workbench.identity import Identity

# Annotators whose lesions overlap less than this are worth a look.
_DISAGREEING_DICE = 0.85


@dataclass(frozen=True)
class Outliner:
    """A model version, or the starter. It outlines no unfinished case that is `held_out`."""

    version: int
    token: str
    held_out: frozenset[str] = frozenset()


@dataclass(frozen=True)
class CaseListRow:
    """`status` is the annotator's own, and `readings` everyone's, by name.

    `agreement` is the lowest Dice between two annotators. `doubt` is that of the `outliner`, whose
    outline the case opens with, and a `stale` row waits for it. A blind annotator's has none.
    `quality` is filled in only while the list is sorted by one of its figures.
    """

    case: Case
    status: Status
    readings: dict[str, Status]
    truth_approved: bool
    assigned: tuple[str, ...]
    is_mine: bool
    removed: bool = False
    outliner: Outliner | None = None
    dice: float | None = None
    doubt: float | None = None
    agreement: float | None = None
    stale: bool = False
    quality: Quality | None = None

    @property
    def disputed(self) -> bool:
        """Whether the model strongly disagrees with the approved mask."""
        return self.dice is not None and self.dice < predictions.DISPUTED_DICE

    @property
    def counts(self) -> bool:
        return not (self.removed or self.case.excluded)

    @property
    def is_shared(self) -> bool:
        """Whether the case is assigned, or has a mask that is not the annotator's own."""
        return bool(self.assigned) or len(self.readings) > (self.status != "unlabelled")

    @property
    def state(self) -> str:
        return "removed" if self.removed else "excluded" if self.case.excluded else self.status


def without_answers(case: Case) -> Case:
    """What a blind annotator may see of a case."""
    hidden: dict[str, Any] = {"lesions": [Lesion()], "columns": {}, "flag": None, "test": False}
    return case.model_copy(update=hidden | {"excluded": case.excluded and "the reason is hidden"})


def case_row(
    study: Study, case: Case, identity: Identity, model: Outliner | None, removed: bool
) -> CaseListRow:
    """`model` is the study's current one."""
    statuses = study.statuses(case.id)
    assigned = [study.person(each) for each in case.assigned]
    row = CaseListRow(
        without_answers(case) if identity.blind else case,
        statuses.get(identity.annotator, "unlabelled"),
        {study.annotator_name(each): status for each, status in statuses.items()},
        statuses.get(study.truth_among(statuses)) == "approved",
        tuple(map(study.annotator_name, assigned)),
        identity.annotator in assigned,
        removed,
    )
    if identity.blind:
        return row
    if model is None or (case.id in model.held_out and not row.truth_approved):
        return _with_starters_doubt(study, row)
    score = predictions.load_score(study, model.token, case)
    fresh = score is not None and score.truth == predictions.truth_name(study, case.id)
    return replace(
        row,
        outliner=model,
        dice=score.dice if score and fresh else None,
        doubt=score.doubt if score else None,
        stale=row.counts and not fresh,
    )


def _with_starters_doubt(study: Study, row: CaseListRow) -> CaseListRow:
    """The starter has not learnt the study's ways, so it is no judge of a finished mask."""
    outliner = Outliner(predictions.STARTER_VERSION, starter.card().token)
    if row.status == "approved":
        return replace(row, outliner=outliner)
    score = predictions.load_score(study, outliner.token, row.case)
    doubt = score.doubt if score else None
    return replace(row, outliner=outliner, doubt=doubt, stale=row.counts and score is None)


def tallied(names: Iterable[str | None]) -> str:
    """Each name once, with its number if it repeats: "nevus (12), melanoma"."""
    present = list(filter(None, names))
    if len(present) < 2:  # Nearly every case, and a list can have tens of thousands.
        return "".join(present)
    counts = Counter(present).items()
    return ", ".join(name if count == 1 else f"{name} ({count})" for name, count in counts)


Field = Callable[[CaseListRow], Any]


def _quality_field(name: str) -> Field:
    return lambda row: row.quality and row.quality.shown(name)


QUALITY_FIELDS = {title: _quality_field(name) for name, (title, _) in FIGURES.items()}

DOUBT = "Doubt"

# What a blind annotator may see.
OPEN_FIELDS: dict[str, Field] = {
    "Case": lambda row: row.case.name,
    "Status": lambda row: row.state,
    "Patient": lambda row: row.case.patient,
    "Date": lambda row: row.case.date and row.case.date.isoformat(),
    "Assigned": lambda row: ", ".join(row.assigned),
}
FIELDS: dict[str, Field] = OPEN_FIELDS | {
    "Diagnosis": lambda row: tallied(each.diagnosis for each in row.case.lesions),
    "Lesion": lambda row: ", ".join(each.name for each in row.case.lesions if each.name),
    "Split": lambda row: "test" if row.case.test else None,
    "Reader": lambda row: ", ".join(
        name for name, each in row.readings.items() if each == "approved"
    ),
    "Agreement": lambda row: row.agreement,
    DOUBT: lambda row: row.doubt,
    "Dice": lambda row: row.dice,
    "Note": lambda row: "; ".join(filter(None, [row.case.flag, row.case.excluded])),
    **QUALITY_FIELDS,
}

ALL_CASES = "All cases"
DISPUTED = "Model is wrong"
REMOVED = "Removed"
OPEN_FILTERS: dict[str, Field] = {
    ALL_CASES: lambda row: True,
    "Unlabelled": lambda row: row.state == "unlabelled",
    "Drafts": lambda row: row.state == "draft",
    "Approved": lambda row: row.state == "approved",
    "Assigned to me": lambda row: row.is_mine,
}
FILTERS: dict[str, Field] = OPEN_FILTERS | {
    "Assigned, not yet read": lambda row: any(
        row.readings.get(name) != "approved" for name in row.assigned
    ),
    "Readers disagree": lambda row: row.agreement is not None and row.agreement < _DISAGREEING_DICE,
    DISPUTED: lambda row: row.disputed and row.counts,
    "Flagged": lambda row: row.case.flag,
    "Test set": lambda row: row.case.test,
    "Excluded": lambda row: row.case.excluded,
    REMOVED: lambda row: True,
}

# The fields and filters that mean nothing in a one-person study, and those that need a model.
ABOUT_READERS = {
    "Assigned",
    "Reader",
    "Agreement",
    "Assigned to me",
    "Assigned, not yet read",
    "Readers disagree",
}
ABOUT_MODEL = {"Dice", DISPUTED}


def column_field(title: str) -> Field:
    return lambda row: row.case.columns.get(title)
