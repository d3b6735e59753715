"""magicgui forms made from typed specs."""

from collections.abc import Iterable
from typing import Any, get_args

from magicgui.widgets import Container, create_widget
from pydantic import BaseModel
from qtpy.QtWidgets import QAbstractSpinBox


class SpecForm(Container):
    """One control a field. A number that may be absent reads "automatic" at 0."""

    def __init__(self, spec: BaseModel, names: Iterable[str] | None = None) -> None:
        fields = type(spec).model_fields
        self._optional, controls = set(), []
        for name in names or fields:
            field, value = fields[name], getattr(spec, name)
            kind, options = field.annotation, dict[str, Any](tooltip=field.description)
            if type(None) in get_args(kind):
                kind, value = get_args(kind)[0], value or 0
                self._optional.add(name)
            if kind in (int, float):
                options |= {
                    "min": 0,
                    "max": next(limit.le for limit in field.metadata if hasattr(limit, "le")),
                }
            control = create_widget(
                value, kind, name, label=field.title or name.replace("_", " "), options=options
            )
            if kind is float:
                control.native.setDecimals(1 if name == "minutes" else 5)
                control.native.setStepType(QAbstractSpinBox.StepType.AdaptiveDecimalStepType)
                control.value = value
            if name in self._optional:
                control.native.setSpecialValueText("automatic")
            control.native.setObjectName(name)
            controls.append(control)
        super().__init__(widgets=controls)
        self.margins = (0, 0, 0, 0)

    def stated(self) -> dict[str, Any]:
        return {
            each.name: (each.value or None) if each.name in self._optional else each.value
            for each in self
        }
