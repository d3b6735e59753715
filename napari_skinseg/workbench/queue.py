"""The review queue: one row a case."""

from dataclasses import dataclass
from pathlib import Path

from napari_skinseg.study import predictions
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import Case, Status

DISPUTED_DICE = 0.6


@dataclass(frozen=True)
class QueueRow:
    """`status` is that of the annotator at work. `stale` rows wait for the model's verdict."""

    case: str
    name: str
    patient: str | None
    status: Status
    dice: float | None
    doubt: float | None
    flag: str | None
    thumbnail: Path
    stale: bool

    @property
    def disputed(self) -> bool:
        """Whether the model strongly disagrees with the approved mask."""
        return self.dice is not None and self.dice < DISPUTED_DICE


def queue_row(study: Study, case: Case, annotator: str, model: str | None) -> QueueRow:
    """`model` is the current model's token."""
    verdict = predictions.load_verdict(study, model, case) if model else None
    fresh = verdict is not None and verdict.truth == predictions.truth_name(study, case.id)
    return QueueRow(
        case.id,
        case.name,
        case.patient,
        study.status(case.id, annotator),
        verdict.dice if verdict and fresh else None,
        verdict.doubt if verdict else None,
        case.flag,
        predictions.thumbnail_path(study, case),
        stale=bool(model) and not fresh,
    )
