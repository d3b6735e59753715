"""What the models make of an open study: the queue's rows, and the open case's overlays."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from napari_skinseg.study import raters
from napari_skinseg.study.folder import Study
from napari_skinseg.workbench.overlays import Shown
from napari_skinseg.workbench.queue import QueueRow, queue_row

if TYPE_CHECKING:
    from napari_skinseg.workbench.bench import Workbench
    from napari_skinseg.workbench.sitting import Sitting


class Review:
    """Shows the predictions that are stored, and asks for the rest. `beside` is a second model's
    version."""

    def __init__(self, bench: "Workbench", sitting: "Sitting") -> None:
        self._bench, self._sitting = bench, sitting
        self._study, self._modelling = sitting.study, sitting.modelling
        self.rows: dict[str, QueueRow] = {}
        self.beside: int | None = None
        self._refusals: set[tuple[int, str]] = set()
        self._modelling.predicted.connect(self._take_predicted)

    def compare_with(self, version: int | None) -> None:
        self.beside = version
        self._bench.overlays.show_beside(None)
        self.fetch_overlays()

    def reload(self) -> None:
        self._refusals.clear()
        shown = self._bench.overlays.shown
        if (shown and shown.token) != self._modelling.token:
            self.fetch_overlays()
        study = self._study
        person = self._sitting.person
        token = self._modelling.token
        self._bench.background.run(
            "queue",
            lambda: [queue_row(study, case, person, token) for case in study.cases],
            self._take_rows,
        )

    def update_row(self, case_id: str) -> None:
        case, current = self._study.case(case_id), self._modelling.current
        row = queue_row(self._study, case, self._sitting.person, self._modelling.token)
        self.rows[case_id] = row
        if current and row.stale and row.status == "approved":
            self._request(current, case_id)
        self._bench.queue_changed.emit(case_id)

    def fetch_overlays(self) -> None:
        bench, case = self._bench, self._sitting.case
        if case is None or self._sitting.blind or bench.labelling.editor is None:
            return
        for lane, version, show in (
            ("prediction", self._modelling.current, bench.overlays.show),
            ("beside", self.beside, bench.overlays.show_beside),
        ):
            if version is not None:
                stored = partial(self._modelling.stored, version, case)
                bench.background.run(
                    lane, stored, partial(self._take_stored, version, case.id, show)
                )
        if len(self._study.annotators(case.id)) > 1:
            compare = partial(_compare_raters, self._study, case.id)
            bench.background.run(
                "raters", compare, lambda found: bench.overlays.show_raters(*found)
            )

    def _request(self, version: int, case_id: str, urgent: bool = False) -> None:
        if (version, case_id) not in self._refusals:
            self._modelling.request(version, [case_id], urgent)

    def _take_stored(
        self, version: int, case_id: str, show: Callable[[Shown], None], shown: Shown | None
    ) -> None:
        if shown is None:
            self._request(version, case_id, urgent=True)
        else:
            show(shown)

    def _take_predicted(self, version: int, case_id: str, problem: str | None) -> None:
        on_screen = self._sitting.is_open(case_id)
        if problem:
            self._refusals.add((version, case_id))
            if on_screen:
                self._bench.say(f"Model v{version} cannot predict this case. {problem}", True)
            return
        shown = self._bench.overlays.shown
        outdated = shown is None or shown.version != self._modelling.current
        if on_screen and (outdated or version == self.beside):
            self.fetch_overlays()
        self.update_row(case_id)

    def _take_rows(self, rows: list[QueueRow]) -> None:
        self.rows = {row.case: row for row in rows}
        if self._modelling.current:
            unfinished_first = sorted(rows, key=lambda row: row.status == "approved")
            self._modelling.request(
                self._modelling.current, [row.case for row in unfinished_first if row.stale]
            )
        self._bench.queue_changed.emit(None)


def _compare_raters(study: Study, case_id: str) -> tuple[list[raters.Agreement], np.ndarray | None]:
    masks = raters.approved_masks(study, case_id)
    return raters.agreements(masks), raters.disagreement(masks) if len(masks) > 1 else None
