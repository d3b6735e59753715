"""Which case an annotator gets next."""

from collections.abc import Iterable
from itertools import chain, islice

from napari_skinseg.study.folder import Study
from napari_skinseg.workbench.autosave import Autosave
from napari_skinseg.workbench.case_list import CaseList

_MOST_SEARCHED = 2000


class WorkOrder:
    """It follows the case list, and keeps to the annotator's assigned cases if they have any."""

    def __init__(self, study: Study, cases: CaseList, autosave: Autosave) -> None:
        self._study = study
        self._cases = cases
        self._autosave = autosave

    def first(self, annotator: str) -> str:
        """The first unfinished case, else the first case. The study must have one."""
        assigned = [case for case in self._study.cases if annotator in case.assigned]
        ids = [case.id for case in (assigned or self._study.cases)[:_MOST_SEARCHED]]
        return self._first_unfinished(ids, annotator) or ids[0]

    def next_unfinished(self, case_id: str | None, annotator: str) -> str | None:
        others = (each for each in self._cases.following(case_id, 1) if each != case_id)
        return self._first_unfinished(others, annotator)

    def likely_next(self, case_id: str, annotator: str) -> str | None:
        """Someone who is labelling goes to an unfinished case, and someone browsing to the next."""
        ahead = self._cases.following(case_id, 1)
        if self._autosave.status((case_id, annotator)) == "approved":
            return next(ahead, None)
        return self._first_unfinished(islice(ahead, _MOST_SEARCHED), annotator)

    def after_removed(self, case_id: str) -> str | None:
        removed = {case.id for case in self._study.manifest.removed}
        others = chain(self._cases.following(case_id, 1), (case.id for case in self._study.cases))
        return next((each for each in others if each not in removed), None)

    def _first_unfinished(self, ids: Iterable[str], annotator: str) -> str | None:
        return next((each for each in ids if self._is_unfinished(each, annotator)), None)

    def _is_unfinished(self, case_id: str, annotator: str) -> bool:
        if (row := self._cases.rows.get(case_id)) is not None:
            is_anothers = self._cases.tally["mine"] > 0 and not row.is_mine
            if is_anothers or row.status == "approved":
                return False
        if self._study.case(case_id).excluded:
            return False
        # A row can be behind an edit that is not saved yet.
        return self._autosave.status((case_id, annotator)) != "approved"
