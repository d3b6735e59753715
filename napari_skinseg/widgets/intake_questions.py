"""Asking for one of the options of adding."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qtpy.QtWidgets import QComboBox

from napari_skinseg.formats.tables.columns import FIELDS
from napari_skinseg.formats.text import stated_pairs
from napari_skinseg.imaging.classes import NAMES
from napari_skinseg.intake.plan import Plan
from napari_skinseg.intake.spec import AddSpec
from napari_skinseg.intake.table import CHOICES, cell_of
from napari_skinseg.widgets.controls import View, text, titled
from napari_skinseg.widgets.file_dialogs import choose_file, choose_folder, choose_table

_MOST_VALUES = 16
_EXAMPLES = {
    "pair_by": ("{name}_{annotator}", "{annotator}/{name}", "scan_{name}=outline_{name}"),
    "date_order": ("day-first", "month-first"),
    "reflectance_scale": ("100", "255", "4095", "10000", "65535"),
    "mosaic": ("4x4", "5x5"),
    "band_axis": CHOICES["band_axis"],
}

Use = Callable[[dict[str, Any]], object]


def ask_options(view: View, plan: Plan, names: Sequence[str], use: Use) -> None:
    """Ask for the options with these names, and give `use` the answers."""
    name = names[0]
    about = AddSpec.model_fields[name].description or ""
    if name == "images":
        if folder := choose_folder(view, about):
            use({name: [*plan.spec.images, folder]})
    elif name in ("masks", "table", "white", "dark"):
        choose = choose_folder if name == "masks" else choose_file
        if path := choose_table(view) if name == "table" else choose(view, about):
            use({name: path})
    elif choices := _pairs(view, plan, name):
        stated = getattr(plan.spec, name) or {}
        earlier = stated_pairs(stated) if isinstance(stated, str) else stated
        guessed = _guessed_columns(plan) if name == "columns" else {}
        _ask(
            view, about, choices, guessed | earlier, lambda changed: use({name: earlier | changed})
        )
    else:
        examples = _EXAMPLES | {"variable": plan.choices_for("variable")}
        stated = {each: cell_of(getattr(plan.spec, each) or "") for each in names}
        about = " ".join(AddSpec.model_fields[each].description or "" for each in names)
        choices = {each: examples.get(each, ()) for each in names}
        _ask(view, about, choices, stated, lambda new: use({key: new[key] or None for key in new}))


def _pairs(view: View, plan: Plan, name: str) -> dict[str, Sequence[str]]:
    """For an option that is a list of pairs, what may go with each thing that it can explain."""
    table = plan.scan.case_table
    stated = getattr(plan.spec, name)
    earlier = list(stated) if isinstance(stated, dict) else []
    if name == "mask_values":
        classes = view.bench.session.study.classes if view.bench.session else NAMES
        values = [*plan.unclear_values[:_MOST_VALUES], *earlier]
        return dict.fromkeys(values, ("unlabelled", *classes.values(), "ignore"))
    if name == "diagnosis_values" and table:
        return dict.fromkeys([*table.codes[:_MOST_VALUES], *earlier], ())
    return dict.fromkeys(FIELDS, table.header if table else ()) if name == "columns" else {}


def _guessed_columns(plan: Plan) -> dict[str, str]:
    used = plan.scan.case_table.used if plan.scan.case_table else {}
    return {field: ", ".join(titles) for field, titles in used.items()}


def _ask(
    view: View, about: str, choices: Mapping[str, Sequence[str]], shown: Mapping[str, str], use: Use
) -> None:
    """A box to choose or type in for each key. `use` is given those that were changed."""
    boxes = {key: QComboBox(editable=True, objectName=key) for key in choices}
    for key, box in boxes.items():
        box.addItems(list(dict.fromkeys(["", *choices[key]])))
        box.setCurrentText(shown.get(key, ""))

    def answer() -> None:
        typed = {key: box.currentText().strip() for key, box in boxes.items()}
        use({key: each for key, each in typed.items() if each != shown.get(key, "")})

    fields = titled({key.replace("_", " "): box for key, box in boxes.items()})
    view.ask("Add to the study", [text(about), *fields], {"Use these": answer})
