"""An open study: which case is on screen, and for whom."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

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
from napari_skinseg.workbench.review import Review

if TYPE_CHECKING:
    from napari_skinseg.workbench.bench import Workbench

_CHECK_SECONDS, _JOB_SECONDS = 0.5, 0.15


@dataclass(frozen=True)
class _Loaded:
    case: Case
    cube: Cube
    digest: Digest


class Sitting:
    """One `person`'s time with one study. When `blind`, nothing of the model, the diagnosis or
    other annotators' work is shown."""

    def __init__(self, bench: "Workbench", study: Study) -> None:
        self._bench, self.study = bench, study
        self.person = study.manifest.default_annotator or study.manifest.lead_annotator
        self.autosave, self.modelling = Autosave(study), Modelling(study)
        self.case: Case | None = None
        self.blind = False
        self.review = Review(bench, self)
        self.order: list[str] | None = None
        self._next: _Loaded | None = None
        self._checked = self._followed = 0.0
        self._problem: str | None = None
        self._on_consensus = False
        bench.labelling.edited.connect(self._save)
        bench.scene.digested.connect(self._look_ahead)
        self.modelling.finished.connect(self._take_finished)
        self.modelling.job_changed.connect(bench.job_changed.emit)

    @property
    def annotator(self) -> str:
        """Whose mask is on screen."""
        return CONSENSUS if self._on_consensus else self.person

    def close(self) -> None:
        self.leave_case()
        self._bench.background.drop("queue", "next")
        self._bench.labelling.edited.disconnect(self._save)
        self._bench.scene.digested.disconnect(self._look_ahead)
        self.modelling.close()

    def open_case(self, case_id: str, consensus: bool = False) -> None:
        """The person's own mask, or else the `consensus`, which stays only until another case
        opens."""
        bench, case = self._bench, self.study.case(case_id)
        ready = self._next if self._next and self._next.case == case else None
        consensus |= self._on_consensus and self.is_open(case_id)
        self.leave_case(keep_layers=True)
        self.case, self._on_consensus = case, consensus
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
            self.review.fetch_overlays()
        finally:
            bench.case_changed.emit()

    def leave_case(self, keep_layers: bool = False) -> None:
        self._bench.labelling.close(keep_layers)
        self._bench.background.drop("prediction", "beside", "raters")
        self._bench.overlays.clear()
        self.case, self._on_consensus = None, False

    def step(self, by: int, unapproved: bool = False) -> None:
        """Along the queue's order if one is set. `unapproved` passes over finished cases."""
        if (found := self._neighbour(by, unapproved)) is not None:
            self.open_case(found)
        elif unapproved:
            self._bench.say("Every case is approved. Retrain, or cross-validate in the Review tab.")

    def approve_and_next(self) -> None:
        self._bench.labelling.approve()
        self.step(1, unapproved=True)

    def is_open(self, case_id: str) -> bool:
        return self.case is not None and self.case.id == case_id

    def status(self, case_id: str) -> str:
        annotator = self.annotator if self.is_open(case_id) else self.person
        waiting = self.autosave.unsaved((case_id, annotator))
        if waiting is not None:
            return "approved" if waiting.approved else "draft"
        return self.study.status(case_id, annotator)

    def work_as(self, annotator: str, blind: bool) -> None:
        """As `CONSENSUS`, only on the open case, and only if it has one."""
        case, name = self.case, " ".join(annotator.split()) or self.annotator
        known = (*self.annotators(), self.study.manifest.lead_annotator, CONSENSUS)
        name = {each.casefold(): each for each in known}.get(name.casefold(), name)
        consensus = name == CONSENSUS
        if consensus and not (case and CONSENSUS in self.study.annotators(case.id)):
            raise SkinsegError("This case has no consensus yet. Make one in the Review tab.")
        self.leave_case(keep_layers=True)
        self.person, self.blind = self.person if consensus else name, blind
        self.reload()
        if case is not None:
            self.open_case(case.id, consensus)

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

    def save_now(self) -> None:
        self._bench.labelling.absorb()
        self.autosave.flush()
        if self.autosave.problem:
            raise SkinsegError(f"Some edits are not saved. {self.autosave.problem}")

    def saved_study(self) -> Study:
        """With every edit on disk, and a copy of its own for a background thread."""
        self.save_now()
        return Study(self.study.folder)

    def reload(self) -> None:
        """Catch up with whatever has changed in the study's folder."""
        bench, before = self._bench, self.case
        self.study.reload()
        self.modelling.reload()
        if bench.labelling.classes != self.study.classes:
            bench.labelling.set_classes(self.study.classes)
        self.case = next((case for case in self.study.cases if self.is_open(case.id)), None)
        if self.case and before and (self.case.key, self.case.paths) != (before.key, before.paths):
            self.open_case(self.case.id)
        self.review.reload()
        bench.study_changed.emit()

    def poll(self) -> None:
        self.modelling.deliver()
        while self.autosave.saved:
            self.review.update_row(self.autosave.saved.pop(0)[0])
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

    def _take_finished(self, job: Job) -> None:
        self._bench.say(job.message, job.state == "failed")
        self.reload()
        self._bench.job_finished.emit(job)
