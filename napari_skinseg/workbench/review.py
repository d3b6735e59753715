"""Getting the models' predictions, and the other annotators' masks, for the open case."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from psygnal import Signal

from napari_skinseg.jobs.predictor import Request
from napari_skinseg.study import agreement
from napari_skinseg.study.folder import Study
from napari_skinseg.study.predictions import STARTER_VERSION
from napari_skinseg.workbench.case_list import CaseList
from napari_skinseg.workbench.case_rows import DOUBT, CaseListRow
from napari_skinseg.workbench.case_session import CaseSession
from napari_skinseg.workbench.modelling import Modelling, ModelPrediction


class Review:
    """Shows the predictions that are stored, and asks for the rest.

    A study's model scores every case unasked. The starter waits until its doubt is wanted.
    """

    said = Signal(str, bool)

    def __init__(self, study: Study, modelling: Modelling, cases: CaseList) -> None:
        self._study = study
        self._modelling = modelling
        self._cases = cases
        self._refused: set[tuple[int, str]] = set()
        self._session: CaseSession | None = None
        self._beside: int | None = None
        self._is_doubt_wanted = False
        modelling.predicted.connect(self._take_predicted)
        cases.loaded.connect(self._request_stale)
        cases.changed.connect(self._follow_row)

    @property
    def beside(self) -> int | None:
        """The version that is shown beside the current model, while it is another that exists."""
        is_other = self._beside in self._modelling.cards and self._beside != self._modelling.current
        return self._beside if is_other else None

    def compare_with(self, version: int | None) -> None:
        self._beside = version
        self.refresh()

    def score_cases(self) -> None:
        """Ask for every doubt that is missing. A case that failed is tried again."""
        self._is_doubt_wanted = True
        self._request_stale()
        self._score_open_case()

    def request(self, version: int, case_id: str, urgent: bool = False) -> None:
        if (version, case_id) not in self._refused:
            self._modelling.request([(version, case_id)], urgent)

    def show(self, session: CaseSession | None) -> None:
        """Fill this case's comparisons from now on. A prediction that failed is tried again."""
        self._session = session
        if session is not None:
            self._refused = {each for each in self._refused if each[1] != session.case_id}
        self.refresh()
        self._score_open_case()

    def refresh(self) -> None:
        if (session := self._session) is None:
            return
        case = self._study.case(session.case_id)
        wanted = {"prediction": self._modelling.current, "other_prediction": self.beside}
        if self._modelling.is_held_out_and_unfinished(case.id):
            wanted = dict.fromkeys(wanted)
        for field, version in wanted.items():
            shown = getattr(session.comparisons, field)
            if version is None:
                session.tasks.cancel(field)
                if shown is not None:
                    session.compare(**{field: None})
            elif shown is None or shown.version != version:
                stored = partial(self._modelling.stored, version, case)
                session.tasks.run(
                    field, stored, partial(self._take_stored, session, field, version)
                )
        self._announce_awaited(session, wanted["prediction"])
        if len(self._study.annotators(case.id)) > 1:
            compare = partial(_compare_annotators, self._study, case.id)
            session.tasks.run("annotators", compare, lambda found: session.compare(**found))

    def _announce_awaited(self, session: CaseSession, version: int | None) -> None:
        shown = session.comparisons.prediction
        has_come = shown is not None and shown.version == version
        has_failed = (version, session.case_id) in self._refused
        session.await_model(None if has_come or has_failed else version)

    def _take_stored(
        self, session: CaseSession, field: str, version: int, found: ModelPrediction | None
    ) -> None:
        if found is None:
            self.request(version, session.case_id, urgent=True)
        else:
            session.compare(**{field: found})
            if field == "prediction":
                session.await_model(None)

    def _take_predicted(self, version: int, case_id: str, problem: str | None) -> None:
        if problem:
            self._refused.add((version, case_id))
        else:
            self._cases.update([case_id])
        if (session := self._session) is None:
            return
        is_open = session.case_id == case_id and version != STARTER_VERSION
        # A predictor that dies on another case drops the request for this one too.
        if is_open or (problem and session.awaited_model):
            self.refresh()
        if is_open and problem:
            self.said.emit(f"Model v{version} cannot outline this case. {problem}", True)

    @property
    def _is_scoring(self) -> bool:
        return self._is_doubt_wanted or self._modelling.current is not None

    def _due(self, rows: Iterable[CaseListRow | None]) -> list[Request]:
        """What to ask for. Rows that are still being read again may name the last model."""
        versions = (STARTER_VERSION, self._modelling.current) if self._is_scoring else ()
        return [
            (row.outliner.version, row.case.id)
            for row in rows
            if row and row.stale and row.outliner and row.outliner.version in versions
        ]

    def _score_open_case(self) -> None:
        if self._session is not None:
            for request in self._due([self._cases.rows.get(self._session.case_id)]):
                self.request(*request, urgent=True)

    def _follow_row(self, case_id: str | None) -> None:
        if self._cases.query.sort == DOUBT and not self._is_scoring:
            self.score_cases()
        row = self._cases.rows.get(case_id or "")
        if row and (row.truth_approved or row.doubt is None):
            for request in self._due([row]):
                self.request(*request)

    def _request_stale(self) -> None:
        self._refused.clear()
        rows = sorted(self._cases.rows.values(), key=lambda row: row.status == "approved")
        self._modelling.request(self._due(rows))


def _compare_annotators(study: Study, case_id: str) -> dict[str, Any]:
    masks = agreement.approved_masks(study, case_id)
    named = {study.annotator_name(annotator): mask for annotator, mask in masks.items()}
    return {
        "annotators": {name: mask.labels for name, mask in named.items()},
        "agreements": agreement.agreements(named, study.case(case_id).pixel_mm),
    }
