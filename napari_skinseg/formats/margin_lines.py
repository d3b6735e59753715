"""Lesions' margins for other programs: as GeoJSON, or drawn on a picture.

A margin is a shapely polygon in pixels, and (0, 0) is the top left pixel's corner.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import cv2
import numpy as np
import shapely

from napari_skinseg.storage import write_text

_PRECISION_PIXELS = 0.01


def write_margins(path: Path, margins: Mapping[int, shapely.Polygon], margin_mm: float) -> Path:
    """A QuPath annotation for each margin, by the number of its lesion."""
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(shapely.set_precision(margin, _PRECISION_PIXELS)),
            "properties": {
                "objectType": "annotation",
                "name": f"{margin_mm:g} mm round lesion {number}",
                "classification": {"name": "margin", "color": [255, 255, 255]},
                "measurements": {"lesion": number, "margin_mm": margin_mm},
            },
        }
        for number, margin in margins.items()
    ]
    write_text(path, json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def draw_margins(picture: np.ndarray, margins: Iterable[shapely.Polygon]) -> None:
    """Draw white lines with a dark edge on a uint8 (row, column, 3) picture, in place."""
    lines = [np.floor(margin.exterior.coords).astype(np.int32) for margin in margins]
    width = max(1, round(max(picture.shape) / 600))
    cv2.polylines(picture, lines, True, (0, 0, 0), width + 2)
    cv2.polylines(picture, lines, True, (255, 255, 255), width)
