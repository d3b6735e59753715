"""What is laid over the open case for review: predictions, their errors, and annotators'
disagreement."""

from dataclasses import dataclass

import numpy as np
from psygnal import Signal

from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.scoring.doubt import uncertainty
from napari_skinseg.scoring.metrics import scorable
from napari_skinseg.study.raters import Agreement
from napari_skinseg.workbench.labelling import Labelling
from napari_skinseg.workbench.layers import Layers
from napari_skinseg.workbench.offers import Offer, show_offer
from napari_skinseg.workbench.scene import Scene

OUTLINE, PROBABILITY, UNCERTAINTY, ERRORS, DISAGREEMENT = OVERLAYS = (
    "Prediction only",
    "Lesion probability",
    "Uncertainty",
    "Errors against my mask",
    "Annotators' disagreement",
)

_MISSED, _FALSE, _OTHER = np.arange(1, 4, dtype=np.uint8)
_ERROR_COLOURS = dict(enumerate(["#ff9f1c", "#3ad6ff", "#d67bff"], 1))
_HEAT = {
    "colormap": "inferno",
    "contrast_limits": (0, 1),
    "opacity": 0.6,
    "visible": True,
    "interpolation2d": "linear",
}


@dataclass(frozen=True)
class Shown:
    """A prediction, which model made it, and whether that model trained on this patient."""

    prediction: Prediction
    version: int
    token: str
    seen: bool
    classes: dict[int, str]


class Overlays:
    changed = Signal()

    def __init__(self, layers: Layers, scene: Scene, labelling: Labelling) -> None:
        self._layers = layers
        self._scene = scene
        self._labelling = labelling
        self.overlay = OUTLINE
        self.shown: Shown | None = None
        self.other: Shown | None = None
        self.agreements: list[Agreement] = []
        self._disagreement: np.ndarray | None = None
        self._filled = labelling.filled
        labelling.changed.connect(self._follow_labelling)
        scene.digested.connect(self._draw_other)

    def clear(self) -> None:
        self.shown = self.other = self._disagreement = None
        self.agreements = []
        self._layers.blank("prediction", "heat", "errors", "other model", "other colour")
        self.changed.emit()

    def choose(self, overlay: str) -> None:
        self.overlay = overlay
        self._draw_overlay()
        self.changed.emit()

    def show(self, shown: Shown) -> None:
        self.shown = shown
        self._draw_prediction()
        source = f"model v{shown.version} {shown.token[:8]}"
        self._labelling.set_prediction(Offer(shown.prediction.labels, source))
        self._draw_overlay()
        self.changed.emit()

    def show_beside(self, other: Shown | None) -> None:
        """A second model's prediction, on a copy of the picture to the right."""
        was_beside = self._layers.get("other model") is not None
        self.other = other
        if other is None:
            self._layers.remove("other model", "other colour")
        self._draw_other()
        if was_beside != (other is not None):
            self._scene.fit_view()
        self.changed.emit()

    def show_raters(self, agreements: list[Agreement], disagreement: np.ndarray | None) -> None:
        self.agreements, self._disagreement = agreements, disagreement
        if self.overlay == DISAGREEMENT:
            self._draw_overlay()
        self.changed.emit()

    def _follow_labelling(self) -> None:
        if self._filled != self._labelling.filled:
            self._filled = self._labelling.filled
            self._draw_prediction()
            self._draw_other()
        if self.overlay == ERRORS:
            self._draw_overlay()

    def _draw_prediction(self) -> None:
        if self.shown is None:
            self._layers.blank("prediction")
        else:
            show_offer(
                self._layers,
                "prediction",
                f"model v{self.shown.version}",
                self.shown.prediction.labels,
                self.shown.classes,
                self._filled,
            )

    def _draw_other(self) -> None:
        other, digest = self.other, self._scene.digest
        if other is not None and digest is not None:
            shift = np.array([0, round(1.02 * digest.shape[1])])
            self._layers.image(
                "other colour", "copy of the picture", digest.colour, rgb=True, translate=shift
            )
            show_offer(
                self._layers,
                "other model",
                f"model v{other.version} (right)",
                other.prediction.labels,
                other.classes,
                self._filled,
                translate=shift,
            )

    def _draw_overlay(self) -> None:
        self._draw_heat()
        self._draw_errors()

    def _draw_heat(self) -> None:
        if self.shown is None or self.overlay not in (PROBABILITY, UNCERTAINTY):
            self._layers.blank("heat")
            return
        found = self.shown.prediction
        heat = (
            found.lesion_probability
            if self.overlay == PROBABILITY
            else uncertainty(found.probabilities)
        )
        self._layers.image("heat", self.overlay.lower(), heat, rgb=False, **_HEAT)

    def _draw_errors(self) -> None:
        editor = self._labelling.editor
        if self.overlay == DISAGREEMENT and self._disagreement is not None:
            name, errors = "disagreement", self._disagreement * _OTHER
        elif self.overlay == ERRORS and self.shown is not None and editor is not None:
            truth, found = scorable(editor.annotation.targets(), self.shown.prediction.labels)
            kinds = np.where(truth == LESION, _MISSED, np.where(found == LESION, _FALSE, _OTHER))
            name, errors = "missed (orange), false (blue)", kinds * (truth != found)
        else:
            self._layers.blank("errors")
            return
        self._layers.labels("errors", name, errors, _ERROR_COLOURS, opacity=0.9)
