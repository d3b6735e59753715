"""An open study: which case is on screen, for whom, and what is known about the others."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.experiments.specs import Spec
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.jobs.files import Job
from napari_skinseg.study import raters, versions
from napari_skinseg.study.annotations import Annotation, recover_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.predictions import store_thumbnail
from napari_skinseg.study.records import CONSENSUS, Case
from napari_skinseg.workbench.autosave import Autosave
from napari_skinseg.workbench.modelling import Modelling
from napari_skinseg.workbench.overlays import Shown
from napari_skinseg.workbench.queue import QueueRow, queue_row

if TYPE_CHECKING:
    from napari_skinseg.workbench.bench import Workbench

_CHECK_SECONDS, _JOB_SECONDS = 0.5, 0.15


@dataclass(frozen=True)
class _Loaded:
    case: Case
    cube: Cube
    digest: Digest


class Sitting:
    """One annotator's time with one study. When `blind`, nothing of the model, the diagnosis or
    other annotators' work is shown."""

    def __init__(self, bench: "Workbench", study: Study) -> None:
        self._bench, self.study = bench, study
        self.annotator = study.manifest.default_annotator or study.manifest.lead_annotator
        self.autosave, self.modelling = Autosave(study), Modelling(study)
        self.case: Case | None = None
        self.blind = False
        self.beside: int | None = None
        self.rows: dict[str, QueueRow] = {}
        self.order: list[str] | None = None
        self._next: _Loaded | None = None
        self._checked = self._followed = 0.0
        self._problem: str | None = None
        self._refusals: set[tuple[int, str]] = set()
        bench.labelling.edited.connect(self._save)
        bench.scene.digested.connect(self._look_ahead)
        self.modelling.predicted.connect(self._take_predicted)
        self.modelling.finished.connect(self._take_finished)
        self.modelling.job_changed.connect(bench.job_changed.emit)

    def close(self) -> None:
        self.leave_case()
        self._bench.background.drop("queue", "next")
        self._bench.labelling.edited.disconnect(self._save)
        self._bench.scene.digested.disconnect(self._look_ahead)
        self.modelling.close()

    def open_case(self, case_id: str) -> None:
        bench, case = self._bench, self.study.case(case_id)
        ready = self._next if self._next and self._next.case == case else None
        self.leave_case(keep_layers=True)
        self.case = case
        try:
            cube = ready.cube if ready else open_case(self.study, case)
            annotation = self._annotation(case)
        except SkinsegError:
            bench.labelling.close()
            bench.scene.close()
            raise
        else:
            bench.scene.open(cube, self.study.digest_folder, ready.digest if ready else None)
            bench.labelling.open(annotation, self.study.classes, self.annotator)
            bench.spectra.set_labels(annotation.labels, self.study.classes)
            self._fetch_overlays()
        finally:
            bench.case_changed.emit()

    def leave_case(self, keep_layers: bool = False) -> None:
        self._bench.labelling.close(keep_layers)
        self._bench.background.drop("prediction", "beside", "raters")
        self._bench.overlays.clear()
        self.case = None

    def step(self, by: int, unapproved: bool = False) -> None:
        """Along the queue's order if one is set. `unapproved` passes over finished cases."""
        if (found := self._neighbour(by, unapproved)) is not None:
            self.open_case(found)
        elif unapproved:
            self._bench.say("Every case is approved. Retrain, or cross-validate in the Review tab.")

    def approve_and_next(self) -> None:
        self._bench.labelling.approve()
        self.step(1, unapproved=True)

    def status(self, case_id: str) -> str:
        waiting = self.autosave.unsaved((case_id, self.annotator))
        if waiting is not None:
            return "approved" if waiting.approved else "draft"
        return self.study.status(case_id, self.annotator)

    def work_as(self, annotator: str, blind: bool) -> None:
        case, name = self.case, " ".join(annotator.split()) or self.annotator
        self.leave_case(keep_layers=True)
        known = {
            each.casefold(): each
            for each in (self.study.manifest.lead_annotator, CONSENSUS, *self.annotators())
        }
        self.annotator, self.blind = known.get(name.casefold(), name), blind
        self.reload()
        if case is not None:
            self.open_case(case.id)

    def annotators(self) -> list[str]:
        return sorted(
            {name for case in self.study.cases for name in self.study.annotators(case.id)}
        )

    def make_consensus(self) -> None:
        """The majority of the approved masks becomes the case's truth, and opens for correction."""
        if self.case is not None:
            self.save_now()
            raters.make_consensus(self.study, self.case.id)
            self.work_as(CONSENSUS, blind=False)

    def update_case(self, **changes: Any) -> None:
        if self.case is not None:
            self.study.update_case(self.case.id, **changes)
            self.reload()

    def start(self, spec: Spec) -> None:
        self.save_now()
        self.modelling.start(spec)

    def restore_model(self, version: int) -> None:
        versions.make_current(self.study, version)
        self.reload()

    def compare_with(self, version: int | None) -> None:
        self.beside = version
        self._bench.overlays.show_beside(None)
        self._fetch_overlays()

    def save_now(self) -> None:
        self._bench.labelling.absorb()
        self.autosave.flush()
        if self.autosave.problem:
            raise SkinsegError(f"Some edits are not saved. {self.autosave.problem}")

    def reload(self) -> None:
        """Catch up with whatever has changed in the study's folder."""
        bench = self._bench
        self.study.reload()
        self.modelling.reload()
        self._refusals.clear()
        if bench.labelling.classes != self.study.classes:
            bench.labelling.set_classes(self.study.classes)
        before, self.case = (
            self.case,
            next(
                (case for case in self.study.cases if self.case and case.id == self.case.id), None
            ),
        )
        shown = bench.overlays.shown
        if self.case and before and (self.case.key, self.case.paths) != (before.key, before.paths):
            self.open_case(self.case.id)
        elif (shown and shown.token) != self.modelling.token:
            self._fetch_overlays()
        study, annotator, token = self.study, self.annotator, self.modelling.token
        bench.background.run(
            "queue",
            lambda: [queue_row(study, case, annotator, token) for case in study.cases],
            self._take_rows,
        )
        bench.study_changed.emit()

    def poll(self) -> None:
        self.modelling.deliver()
        while self.autosave.saved:
            self._update_row(self.autosave.saved.pop(0)[0])
        now = time.monotonic()
        check = now - self._checked > _CHECK_SECONDS
        if now - self._followed > _JOB_SECONDS:
            self._followed = now
            self.modelling.follow_job(look_for_others=check)
        if check:
            self._checked = now
            self._bench.labelling.absorb(finished=not self._bench.is_dragging)
            self._watch_saving()
            if self.study.refresh():
                self.reload()

    def _watch_saving(self) -> None:
        if self.autosave.problem:
            self.autosave.retry()
        if self.autosave.problem != self._problem:
            self._problem = self.autosave.problem
            self._bench.case_changed.emit()
        while self.autosave.clashes:
            case_id, _ = self.autosave.clashes.pop()
            self._bench.say(
                f"Another program changed the mask of {case_id} too. Its version is kept under"
                " History.",
                True,
            )

    def _annotation(self, case: Case) -> Annotation:
        key = case.id, self.annotator
        if (waiting := self.autosave.unsaved(key)) is not None:
            return waiting
        annotation, notice = recover_annotation(self.study, *key)
        if annotation.labels.shape != case.shape[1:]:
            raise SkinsegError(
                f"The stored mask of {case.id} is not the size of its cube. Move it out of"
                f" {self.study.mask_folder(*key)}."
            )
        self.autosave.opened(key, annotation.version)
        if notice:
            self._bench.say(notice, True)
        return annotation

    def _save(self, annotation: Annotation) -> None:
        if self.case is not None:
            self.autosave.save((self.case.id, self.annotator), annotation)
            self._bench.spectra.set_labels(annotation.labels, self.study.classes)

    def _neighbour(self, by: int, unapproved: bool) -> str | None:
        order = self.order or [case.id for case in self.study.cases]
        at = order.index(self.case.id) if self.case and self.case.id in order else -(by > 0)
        turn = (order[(at + by * step) % len(order)] for step in range(1, len(order) + 1))
        return next(
            (case_id for case_id in turn if not unapproved or self.status(case_id) != "approved"),
            None,
        )

    def _look_ahead(self) -> None:
        digest, case = self._bench.scene.digest, self.case
        if case is None or digest is None:
            return
        wanted = self._neighbour(1, unapproved=self.status(case.id) != "approved") or case.id

        def load(following: Case) -> _Loaded | None:
            store_thumbnail(self.study, case, digest.colour)
            with suppress(SkinsegError):
                cube = open_case(self.study, following)
                return _Loaded(following, cube, digest_of(cube, self.study.digest_folder))
            return None

        self._bench.background.run(
            "next", partial(load, self.study.case(wanted)), partial(setattr, self, "_next")
        )

    def _fetch_overlays(self) -> None:
        bench, case = self._bench, self.case
        if case is None or self.blind or bench.labelling.editor is None:
            return
        for lane, version, show in (
            ("prediction", self.modelling.current, bench.overlays.show),
            ("beside", self.beside, bench.overlays.show_beside),
        ):
            if version is not None:
                bench.background.run(
                    lane,
                    partial(self.modelling.stored, version, case),
                    partial(self._take_stored, version, case.id, show),
                )
        if len(self.study.annotators(case.id)) > 1:
            bench.background.run(
                "raters",
                partial(_compare_raters, self.study, case.id),
                lambda found: bench.overlays.show_raters(*found),
            )

    def _take_stored(
        self, version: int, case_id: str, show: Callable[[Shown | None], None], shown: Shown | None
    ) -> None:
        if shown is not None:
            show(shown)
        elif (version, case_id) not in self._refusals:
            self.modelling.request(version, [case_id], urgent=True)

    def _take_predicted(self, version: int, case_id: str, problem: str | None) -> None:
        on_screen = self.case is not None and self.case.id == case_id
        if problem:
            self._refusals.add((version, case_id))
            if on_screen:
                self._bench.say(f"Model v{version} cannot predict this case. {problem}", True)
            return
        shown = self._bench.overlays.shown
        if on_screen and (
            version == self.beside or not shown or shown.version != self.modelling.current
        ):
            self._fetch_overlays()
        self._update_row(case_id)

    def _take_finished(self, job: Job) -> None:
        self._bench.say(job.message, job.state == "failed")
        self.reload()
        self._bench.job_finished.emit(job)

    def _take_rows(self, rows: list[QueueRow]) -> None:
        self.rows = {row.case: row for row in rows}
        if self.modelling.current:
            waiting = sorted(
                (row for row in rows if row.stale), key=lambda row: row.status == "approved"
            )
            self.modelling.request(self.modelling.current, [row.case for row in waiting])
        self._bench.queue_changed.emit(None)

    def _update_row(self, case_id: str) -> None:
        current = self.modelling.current
        row = self.rows[case_id] = queue_row(
            self.study, self.study.case(case_id), self.annotator, self.modelling.token
        )
        if (
            current
            and row.stale
            and row.status == "approved"
            and (current, case_id) not in self._refusals
        ):
            self.modelling.request(current, [case_id])
        self._bench.queue_changed.emit(case_id)


def _compare_raters(study: Study, case_id: str) -> tuple[list[raters.Agreement], np.ndarray | None]:
    masks = raters.approved_masks(study, case_id)
    return raters.agreements(masks), raters.disagreement(masks) if len(masks) > 1 else None
