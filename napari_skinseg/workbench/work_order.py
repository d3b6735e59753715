"""Which case an annotator gets next."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import NamedTuple

from napari_skinseg.errors import SkinsegError
from napari_skinseg.study.folder import Study
from napari_skinseg.workbench.autosave import Autosave
from napari_skinseg.workbench.case_list import CaseList
from napari_skinseg.workbench.case_rows import ALL_CASES, DISPUTED, DOUBT, CaseListRow

NARROWED = "A search, filter or assignment leaves some cases out."

_ALL_DONE = "No unfinished case is left, and this one is approved already."
_MOST_SEARCHED = 2000


class NextCase(NamedTuple):
    """The case to open, and anything to say about the choice."""

    case_id: str
    caveat: str = ""


@dataclass(frozen=True)
class Queue:
    """The `next` cases to review, and how many of all that wait are `scored` or `unscored`.

    It `is_narrowed` if a search, a filter or the annotator's assignment leaves cases out.
    """

    next: list[str]
    scored: int
    unscored: int
    is_narrowed: bool

    @property
    def caveat(self) -> str:
        """Why the first may not be the most doubtful, while scoring is unfinished."""
        counts = f"only {self.scored:,} of {self.scored + self.unscored:,} were scored"
        return f"A more doubtful case may be waiting, as {counts}." if self.unscored else ""


class WorkOrder:
    """It follows the case list, and keeps to the annotator's assigned cases if they have any."""

    def __init__(self, study: Study, cases: CaseList, autosave: Autosave) -> None:
        self._study = study
        self._cases = cases
        self._autosave = autosave
        self._passed: dict[str, int] = {}
        self._turns = count(1)

    @property
    def is_by_doubt(self) -> bool:
        """Whether the `queue` gives the next case, wherever the open one is in the list."""
        return self._cases.query.sort == DOUBT and self._cases.query.descending

    def go_by_doubt(self) -> None:
        self._cases.choose(sort=DOUBT, descending=True)

    def start_queue(self) -> NextCase:
        """Sort by doubt, and give the most doubtful unfinished case, else that of all."""
        self.go_by_doubt()
        self._passed.clear()
        queue = self.queue(None)
        if queue.scored:
            caveat = f"{queue.caveat} {NARROWED if queue.is_narrowed else ''}"
            return NextCase(queue.next[0], caveat.strip())
        if queue.unscored or not self._cases.rows:
            raise SkinsegError("No case is scored yet. The Review tab shows them as they come.")
        raise SkinsegError("No case in the list is left to review.")

    def start_disputed(self) -> NextCase | None:
        """List the cases that the model gets wrong, and give the worst."""
        self._cases.choose(search="", only=DISPUTED, sort="Dice", descending=False)
        return self.step(None, 1)

    def step(self, case_id: str | None, by: int) -> NextCase | None:
        """The next or the previous case of the list, or the way back through the queue."""
        back = self._came_from(case_id) if by < 0 and self.is_by_doubt else None
        found = back or next(self._cases.following(case_id, by), None)
        return NextCase(found) if found else None

    def advance(self, case_id: str | None) -> NextCase | None:
        """If the order is by doubt, put this case at the back of the queue and give the first."""
        if not self.is_by_doubt:
            return None
        if case_id:
            self._passed[case_id] = next(self._turns)
        queue = self.queue(case_id)
        if not queue.next:
            return None
        done = _ALL_DONE if self._cases.rows[queue.next[0]].status == "approved" else ""
        return NextCase(queue.next[0], f"{done} {queue.caveat}".strip())

    def after_approved(self, case_id: str, annotator: str) -> NextCase | None:
        if self._cases.query.only == DISPUTED:  # That list holds no unfinished case to go on to.
            self._cases.choose(only=ALL_CASES)
        if queued := self.advance(case_id):
            return queued
        others = (each for each in self._cases.following(case_id, 1) if each != case_id)
        found = self._first_unfinished(others, annotator)
        return NextCase(found) if found else None

    def queue(self, case_id: str | None, length: int = 1) -> Queue:
        """The unfinished cases after this one, most doubtful first.

        With none, it goes once through the approved.
        """
        cases = self._cases
        listed = [row for row in map(cases.rows.get, cases.shown) if row and row.counts]
        listed = [row for row in listed if self._is_mine(row)]
        waiting = [row for row in listed if row.status != "approved"]
        if all(row.case.id == case_id for row in waiting):
            unseen = (row for row in listed if row.case.id not in self._passed)
            waiting = [row for row in unseen if row.stale or row.doubt is not None]
        others = (row for row in waiting if row.case.id != case_id)
        first = heapq.nsmallest(length, others, key=self._place_in_queue)
        scored = sum(row.doubt is not None for row in waiting)
        is_narrowed = cases.query.search or cases.query.only != ALL_CASES or cases.tally["mine"]
        ids = [row.case.id for row in first]
        return Queue(ids, scored, len(waiting) - scored, bool(is_narrowed))

    def first(self, annotator: str) -> str:
        """The first unfinished case, else the first case. The study must have one."""
        assigned = [case for case in self._study.cases if annotator in case.assigned]
        ids = [case.id for case in (assigned or self._study.cases)[:_MOST_SEARCHED]]
        return self._first_unfinished(ids, annotator) or ids[0]

    def likely_next(self, case_id: str, annotator: str) -> str | None:
        """Someone who is labelling goes to an unfinished case, and someone browsing to the next."""
        if self.is_by_doubt:
            return next(iter(self.queue(case_id).next), None)
        ahead = self._cases.following(case_id, 1)
        if self._autosave.status((case_id, annotator)) == "approved":
            return next(ahead, None)
        return self._first_unfinished(islice(ahead, _MOST_SEARCHED), annotator)

    def after_removed(self, case_id: str) -> str | None:
        removed = {case.id for case in self._study.manifest.removed}
        others = chain(self._cases.following(case_id, 1), (case.id for case in self._study.cases))
        return next((each for each in others if each not in removed), None)

    def _came_from(self, case_id: str | None) -> str | None:
        """The case that was left before this one, on the way through the queue."""
        turn = self._passed.get(case_id or "", math.inf)
        earlier = [each for each in self._cases.shown if self._passed.get(each, turn) < turn]
        return max(earlier, key=self._passed.__getitem__, default=None)

    def _first_unfinished(self, ids: Iterable[str], annotator: str) -> str | None:
        return next((each for each in ids if self._is_unfinished(each, annotator)), None)

    def _place_in_queue(self, row: CaseListRow) -> tuple[int, bool, float]:
        return self._passed.get(row.case.id, 0), row.doubt is None, -(row.doubt or 0)

    def _is_mine(self, row: CaseListRow) -> bool:
        return row.is_mine or not self._cases.tally["mine"]

    def _is_unfinished(self, case_id: str, annotator: str) -> bool:
        row = self._cases.rows.get(case_id)
        if row is not None and (row.status == "approved" or not self._is_mine(row)):
            return False
        if self._study.case(case_id).excluded:
            return False
        # A row can be behind an edit that is not saved yet.
        return self._autosave.status((case_id, annotator)) != "approved"
