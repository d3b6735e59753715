"""The open study: who is labelling, which case is open, and keeping up with its folder."""

from contextlib import suppress
from functools import partial
from typing import Any

from psygnal import Signal

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.editing.document import Document
from napari_skinseg.errors import SkinsegError, UnseenError
from napari_skinseg.experiments.specs import Spec
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.study import raters, versions
from napari_skinseg.study.annotations import recover_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.predictions import store_thumbnail
from napari_skinseg.study.records import CONSENSUS, Case, Recording
from napari_skinseg.workbench.autosave import Autosave, Key
from napari_skinseg.workbench.background import Background, Tasks
from napari_skinseg.workbench.case_session import CaseSession, Clock
from napari_skinseg.workbench.cube_session import CubeSession, Prefetched
from napari_skinseg.workbench.modelling import Modelling
from napari_skinseg.workbench.readers import Reader, choose_reader, remembered_reader
from napari_skinseg.workbench.review import Review
from napari_skinseg.workbench.settings import Settings

_CHECK_SECONDS = 0.25


class StudySession:
    """No case opens until there is a `reader`.

    `case` is the chosen case, and `open` its session, which is None if it could not be opened.
    `said` carries a message and whether it is a problem.
    """

    said = Signal(str, bool)
    changed = Signal()
    case_opened = Signal()
    saving_changed = Signal()

    def __init__(
        self, study: Study, settings: Settings, background: Background, clock: Clock
    ) -> None:
        self.study = study
        self.reader = remembered_reader(study)
        self.case: Case | None = None
        self.open: CaseSession | None = None
        self.order: list[str] | None = None
        self.tasks = Tasks(background)
        self.autosave = Autosave(study, self.tasks)
        self.modelling = Modelling(study, self.tasks)
        self.review = Review(study, self.modelling, self.tasks)
        self._settings = settings
        self._background = background
        self._clock = clock
        self._prefetched: tuple[Recording, Prefetched] | None = None
        self._checked = 0.0
        self._save_problem: str | None = None
        self.autosave.saved.connect(self._take_saved)
        self.modelling.finished.connect(self.reload, max_args=0)
        self.modelling.predicted.connect(self._take_predicted)

    @property
    def blind(self) -> bool:
        """Whether the model, the diagnosis and other annotators' work are hidden."""
        return self.reader is None or self.reader.blind

    def close(self) -> None:
        """Refused while any edit cannot be saved."""
        self.save_now()
        self.leave_case()
        self.tasks.close()
        self.modelling.close()

    def require_reader(self) -> Reader:
        if self.reader is None:
            raise SkinsegError("Say who is labelling first.")
        return self.reader

    def work_as(self, name: str, blind: bool, as_lead: bool = False) -> None:
        """Switch to that person's masks. With `as_lead`, an unnamed lead takes the name."""
        if name.strip().casefold() == CONSENSUS:
            self.open_consensus()
            return
        self.reader = choose_reader(self.study, name, blind, as_lead)
        case = self.case
        self.leave_case()
        self.reload()
        self.open_first(case.id if case else None)

    def open_first(self, case_id: str | None = None) -> None:
        """That case, else the first that is not approved."""
        if self.study.cases and self.reader is not None:
            waiting = (case.id for case in self.study.cases if self.status(case.id) != "approved")
            self.open_case(case_id or next(waiting, self.study.cases[0].id))

    def open_case(self, case_id: str, annotator: str | None = None) -> None:
        """The reader's own mask, unless another `annotator` is named."""
        case = self.study.case(case_id)
        key = case_id, annotator or self.require_reader().annotator
        self._close_case()
        self.case = case
        try:
            opened = self._opened(case)
            annotation, notice = self._newest_mask(key)
            cube = CubeSession(opened, self.study.digest_folder, self._background)
            document = Document(annotation, self.study.classes)
            self.open = CaseSession(
                key, document, cube, self._settings, self._background, self._clock
            )
            self.open.edited.connect(self._save)
            cube.changed.connect(self._look_ahead)
        finally:
            self.case_opened.emit()
        if notice:
            self.said.emit(notice, True)
        self._look_ahead()
        self._compare(retry=True)

    def reopen_case(self) -> None:
        if self.case is not None:
            self.open_case(self.case.id, self.open.annotator if self.open else None)

    def leave_case(self) -> None:
        self._close_case()
        self.case = None
        self.case_opened.emit()

    def step(self, by: int) -> None:
        """Along `order` if it is set."""
        if (found := self._neighbour(by, unapproved=False)) is not None:
            self.open_case(found)

    def approve_and_next(self) -> None:
        if self.open is None:
            raise SkinsegError("No case is open, so there is nothing to approve.")
        if self._follow_stored_mask():
            raise UnseenError("Another program has just changed this mask.")
        self.open.approve()
        if (found := self._neighbour(1, unapproved=True)) is not None:
            self.open_case(found)
        else:
            self.said.emit("Every case is approved. Press Retrain, or cross-validate.", False)

    def status(self, case_id: str) -> str:
        """Of the mask on screen for the open case, else of the reader's."""
        if self.open is not None and self.open.case_id == case_id:
            key = self.open.key
        else:
            key = case_id, self.require_reader().annotator
        if (waiting := self.autosave.unsaved(key)) is not None:
            return "approved" if waiting.approved else "draft"
        return self.study.status(*key)

    def make_consensus(self) -> None:
        """The majority of the approved masks becomes the case's truth, and opens for correction."""
        if self.case is not None and not self.blind:
            self.save_now()
            raters.make_consensus(self.study, self.case.id)
            self.open_consensus()

    def open_consensus(self) -> None:
        """It stays open only until another case does."""
        if self.case is None or CONSENSUS not in self.study.annotators(self.case.id):
            raise SkinsegError("This case has no consensus yet. Make one in the Review tab.")
        if self.blind:
            raise SkinsegError("The consensus shows the others' work, so Blind hides it.")
        self.open_case(self.case.id, CONSENSUS)

    def compare_with(self, version: int | None) -> None:
        self.review.beside = version
        self._compare()

    def update_case(self, case_id: str, **changes: Any) -> None:
        self.study.update_case(case_id, **changes)
        self.reload()

    def start(self, spec: Spec) -> None:
        self.save_now()
        self.modelling.start(spec)

    def restore_model(self, version: int) -> None:
        versions.make_current(self.study, version)
        self.reload()

    def save_now(self) -> None:
        self.autosave.write_now()
        if self.autosave.problem:
            raise SkinsegError(f"Some edits are not saved. {self.autosave.problem}")

    def saved_study(self) -> Study:
        """With every edit on disk, and a copy of its own for a background thread."""
        self.save_now()
        return Study(self.study.folder)

    def reload(self) -> None:
        """Catch up with whatever has changed in the study's folder."""
        before = self.case
        self.study.reload()
        self.modelling.reload()
        self.review.reload(self.reader.annotator if self.reader else None)
        self.case = next(
            (case for case in self.study.cases if before and case.id == before.id), None
        )
        self.changed.emit()
        if before is not None and self.case is None:
            self.leave_case()
        elif (
            self.case and before and (self.open is None or self.case.recording != before.recording)
        ):
            self.reopen_case()
        elif self.open is not None:
            self.open.set_classes(self.study.classes)
            self._follow_stored_mask()
            self._compare()

    def poll(self) -> None:
        if self._clock() - self._checked < _CHECK_SECONDS:
            return
        self._checked = self._clock()
        self.autosave.write_soon()
        if self.autosave.problem != self._save_problem:
            self._save_problem = self.autosave.problem
            self.saving_changed.emit()
        self.modelling.follow_job()
        if self.study.refresh():
            self.reload()
        self._follow_stored_mask()

    def _close_case(self) -> None:
        if self.open is not None:
            self.open.close()
            self.open = None
            self.autosave.write_soon()

    def _opened(self, case: Case) -> Prefetched:
        ahead, self._prefetched = self._prefetched, None
        if ahead is not None and ahead[0] == case.recording:
            return ahead[1]
        return Prefetched(open_case(self.study, case))

    def _newest_mask(self, key: Key) -> tuple[Annotation, str | None]:
        if (waiting := self.autosave.unsaved(key)) is not None:
            return waiting, None
        annotation, version, notice = recover_annotation(self.study, *key)
        self.autosave.note_version(key, version)
        return annotation, notice

    def _follow_stored_mask(self) -> bool:
        """Show the stored mask if another program has changed it, and say whether one had."""
        if self.open is None or not self.autosave.is_outdated(self.open.key):
            return False
        try:
            annotation, notice = self._newest_mask(self.open.key)
        except SkinsegError:
            self.leave_case()
            raise
        self.open.load(annotation)
        self.review.update_row(self.open.case_id)
        changed = (
            "This mask was changed by an import or another program. The old one is in History."
        )
        self.said.emit(notice or changed, True)
        return True

    def _save(self, annotation: Annotation, in_stroke: bool) -> None:
        assert self.open is not None
        self.autosave.hold(self.open.key, annotation)
        if not in_stroke:  # `poll` writes a long stroke as it goes.
            self.tasks.post(self.autosave.write_soon)  # Once the window has drawn the edit.

    def _compare(self, retry: bool = False) -> None:
        if self.open is not None and not self.blind:
            self.review.fetch_comparisons(self.open, retry)

    def _neighbour(self, by: int, unapproved: bool) -> str | None:
        order = self.order or [case.id for case in self.study.cases]
        at = order.index(self.case.id) if self.case and self.case.id in order else -(by > 0)
        turn = (order[(at + by * step) % len(order)] for step in range(1, len(order) + 1))
        return next(
            (each for each in turn if not unapproved or self.status(each) != "approved"), None
        )

    def _look_ahead(self) -> None:
        if self.case is None or self.open is None or self.open.cube.digest is None:
            return
        study, case, colour = self.study, self.case, self.open.cube.digest.colour
        unfinished = self.status(case.id) != "approved"
        following = study.case(self._neighbour(1, unfinished) or case.id)

        def load() -> tuple[Recording, Prefetched] | None:
            store_thumbnail(study, case, colour)
            with suppress(SkinsegError):
                cube = open_case(study, following)
                return following.recording, Prefetched(cube, digest_of(cube, study.digest_folder))
            return None

        self.tasks.run("next", load, partial(setattr, self, "_prefetched"))

    def _take_saved(self, case_id: str, clashed: bool) -> None:
        self.review.update_row(case_id)
        if clashed:
            name = self.study.case(case_id).name
            self.said.emit(
                f"Another program changed the mask of {name} too. Its version is in History.", True
            )

    def _take_predicted(self, version: int, case_id: str, problem: str | None) -> None:
        if self.open is None or self.open.case_id != case_id or self.blind:
            return
        if problem:
            self.said.emit(f"Model v{version} cannot outline this case. {problem}", True)
        else:
            self._compare()
