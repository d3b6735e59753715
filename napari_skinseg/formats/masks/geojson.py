"""GeoJSON in pixel coordinates, as QuPath writes and reads it."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from PIL import ImageColor

from napari_skinseg.formats.masks.polygons import enclosed, outlines
from napari_skinseg.formats.masks.stored import Layers, Size, Stored
from napari_skinseg.imaging.classes import class_colour
from napari_skinseg.storage import atomically

_TYPES = ("FeatureCollection", "Feature", "Polygon", "MultiPolygon", "GeometryCollection")


def is_geojson(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and first.get("type") in _TYPES


def read_geojson(path: Path, content: Any, size: Size | None) -> Stored:
    layers = Layers(path, size)
    for feature in content if isinstance(content, list) else content.get("features", [content]):
        name = _class_name(feature.get("properties") or {})
        for kind, rings in _parts(feature.get("geometry", feature)):
            if kind == "Polygon":
                layers.add(name, enclosed(layers, rings))
            else:
                layers.pass_over(kind)
    return layers.stored()


def write_geojson(path: Path, labels: np.ndarray, classes: Mapping[int, str]) -> list[Path]:
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(polygon),
            "properties": {
                "objectType": "annotation",
                "classification": {
                    "name": classes[value],
                    "color": ImageColor.getrgb(class_colour(value)),
                },
            },
        }
        for value, polygon in outlines(labels, classes)
    ]
    with atomically(path, durable=False) as scratch:
        scratch.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return [path]


def _class_name(properties: Mapping[str, Any]) -> str:
    stated = next(
        filter(None, map(properties.get, ("classification", "class", "label", "name"))), ""
    )
    if isinstance(stated, dict):
        return stated.get("name") or ": ".join(stated.get("names", []))
    return str(stated)


def _parts(geometry: Mapping[str, Any] | None) -> Iterator[tuple[str, Any]]:
    if geometry is None:
        return
    if geometry["type"] == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _parts(member)
    elif geometry["type"] == "MultiPolygon":
        yield from (("Polygon", rings) for rings in geometry["coordinates"])
    else:
        yield geometry["type"], geometry["coordinates"]
