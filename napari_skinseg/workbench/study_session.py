"""The open study: who is labelling, which case is open, and keeping up with its folder."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from psygnal import Signal

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.editing.document import Document
from napari_skinseg.errors import SkinsegError, UnseenError, describe
from napari_skinseg.jobs.specs import Spec
from napari_skinseg.study import conflicts, raters, tidying, versions
from napari_skinseg.study.annotations import recover_annotation
from napari_skinseg.study.cubes import record_checksums, verify_values
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import CONSENSUS, Case
from napari_skinseg.workbench.autosave import Autosave, Key
from napari_skinseg.workbench.background import Background, Tasks
from napari_skinseg.workbench.case_list import CaseList
from napari_skinseg.workbench.case_session import CaseSession, Clock
from napari_skinseg.workbench.cube_session import CubeSession
from napari_skinseg.workbench.modelling import Modelling
from napari_skinseg.workbench.prefetch import Prefetch, reads_alike
from napari_skinseg.workbench.readers import Reader, choose_reader, remembered_reader
from napari_skinseg.workbench.review import Review
from napari_skinseg.workbench.settings import Settings
from napari_skinseg.workbench.thumbnails import Thumbnails

_CHECK_SECONDS = 0.25
_MOST_SEARCHED = 2000
_FEW_CASES = 100


class StudySession:
    """No case opens until there is a `reader`.

    `case` is the chosen case, and `open` its session, which is None if it could not be opened.
    `just_made` says that this user has made the study. `said` carries a message and whether it
    is a problem.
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
        self._checked = 0.0
        self._stamp = study.stamp()
        self._changes_under_way = 0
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
        if self.study.cases and (reader := self.reader) is not None:
            mine = [case for case in self.study.cases if reader.annotator in case.assigned]
            ids = (case.id for case in islice(mine or self.study.cases, _MOST_SEARCHED))
            self.open_case(case_id or self._unfinished(ids) or (mine or self.study.cases)[0].id)

    def open_case(self, case_id: str, annotator: str | None = None) -> None:
        """The reader's own mask, unless another `annotator` is named."""
        case = self.study.case(case_id)
        key = case_id, annotator or self.require_reader().annotator
        self._close_case()
        self.case = case
        try:
            opened = self._prefetch.take(case)
            annotation, notice = self._newest_mask(key)
            cube = CubeSession(opened, self.study.digest_folder, self._background)
            document = Document(annotation, self.study.classes)
            # A suggestion would make two readers agree, and would undo a consensus's vote.
            assisted = not self.blind and key[1] != CONSENSUS
            self.open = CaseSession(
                key,
                document,
                cube,
                assisted,
                self._settings,
                self._background,
                self._clock,
                self.modelling.adaptation_for(case_id),
            )
            self.open.edited.connect(self._save)
            cube.changed.connect(self._look_ahead)
        finally:
            self.case_opened.emit()
        if notices := list(filter(None, [notice, *conflicts.mask_conflicts(self.study, case_id)])):
            self.said.emit(" ".join(notices), True)
        self.open.tasks.run(
            "verify",
            partial(verify_values, self.study, case, cube.cube),
            otherwise=self._reject_cube,
        )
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
        """Through the cases that are listed."""
        self.require_reader()
        if found := next(self.cases.following(self.case.id if self.case else None, by), None):
            self.open_case(found)

    def review_doubtful(self) -> None:
        self.cases.choose(sort="Doubt", descending=True)
        if found := next(self.cases.following(None, 1), None):
            self.open_case(found)

    def approve_and_next(self) -> None:
        if self.open is None:
            raise SkinsegError("No case is open, so there is nothing to approve.")
        if self._follow_stored_mask():
            raise UnseenError("Another program has just changed this mask.")
        was_approved = self.open.state.annotation.approved
        self.open.approve()
        if not was_approved and self.open.annotator in (
            CONSENSUS,
            self.study.manifest.lead_annotator,
        ):
            self.modelling.note_approval()
        if self.open.annotator == CONSENSUS:
            self.said.emit("The consensus is now the truth of that case.", False)
        if found := self._unfinished(self.cases.following(self.open.case_id, 1)):
            self.open_case(found)
        elif self.cases.query.sort == "Doubt":
            self.step(1)
        else:
            self.said.emit("No case in the list is left to approve.", False)

    def status(self, case_id: str) -> str:
        """Of the mask on screen for the open case, else of the reader's."""
        if self.open is not None and self.open.case_id == case_id:
            key = self.open.key
        else:
            key = case_id, self.require_reader().annotator
        if (waiting := self.autosave.unsaved(key)) is not None:
            return "approved" if waiting.approved else "draft"
        return self.study.status(*key)

    def open_consensus(self) -> None:
        """Draft it first if there is none. It stays open only until another case does."""
        if self.case is None or self.blind:
            raise SkinsegError("The consensus shows the others' work, so Blind hides it.")
        self.save_now()
        if CONSENSUS not in self.study.annotators(self.case.id):
            raters.make_consensus(self.study, self.case.id)
        self.open_case(self.case.id, CONSENSUS)

    def compare_with(self, version: int | None) -> None:
        self.review.beside = version
        self._compare()

    def edit_cases(self, ids: list[str], /, **fields: Any) -> None:
        tidying.check_edit(self.study, ids, fields)
        self.change(lambda study: tidying.edit_cases(study, ids, **fields), ids)

    def change(self, work: Callable[[Study], str | None], only: list[str] | None = None) -> None:
        """Change the study in the background. `work` may return a message for the user.

        `only` lists the cases that it changes, if it changes nothing else.
        """
        self.save_now()

        def attempt() -> tuple[str | None, bool]:
            try:
                return work(self.study), False
            except Exception as problem:
                return describe(problem), True

        def done(outcome: tuple[str | None, bool]) -> None:
            self._changes_under_way -= 1
            self._follow_study(only if only and len(only) <= _FEW_CASES else None)
            if outcome[0]:
                self.said.emit(*outcome)

        self._changes_under_way += 1
        self.tasks.enqueue("change", attempt, done)

    def start(self, spec: Spec) -> None:
        self.save_now()
        self.modelling.start(spec)

    def leave_out_unusable(self) -> None:
        """Exclude the cases that the last Retrain refused."""
        if ids := self.modelling.unusable_cases:
            self.save_now()
            tidying.edit_cases(self.study, ids, excluded="It cannot be trained on")
            self._follow_study()

    def restore_model(self, version: int) -> None:
        versions.make_current(self.study, version)
        self.reload()

    def save_now(self) -> None:
        self.autosave.write_now()
        if self.autosave.problem:
            raise SkinsegError(f"Some edits are not saved. {self.autosave.problem}")

    def saved_study(self) -> Study:
        """With every edit on disk."""
        self.save_now()
        return self.study

    def reload(self) -> None:
        """Catch up with whatever has changed in the study's folder."""
        self.study.reload()
        self._follow_study()

    def poll(self) -> None:
        if self._clock() - self._checked < _CHECK_SECONDS:
            return
        self._checked = self._clock()
        self.autosave.write_soon()
        if self.autosave.problem != self._save_problem:
            self._save_problem = self.autosave.problem
            self.saving_changed.emit()
        self.modelling.follow_job()
        if retrain := self.modelling.take_due_retrain():
            self.start(retrain)
        self.cases.poll()
        if not self._changes_under_way and (stamp := self.study.stamp()) != self._stamp:
            self._stamp = stamp
            self.tasks.run("reload", self.study.reload, lambda _: self._follow_study())
        self._follow_stored_mask()

    def _follow_study(self, only: list[str] | None = None) -> None:
        study, before, reader = self.study, self.case, self.reader
        self._stamp = study.stamp()
        self.reader = reader and replace(reader, annotator=study.person(reader.annotator))
        if only is None:
            self.modelling.reload()
            self.thumbnails.forget(None)
            self.cases.reload(self.reader, self.modelling.token)
        else:
            self.cases.update(only)
        self.case = study.case(before.id) if before else None
        self.changed.emit()
        if before is None or self.case is None:
            return
        if before.id in (removed := {case.id for case in study.manifest.removed}):
            others = chain(self.cases.following(before.id, 1), (case.id for case in study.cases))
            if following := next((each for each in others if each not in removed), None):
                self.open_case(following)
            else:
                self.leave_case()
        elif self.open is None or self.reader != reader:
            self.open_case(before.id)
        elif not reads_alike(self.case, before):
            self.reopen_case()
        else:
            self.open.set_classes(study.classes)
            self.open.set_adaptation(self.modelling.adaptation_for(before.id))
            self._follow_stored_mask()
            self._compare()

    def _reject_cube(self, problem: BaseException) -> None:
        self._close_case()
        self.case_opened.emit()
        self.said.emit(describe(problem), True)

    def _close_case(self) -> None:
        if self.open is not None:
            if self.open.adjustment is not None:
                self.said.emit("The preview was dropped. A keeps one, and Y approves it.", False)
            self.open.close()
            self.open = None
            self.autosave.write_soon()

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

    def _compare(self, retry: bool = False) -> None:
        if self.open is not None and not self.blind:
            self.review.fetch_comparisons(self.open, retry)

    def _unfinished(self, ids: Iterable[str]) -> str | None:
        """The first that is not excluded or approved, among the reader's own if they have any."""
        rows, only_mine = self.cases.rows, self.cases.tally["mine"] > 0
        for case_id in ids:
            row = rows.get(case_id)
            passed = row is not None and (
                row.status == "approved" or (only_mine and not row.is_mine)
            )
            if (
                not (passed or self.study.case(case_id).excluded)
                and self.status(case_id) != "approved"
            ):
                return case_id
        return None

    def _look_ahead(self) -> None:
        if self.case is None or self.open is None or self.open.cube.digest is None:
            return
        ahead = self.cases.following(self.case.id, 1)
        unfinished = self.status(self.case.id) != "approved"
        found = self._unfinished(islice(ahead, _MOST_SEARCHED)) if unfinished else next(ahead, None)
        self._prefetch.start(self.study.case(found or self.case.id))

    def _refresh_row(self, case_id: str) -> None:
        self.thumbnails.forget(case_id)
        self.cases.update([case_id])

    def _take_saved(self, case_id: str, clashed: bool) -> None:
        self._refresh_row(case_id)
        recording = self.study.case(case_id).recording
        if not (recording.checksum or recording.digest_only or self.tasks.is_running("checksum")):
            self.tasks.run(
                "checksum",
                partial(record_checksums, self.study, [case_id]),
                otherwise=lambda _: None,
            )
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
