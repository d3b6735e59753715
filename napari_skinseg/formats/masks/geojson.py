"""GeoJSON in pixel coordinates, as QuPath writes and reads it."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from PIL import ImageColor

from napari_skinseg.formats.masks.polygons import outlines
from napari_skinseg.formats.masks.shapes import (
    MaskDrawing,
    MaskShape,
    as_name,
    declared_size,
    polygon,
)
from napari_skinseg.formats.masks.stored import NOTES_KEY
from napari_skinseg.imaging.classes import class_colour
from napari_skinseg.storage import atomically

_TYPES = ("FeatureCollection", "Feature", "Polygon", "MultiPolygon", "GeometryCollection")


def is_geojson(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and first.get("type") in _TYPES


def drawing_in(content: Any) -> MaskDrawing:
    size = content.get(NOTES_KEY) if isinstance(content, dict) else None
    return MaskDrawing(
        list(_shapes(content, "")), size and declared_size(*size), is_ours=bool(size)
    )


def write_geojson(
    path: Path, labels: np.ndarray, classes: Mapping[int, str], parts: np.ndarray | None = None
) -> list[Path]:
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(outline),
            "properties": {
                "objectType": "annotation",
                "classification": {
                    "name": classes[value],
                    "color": ImageColor.getrgb(class_colour(value)),
                },
            },
        }
        for value, outline in outlines(labels, classes, parts)
    ]
    content = {"type": "FeatureCollection", "features": features, NOTES_KEY: labels.shape}
    with atomically(path, durable=False) as scratch:
        scratch.write_text(json.dumps(content))
    return [path]


def _shapes(item: Any, name: str) -> Iterator[MaskShape]:
    """The shapes in a list, collection, feature or geometry, each before those nested in it."""
    match item:
        case None:
            pass
        case list(members) | {"features": members} | {"geometries": members}:
            for member in members:
                yield from _shapes(member, name)
        case {"geometry": _} | {"type": "Feature"}:
            properties = item.get("properties") or {}
            name = _class_name(properties)
            if item.get("geometry"):
                yield from _shapes(item["geometry"], name)
            elif properties.get("objectType") != "root":
                yield MaskShape(name, "feature")
            yield from _shapes(properties.get("childObjects") or properties.get("children"), "")
        case {"type": "Polygon", "coordinates": rings}:
            yield polygon(name, rings)
        case {"type": "MultiPolygon", "coordinates": parts}:
            yield from (polygon(name, rings) for rings in parts or [[]])
        case _:
            yield MaskShape(name, as_name(item["type"]))


def _class_name(properties: Mapping[str, Any]) -> str:
    stated = next(
        filter(None, map(properties.get, ("classification", "class", "label", "name"))), ""
    )
    if isinstance(stated, dict):
        stated = stated.get("name") or ": ".join(map(str, stated.get("names", [])))
    return as_name(stated)
