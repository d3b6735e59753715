"""Dialogs about the open case."""

from datetime import datetime
from functools import partial

from qtpy.QtWidgets import QLineEdit, QListWidget

from napari_skinseg.errors import IncompleteMaskError, SkinsegError
from napari_skinseg.study.annotations import read_version
from napari_skinseg.study.records import Case
from napari_skinseg.widgets.controls import Action, View, text, titled
from napari_skinseg.workbench.sitting import Sitting


def approve(view: View, trusting: bool = False) -> None:
    """Approve and move on. Unless `trusting`, anything not yet in the mask is asked about first."""
    sitting, _ = at_case(view)
    labelling = view.bench.labelling

    def after(step: Action) -> None:
        step()
        labelling.when_settled(sitting.approve_and_next)

    if labelling.clicks:
        after(labelling.accept)
        return
    try:
        sitting.approve_and_next()
    except IncompleteMaskError as refusal:
        if trusting and labelling.offer is not None:
            after(labelling.accept)
            return
        actions = (
            {"Accept what is shown": partial(after, labelling.accept)} if labelling.offer else {}
        )
        actions["Fill the rest as skin"] = partial(after, partial(labelling.finish, "Rest is skin"))
        view.ask("Approve", [text(str(refusal))], actions)


def flag(view: View) -> None:
    sitting, case = at_case(view)
    note = QLineEdit(case.flag or "")
    actions = {"Flag": lambda: sitting.update_case(flag=note.text().strip() or "flagged")}
    if case.flag:
        actions["Remove the flag"] = lambda: sitting.update_case(flag=None)
    view.ask("Flag this case", [text("What should be looked at again?"), note], actions)


def details(view: View) -> None:
    sitting, case = at_case(view)
    fields = {"Patient": QLineEdit(case.patient or "")}
    if not sitting.blind:
        fields["Diagnosis"] = QLineEdit(case.diagnosis or "")

    def save() -> None:
        sitting.update_case(
            **{name.lower(): field.text().strip() or None for name, field in fields.items()}
        )

    view.ask("Case details", titled(fields), {"Save": save})


def history(view: View) -> None:
    sitting, case = at_case(view)
    sitting.save_now()
    labelling = view.bench.labelling
    versions = sitting.study.mask_versions(case.id, sitting.annotator)[::-1]
    if not versions:
        raise SkinsegError("This mask has no earlier versions yet.")
    listing = QListWidget()
    for version in versions:
        saved = datetime.fromtimestamp(version.path.stat().st_mtime)
        listing.addItem(
            f"{version.number}   {saved:%d %b %H:%M:%S}  "
            f" {'approved' if version.approved else 'draft'}"
        )
    listing.setCurrentRow(0)
    listing.currentRowChanged.connect(
        view.guarded(lambda: labelling.preview(read_version(versions[listing.currentRow()])))
    )
    restore = {"Restore": lambda: labelling.restore(read_version(versions[listing.currentRow()]))}
    dialog = view.ask(
        "History",
        [text("Choose a version to see it. Restoring keeps all the others."), listing],
        restore,
    )
    dialog.finished.connect(lambda: labelling.preview(None))


def at_case(view: View) -> tuple[Sitting, Case]:
    sitting = view.bench.at_work()
    if sitting.case is None:
        raise SkinsegError("No case is open. Add some files, or step to a case.")
    return sitting, sitting.case
