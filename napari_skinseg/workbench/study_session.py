"""The open study: who is labelling, and which case is open."""

from dataclasses import replace
from functools import partial
from typing import Any

from psygnal import Signal

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.editing.document import Document
from napari_skinseg.errors import Problem, SkinsegError, UnseenError, joined, problem_of
from napari_skinseg.operations import OPERATIONS
from napari_skinseg.study import agreement, conflicts
from napari_skinseg.study.cubes import verify_values
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import CONSENSUS, Case
from napari_skinseg.workbench.autosave import Autosave, Key
from napari_skinseg.workbench.background import Background, Tasks
from napari_skinseg.workbench.case_list import CaseList
from napari_skinseg.workbench.case_rows import without_answers
from napari_skinseg.workbench.case_session import CaseSession, Clock
from napari_skinseg.workbench.cube_session import CubeSession, Prefetched
from napari_skinseg.workbench.identity import Identity, choose_identity, remembered_identity
from napari_skinseg.workbench.modelling import Modelling
from napari_skinseg.workbench.prefetch import Prefetch, reads_alike
from napari_skinseg.workbench.review import Review
from napari_skinseg.workbench.settings import Settings
from napari_skinseg.workbench.study_changes import StudyChanges
from napari_skinseg.workbench.thumbnails import Thumbnails
from napari_skinseg.workbench.undo_history import UndoHistories
from napari_skinseg.workbench.work_order import NextCase, WorkOrder

_CHECK_SECONDS = 0.25


class StudySession:
    """Owns the open case, and the parts that save, list, review and change the study.

    `case` is the chosen case, and `open` its session, which is None if it could not be opened.
    No case opens until there is a `identity`. `just_made` says that this user has made the study.
    `said` carries a message and whether it is a problem.
    """

    said = Signal(object, bool)
    changed = Signal()
    case_opened = Signal()
    job_finished = Signal(object)

    def __init__(
        self, study: Study, settings: Settings, background: Background, clock: Clock
    ) -> None:
        self.study = study
        self.identity = remembered_identity(study)
        self.just_made = False
        self.case: Case | None = None
        self.open: CaseSession | None = None
        self.tasks = Tasks(background)
        self.autosave = Autosave(study, self.tasks)
        self.modelling = Modelling(study, self.tasks)
        self.cases = CaseList(study, self.tasks)
        self.thumbnails = Thumbnails(study, self.tasks)
        self.review = Review(study, self.modelling, self.cases)
        self._settings = settings
        self._background = background
        self._clock = clock
        self._prefetch = Prefetch(study, self.tasks)
        self.order = WorkOrder(study, self.cases, self.autosave)
        self.changes = StudyChanges(study, self.tasks)
        self._histories = UndoHistories()
        self._checked = 0.0
        for part in (self.autosave, self.review):
            part.said.connect(self.said)
        self.autosave.saved.connect(self._refresh_row)
        self.modelling.predicted.connect(self.thumbnails.take_prediction)
        self.thumbnails.wanted.connect(self.review.request)
        self.changes.changed.connect(self._follow_study)

    @property
    def blind(self) -> bool:
        """Whether the model, the diagnosis and other annotators' work are hidden."""
        return self.identity is None or self.identity.blind

    def close(self) -> None:
        """Refused while any edit cannot be saved."""
        self.save_now()
        self.leave_case()
        self.tasks.close()
        self.modelling.close()

    def require_identity(self) -> Identity:
        if self.identity is None:
            raise SkinsegError("Say who is labelling first.")
        return self.identity

    def refuse_if_blind(self, hidden: str) -> None:
        """Refuse something that would show a blind annotator what is `hidden`, if anything is."""
        if hidden and self.require_identity().blind:
            raise SkinsegError(f"Blind hides {hidden}.")

    def work_as(self, name: str, blind: bool, as_lead: bool = False) -> None:
        """Switch to that person's masks. With `as_lead`, an unnamed lead takes the name."""
        if name.strip().casefold() == CONSENSUS:
            self.open_consensus()
            return
        self.identity = choose_identity(self.study, name, blind, as_lead)
        case = self.case
        self.leave_case()
        self._histories.clear()
        self.reload()
        self.open_first(case.id if case else None)

    def open_first(self, case_id: str | None = None) -> None:
        """Open that case, else the first that is not approved."""
        if self.study.cases and self.identity is not None:
            self.open_case(case_id or self.order.first(self.identity.annotator))

    def open_case(self, case_id: str, annotator: str | None = None, caveat: str = "") -> None:
        """Open the annotator's own mask, unless another `annotator` is named. Say any `caveat`."""
        case = self.study.case(case_id)
        key = case_id, annotator or self.require_identity().annotator
        self._close_case()
        self.case = case
        try:
            prefetched = self._prefetch.take(case)
            document, notice = self._load(key)
            self.open = self._start_case(key, document, prefetched)
        finally:
            self.case_opened.emit()
        notices = [Problem(words) for words in (notice, caveat) if words]
        self._say_problems([*notices, *conflicts.case_conflicts(self.study, case)])
        verify = partial(verify_values, self.study, case, prefetched.cube)
        self.open.tasks.run("verify", verify, otherwise=self._reject_cube)
        self._look_ahead()
        self.review.show(None if self.blind else self.open)

    def name_conflicts(self) -> None:
        """Look through the whole study for work that it does not use, and say what is found."""
        find = partial(conflicts.find_conflicts, self.study)
        self.tasks.run("conflicts", find, self._say_problems)

    def leave_case(self) -> None:
        self._close_case()
        self.case = None
        self.case_opened.emit()

    def step(self, by: int) -> None:
        """Open the next or the previous case of the list, or go back the way the queue came."""
        self.require_identity()
        self._go_to(self.order.step(self._case_id, by))

    def skip(self) -> None:
        """Go on to the next case, and leave this one as it is."""
        self.require_identity()
        self._go_to(self.order.advance(self._case_id) or self.order.step(self._case_id, 1))

    def review_doubtful(self) -> None:
        self.refuse_if_blind("the model's doubt")
        self.review.score_cases()
        self._go_to(self.order.start_queue())

    def review_disputed(self) -> None:
        self._go_to(self.order.start_disputed())

    def approve_and_next(self) -> None:
        if self.open is None:
            raise SkinsegError("No case is open, so there is nothing to approve.")
        if self._follow_stored_mask():
            raise UnseenError("Another program has just changed this mask.")
        was_approved = self.open.state.annotation.approved
        self.open.approve()
        is_truth = self.open.annotator in (CONSENSUS, self.study.manifest.lead_annotator)
        if is_truth and not was_approved:
            self.modelling.learning.wake()
        if self.open.annotator == CONSENSUS:
            self.said.emit("The consensus is now the truth of that case.", False)
        annotator = self.require_identity().annotator
        if not self._go_to(self.order.after_approved(self.open.case_id, annotator)):
            self.said.emit("Approved. That was the last case in the list.", False)

    def status(self, case_id: str) -> str:
        """The status of the mask on screen for the open case, else of the annotator's mask."""
        if self.open is not None and self.open.case_id == case_id:
            return self.autosave.status(self.open.key)
        return self.autosave.status((case_id, self.require_identity().annotator))

    def open_consensus(self) -> None:
        """Open this case's consensus, and draft it first if there is none."""
        if self.case is None:
            raise SkinsegError("No case is open.")
        self.refuse_if_blind(OPERATIONS["consensus"].reveals)
        self.save_now()
        if CONSENSUS not in self.study.annotators(self.case.id):
            agreement.make_consensus(self.study, self.case.id)
        self.open_case(self.case.id, CONSENSUS)

    def change_recipe(self, **changes: Any) -> None:
        """Store it at once, as Retrain may be the next thing pressed."""
        self.study.update_recipe(**changes)

    def visible(self, case: Case) -> Case:
        """The case as the person who is labelling may see it."""
        return without_answers(case) if self.blind else case

    def save_now(self) -> None:
        self.autosave.write_now()
        if self.autosave.problem:
            raise SkinsegError(f"Some edits are not saved. {self.autosave.problem}")

    def saved_study(self) -> Study:
        """The study, once every edit is on disk."""
        self.save_now()
        return self.study

    def reload(self) -> None:
        """Catch up with whatever has changed in the study's folder."""
        self.changes.reload()

    def poll(self) -> None:
        if self._clock() - self._checked < _CHECK_SECONDS:
            return
        self._checked = self._clock()
        self.autosave.poll()
        if self.open is not None:
            self.open.poll()
        if job := self.modelling.follow_job():
            self.changes.take(job.outcome)
            self.job_finished.emit(job)
        elif self.modelling.is_round_due:  # Not as one ends, which may be to make way for a job.
            self._start_round()
        self.cases.poll()
        self.changes.poll()
        self._follow_stored_mask()

    @property
    def _case_id(self) -> str | None:
        return self.case.id if self.case else None

    def _go_to(self, following: NextCase | None) -> bool:
        if following is not None:
            self.open_case(following.case_id, caveat=following.caveat)
        return following is not None

    def _start_round(self) -> None:
        try:
            self.save_now()
            self.modelling.start(self.modelling.learning.begin_round())
        except SkinsegError, OSError:
            self.modelling.learning.rest()  # Or it would be refused at every poll.
            raise

    def _load(self, key: Key) -> tuple[Document, str | None]:
        """The mask, with its undo steps unless another program has changed it since."""
        kept = self._histories.take(key)
        if kept is not None and not self.autosave.is_unchanged(key):
            kept = None
        annotation, notice = self.autosave.load(key)
        if kept is None or not kept.state.annotation.same_as(annotation):
            return Document(annotation, self.study.classes, self.study.parts), notice
        kept.set_classes(self.study.classes, self.study.parts)
        return kept, notice

    def _start_case(self, key: Key, document: Document, prefetched: Prefetched) -> CaseSession:
        _, annotator = key
        cube = CubeSession(prefetched, self.study.digest_folder, self._background)
        # A suggestion would make two annotators agree, and would undo a consensus's vote.
        assisted = not self.blind and annotator != CONSENSUS
        session = CaseSession(
            key,
            document,
            cube,
            assisted,
            self._settings,
            self._background,
            self._clock,
        )
        session.edited.connect(self._save)
        session.said.connect(self._say)
        cube.changed.connect(self._look_ahead)
        return session

    def _follow_study(self, only: list[str] | None) -> None:
        before = self.case
        identity = self.identity
        self.identity = identity and replace(
            identity, annotator=self.study.person(identity.annotator)
        )
        try:
            if only is None:
                self.modelling.reload()
                self.thumbnails.forget(None)
                self.cases.reload(self.identity, self.modelling.token)
            else:
                self.cases.update(only)
            self.case = self.study.case(before.id) if before else None
            self.changed.emit()
            if before is not None:
                self._follow_case(before, is_new_annotator=self.identity != identity)
        except (SkinsegError, OSError) as problem:
            self.said.emit(problem_of(problem), True)

    def _follow_case(self, before: Case, is_new_annotator: bool) -> None:
        is_read_otherwise = not reads_alike(self.study.case(before.id), before)
        if any(case.id == before.id for case in self.study.manifest.removed):
            if following := self.order.after_removed(before.id):
                self.open_case(following)
            else:
                self.leave_case()
        elif self.open is None or is_new_annotator:
            self.open_case(before.id)
        elif is_read_otherwise or self.open.state.new_parts(self.study.parts):
            self.open_case(*self.open.key)
        else:
            self.open.set_classes(self.study.classes, self.study.parts)
            self._follow_stored_mask()
            self.review.refresh()

    def _say(self, words: str) -> None:
        self.said.emit(words, False)

    def _say_problems(self, problems: list[Problem]) -> None:
        if problems:
            self.said.emit(joined(problems), True)

    def _reject_cube(self, problem: BaseException) -> None:
        self._close_case()
        self.case_opened.emit()
        self.said.emit(problem_of(problem), True)

    def _close_case(self) -> None:
        if self.open is not None:
            if self.open.adjustment is not None:
                self.said.emit("The preview was dropped. A keeps one, and Y approves it.", False)
            self.open.close()
            self._histories.keep(self.open.key, self.open.document)
            self.open = None
            self.review.show(None)
            self.autosave.write_soon()

    def _follow_stored_mask(self) -> bool:
        """Show the stored mask if another program has changed it, and say whether one had."""
        if self.open is None or not self.autosave.is_outdated(self.open.key):
            return False
        try:
            annotation, notice = self.autosave.load(self.open.key)
        except SkinsegError:
            self.leave_case()
            raise
        self.open.load(annotation)
        self._refresh_row(self.open.case_id)
        changed = (
            "This mask was changed by an import or another program. The old one is in History."
        )
        self.said.emit(notice or changed, True)
        return True

    def _save(self, annotation: Annotation, in_stroke: bool) -> None:
        assert self.open is not None
        was_truth = (
            self.open.annotator == CONSENSUS and self.status(self.open.case_id) == "approved"
        )
        if was_truth and not annotation.approved:
            self.said.emit(
                "The consensus is a draft again, so the lead's mask is the truth for now.",
                False,
            )
        self.autosave.hold(self.open.key, annotation)
        if not in_stroke:  # `poll` writes a long stroke as it goes.
            self.tasks.post(self.autosave.write_soon)  # Once the window has drawn the edit.

    def _look_ahead(self) -> None:
        if self.open is None or self.identity is None or self.open.cube.digest is None:
            return
        likely = self.order.likely_next(self.open.case_id, self.identity.annotator)
        self._prefetch.start(self.study.case(likely or self.open.case_id))

    def _refresh_row(self, case_id: str) -> None:
        self.thumbnails.forget(case_id)
        self.cases.update([case_id])
