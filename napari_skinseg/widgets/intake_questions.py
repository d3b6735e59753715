"""What the user can say about the files being added. Each answer gives a new `Intake`."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from qtpy.QtWidgets import QComboBox, QLineEdit

from napari_skinseg.errors import AmbiguousCubeError
from napari_skinseg.formats.cubes.wavelengths import parse_wavelengths
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.tables.case_tables import CaseTable, TableOptions
from napari_skinseg.formats.text import stated_pairs
from napari_skinseg.imaging.classes import NAMES
from napari_skinseg.study.plans import Intake, Plan
from napari_skinseg.widgets.controls import Action, View, text, titled

Again = Callable[[Intake], object]

_MOST_VALUES = 16


def ask_mask_values(view: View, plan: Plan, intake: Intake, again: Again) -> None:
    classes = view.bench.session.study.classes if view.bench.session else NAMES
    choices = ["unlabelled", *classes.values(), "ignore"]
    boxes = {value: _choice(value, choices) for value in list(plan.unclear_values)[:_MOST_VALUES]}
    stated = intake.mask_values or {}
    earlier = stated_pairs(stated) if isinstance(stated, str) else stated
    for value, box in boxes.items():
        box.setCurrentText(str(earlier.get(value, "")))

    def use() -> None:
        meanings = {value: box.currentText() for value, box in boxes.items()}
        again(replace(intake, mask_values={**earlier, **meanings}))

    rows = titled({f"Value {value} is": box for value, box in boxes.items()})
    _ask(view, "Mask values", rows, use, lambda: again(intake))


def ask_naming_rule(view: View, plan: Plan, intake: Intake, again: Again) -> None:
    rule = QComboBox(editable=True, objectName="rule")
    examples = ["{name}_{annotator}", "{annotator}/{name}", "scan_{name}=outline_{name}"]
    rule.addItems(list(dict.fromkeys([*plan.rules[:5], *examples, ""])))
    about = text(
        "Write how a mask is named, without its ending. {name} is its image's name, {annotator} is"
        " whose mask it is, * is anything, and / follows a folder. If the image's name has more in"
        " it, write IMAGE=MASK. Leave it empty to have the rule found for you."
    )

    def use() -> None:
        again(replace(intake, pair_by=rule.currentText().strip() or None))

    _ask(view, "Naming rule", [about, rule], use, lambda: again(intake))


def ask_columns(view: View, table: CaseTable, intake: Intake, again: Again) -> None:
    stated = intake.table_options
    guessed = {}
    boxes = {}
    for field, titles in table.used.items():
        guessed[field] = ", ".join(titles[:3]) + ("…" if len(titles) > 3 else "")
        boxes[field] = _choice(field, dict.fromkeys([guessed[field], "", *table.header]))
    order = _choice("date order", ["", "day-first", "month-first"])
    order.setCurrentText(stated.date_order or "")
    earlier = stated.diagnosis_values if isinstance(stated.diagnosis_values, dict) else {}
    codes = {
        code: QLineEdit(earlier.get(code, ""), objectName=f"code {code}")
        for code in [*earlier, *table.codes][:_MOST_VALUES]
    }

    def use() -> None:
        chosen = {field: box.currentText() for field, box in boxes.items()}
        changed = {field: title for field, title in chosen.items() if title != guessed[field]}
        names = {code: line.text().strip() for code, line in codes.items() if line.text().strip()}
        options = TableOptions({**stated.columns, **changed}, names, order.currentText() or None)
        again(replace(intake, table_options=options))

    fields = {f"The {field} is in": box for field, box in boxes.items()}
    fields |= {"Dates such as 01/02/2024 are": order}
    fields |= {f"Diagnosis {code} means": line for code, line in codes.items()}
    _ask(view, "Columns", titled(fields), use, lambda: again(intake))


def ask_about_cubes(view: View, plan: Plan, intake: Intake, again: Again) -> None:
    unclear = (each for each in plan.problems if isinstance(each, AmbiguousCubeError))
    variable = _choice("variable", dict.fromkeys(name for each in unclear for name in each.choices))
    variable.setEnabled(bool(variable.count()))
    axis = _choice("band axis", ["", "first", "last"])
    wavelengths = QLineEdit(placeholderText="450:850:120, or a list")
    full_scale = _choice("full scale", ["", "100", "255", "4095", "10000", "65535"])
    fields = {
        "The cube is": variable,
        "Its band axis is": axis,
        "Wavelengths in nm": wavelengths,
        "100 % reflectance is": full_scale,
    }

    def use() -> None:
        typed = wavelengths.text().strip()
        stated = Reading(
            variable=variable.currentText() or None,
            band_axis=axis.currentText() or None,
            wavelengths=parse_wavelengths(typed) if typed else None,
            reflectance_scale=full_scale.currentText() or None,
        )
        again(replace(intake, options=intake.options.updated(stated)))

    about = text("Only for files that do not say. It holds for the whole study.")
    _ask(view, "About the cubes", [about, *titled(fields)], use, lambda: again(intake))


def _choice(name: str, items: Iterable[str]) -> QComboBox:
    box = QComboBox(objectName=name)
    box.addItems(list(items))
    return box


def _ask(view: View, title: str, parts: list, use: Action, back: Action) -> None:
    view.ask(title, parts, {"Use these": use, "Back": back})
