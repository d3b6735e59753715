"""Dialogs about the open case. Each acts on the case that it was opened for, or on none."""

from datetime import datetime

from qtpy.QtWidgets import QLineEdit, QListWidget

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.editing.commands import RestIsSkin, Restore
from napari_skinseg.errors import IncompleteMaskError, SkinsegError
from napari_skinseg.operations.tidying import CaseEditSpec
from napari_skinseg.study.annotations import read_version
from napari_skinseg.study.records import Case
from napari_skinseg.widgets.controls import Action, View, text
from napari_skinseg.workbench import requests
from napari_skinseg.workbench.study_session import StudySession


def approve(view: View) -> None:
    case = view.bench.require_case()
    try:
        view.bench.approve_and_next()
    except IncompleteMaskError as refusal:
        advice = "Outline the lesion first. If all that is left is skin, say so, then approve."
        fill = {"The rest is skin": lambda: case.apply(RestIsSkin())}
        view.ask("Not finished", [text(f"{refusal} {advice}")], fill, "Go back", default=False)


def flag(view: View) -> None:
    session, case = require_chosen_case(view)
    seen = session.visible(case).flag
    note = QLineEdit(seen or "")

    def store(flag: str) -> None:
        requests.run(view.bench, CaseEditSpec(cases=[case.id], fields={"flag": flag}))

    def save() -> None:
        hidden = None if seen else case.flag
        store("; ".join(filter(None, [hidden, note.text().strip() or "flagged"])))

    actions: dict[str, Action] = {"Flag": save}
    if seen:
        actions["Remove the flag"] = lambda: store("")
    view.ask("Flag this case", [text("What should be looked at again?"), note], actions)


def history(view: View) -> None:
    case = view.bench.require_case()
    versions = view.bench.require_study().saved_study().mask_versions(*case.key)[::-1]
    if not versions:
        raise SkinsegError("This mask has no earlier versions yet.")
    listing = QListWidget()
    for version in versions:
        saved = datetime.fromtimestamp(version.path.stat().st_mtime)
        status = "approved" if version.approved else "draft"
        listing.addItem(f"{version.number}   {saved:%d %b %H:%M:%S}   {status}")
    listing.setCurrentRow(0)

    def chosen() -> Annotation:
        return read_version(versions[listing.currentRow()])

    listing.currentRowChanged.connect(view.guarded(lambda: case.compare(earlier_version=chosen())))
    about = text("Choose a version to see it. Restoring one loses none of the others.")
    dialog = view.ask(
        "History", [about, listing], {"Restore": lambda: case.apply(Restore(chosen()))}
    )
    dialog.finished.connect(lambda: case.compare(earlier_version=None))


def require_chosen_case(view: View) -> tuple[StudySession, Case]:
    session = view.bench.require_study()
    if session.case is None:
        raise SkinsegError("No case is open. Add some files, or step to a case.")
    return session, session.case
