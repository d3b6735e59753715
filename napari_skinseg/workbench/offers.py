"""Proposals and predictions: labels that are shown beside the mask until they are accepted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_skinseg.formats.masks import Mask
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.workbench.layer_data import MASK_KEY, outlines
from napari_skinseg.workbench.layers import Layers, class_colours


@dataclass(frozen=True, eq=False)
class Offer:
    """Labels that may be accepted into the mask, and what made them."""

    labels: np.ndarray
    source: str


def show_offer(
    layers: Layers,
    role: str,
    name: str,
    labels: np.ndarray,
    classes: dict[int, str],
    filled: bool,
    **settings: Any,
) -> None:
    """A proposal or a prediction, filled or as outlines. Saving the layer gives the full labels."""
    colours = class_colours(classes) | (
        {LESION: "#ffe14d"} if role == "proposal" and not filled else {}
    )
    metadata = {MASK_KEY: lambda: Mask(labels, classes=classes)}
    layers.labels(
        role,
        name,
        labels if filled else outlines(labels),
        colours,
        opacity=0.35 if filled else 1,
        metadata=metadata,
        **settings,
    )
