"""magicgui forms made from typed specs."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args, get_origin

from magicgui.widgets import (
    ComboBox,
    Container,
    FloatSpinBox,
    LineEdit,
    Select,
    SpinBox,
    create_widget,
)
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from qtpy.QtWidgets import QAbstractItemView

from napari_skinseg.formats.spec import value_type
from napari_skinseg.operations.operation import Choices
from napari_skinseg.widgets.controls import name_least_value, pass_wheel_on

_COARSE = ("minutes", "width", "band_width")
_LARGEST = 1_000_000


class SpecForm(Container):
    """One control for each named field, which starts at its value in `values` or its default.

    A number that may be absent reads "automatic" at 0.
    """

    def __init__(
        self,
        spec: type[BaseModel],
        names: Iterable[str],
        values: Mapping[str, Any] | None = None,
        choices: Mapping[str, Choices] | None = None,
    ) -> None:
        self._fields = spec.model_fields
        choices = choices or {}
        usual = {name: each.usual for name, each in choices.items() if each.usual is not None}
        self._first = values = usual | dict(values or {})
        controls = []
        for name in names:
            field = self._fields[name]
            control = _control(name, field, values.get(name, field.default), choices.get(name))
            control.label = field.title or name.replace("_", " ")
            if hasattr(control, "text"):
                control.text = control.label
            control.tooltip = field.description
            control.native.setObjectName(name)
            pass_wheel_on(control.native)
            controls.append(control)
        super().__init__(widgets=controls)
        self.margins = (0, 0, 0, 0)

    def stated(self) -> dict[str, Any]:
        """What the controls hold. One left empty states nothing, or None if it may."""
        stated: dict[str, Any] = {}
        for control in self:
            value = control.value.strip() if isinstance(control, LineEdit) else control.value
            if value == "" and self._first.get(control.name):
                stated[control.name] = ""  # The user has cleared it.
            elif _is_optional(self._fields[control.name]):
                stated[control.name] = value or None
            elif value not in ("", []):
                stated[control.name] = value
        return stated


def _is_optional(field: FieldInfo) -> bool:
    return type(None) in get_args(field.annotation)


def _control(name: str, field: FieldInfo, value: Any, choices: Choices | None) -> Any:
    kind = value_type(field)
    is_several = get_origin(kind) is tuple
    if choices is not None and choices.titles is not None:
        return _choice(name, choices.titles, value, is_several)
    if kind is str or is_several:
        return LineEdit(value=", ".join(map(str, value)) if is_several else value or "", name=name)
    if kind not in (int, float):
        return create_widget(value, kind, name=name)
    optional = _is_optional(field)
    highest = next((limit.le for limit in field.metadata if hasattr(limit, "le")), _LARGEST)
    # magicgui's box for whole numbers cannot show a word in place of 0.
    box = SpinBox if kind is int and not optional else FloatSpinBox
    control = box(min=0, max=highest, step=1 if kind is int else None, name=name)
    if box is FloatSpinBox:
        control.native.setDecimals(0 if kind is int else 1 if name in _COARSE else 5)
        name_least_value(control.native, "automatic" if optional else "")
    control.value = value or 0
    return control


def _choice(name: str, titles: Mapping[Any, str], value: Any, is_several: bool) -> Any:
    pairs = [(title, each) for each, title in titles.items()]
    if not is_several:
        control = ComboBox(choices=pairs, name=name)
        if value in titles:
            control.value = value
        return control
    control = Select(choices=pairs, name=name)
    chosen = [value] if isinstance(value, str) else value
    control.value = [each for each in chosen if each in titles]
    control.native.setSelectionMode(QAbstractItemView.SelectionMode.MultiSelection)
    control.native.setMaximumHeight(140)
    return control
