"""What the models make of an open study: the queue's rows, and what lies beside the open mask."""

from functools import partial
from typing import Any

from psygnal import Signal

from napari_skinseg.study import raters
from napari_skinseg.study.folder import Study
from napari_skinseg.workbench.background import Tasks
from napari_skinseg.workbench.case_session import CaseSession
from napari_skinseg.workbench.modelling import Modelling, ModelPrediction
from napari_skinseg.workbench.queue import QueueRow, queue_row


class Review:
    """Shows the predictions that are stored, and asks for the rest.

    `beside` is a second model's version. `rows_changed` carries a case's id, or None for all.
    """

    rows_changed = Signal(object)

    def __init__(self, study: Study, modelling: Modelling, tasks: Tasks) -> None:
        self._study = study
        self._modelling = modelling
        self._tasks = tasks
        self._annotator: str | None = None
        self._refused: set[tuple[int, str]] = set()
        self.rows: dict[str, QueueRow] = {}
        self.beside: int | None = None
        modelling.predicted.connect(self._take_predicted)

    @property
    def labelled(self) -> int:
        return sum(row.status != "unlabelled" for row in self.rows.values())

    def reload(self, annotator: str | None) -> None:
        self._annotator = annotator
        self._refused.clear()
        study, token = self._study, self._modelling.token
        if annotator is not None:
            self._tasks.run(
                "queue",
                lambda: [queue_row(study, case, annotator, token) for case in study.cases],
                self._take_rows,
            )

    def update_row(self, case_id: str) -> None:
        if self._annotator is None:
            return
        case, current = self._study.case(case_id), self._modelling.current
        row = queue_row(self._study, case, self._annotator, self._modelling.token)
        self.rows[case_id] = row
        if current and row.stale and row.status == "approved":
            self._request(current, case_id)
        self.rows_changed.emit(case_id)

    def fetch_comparisons(self, session: CaseSession, retry: bool) -> None:
        """Bring in the predictions and other annotators' masks. `retry` forgets refusals."""
        case = self._study.case(session.case_id)
        if retry:
            self._refused = {each for each in self._refused if each[1] != case.id}
        wanted = {"prediction": self._modelling.current, "other_prediction": self.beside}
        for field, version in wanted.items():
            shown = getattr(session.comparisons, field)
            if version is None:
                session.tasks.cancel(field)
                session.compare(**{field: None})
            elif shown is None or shown.version != version:
                stored = partial(self._modelling.stored, version, case)
                session.tasks.run(
                    field, stored, partial(self._take_stored, session, field, version)
                )
        if len(self._study.annotators(case.id)) > 1:
            compare = partial(_compare_readers, self._study, case.id)
            session.tasks.run("readers", compare, lambda found: session.compare(**found))

    def _request(self, version: int, case_id: str, urgent: bool = False) -> None:
        if (version, case_id) not in self._refused:
            self._modelling.request(version, [case_id], urgent)

    def _take_stored(
        self, session: CaseSession, field: str, version: int, found: ModelPrediction | None
    ) -> None:
        if found is None:
            self._request(version, session.case_id, urgent=True)
        else:
            session.compare(**{field: found})

    def _take_predicted(self, version: int, case_id: str, problem: str | None) -> None:
        if problem:
            self._refused.add((version, case_id))
        else:
            self.update_row(case_id)

    def _take_rows(self, rows: list[QueueRow]) -> None:
        self.rows = {row.case: row for row in rows}
        if self._modelling.current:
            unfinished_first = sorted(rows, key=lambda row: row.status == "approved")
            self._modelling.request(
                self._modelling.current, [row.case for row in unfinished_first if row.stale]
            )
        self.rows_changed.emit(None)


def _compare_readers(study: Study, case_id: str) -> dict[str, Any]:
    masks = raters.approved_masks(study, case_id)
    named = {study.annotator_name(annotator): mask for annotator, mask in masks.items()}
    return {
        "readers": {name: mask.labels for name, mask in named.items()},
        "agreements": raters.agreements(named),
    }
