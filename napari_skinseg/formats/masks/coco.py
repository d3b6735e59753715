"""COCO's JSON, which outlines many images in one file."""

import json
import warnings
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from napari_skinseg.formats.masks.polygons import checked_points, enclosed, outlines, rings_of
from napari_skinseg.formats.masks.stored import Layers, Stored
from napari_skinseg.imaging.classes import outlined_values
from napari_skinseg.storage import atomically


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "annotations"} <= content.keys()


class CocoFile:
    def __init__(self, path: Path, content: Mapping[str, Any]) -> None:
        self._path = path
        self._classes = {each["id"]: each["name"] for each in content.get("categories", [])}
        self._annotations = defaultdict(list)
        for annotation in content["annotations"]:
            self._annotations[annotation["image_id"]].append(annotation)
        # A tool lists the images that nobody has got to yet, and those have no mask.
        outlined = (image for image in content["images"] if image["id"] in self._annotations)
        self.images = {image["file_name"]: image for image in outlined}

    def read(self, name: str) -> Stored:
        image = self.images[name]
        layers = Layers(self._path, (int(image["height"]), int(image["width"])))
        for annotation in self._annotations[image["id"]]:
            if outline := annotation.get("segmentation"):
                layers.add(self._classes.get(annotation["category_id"], ""), _fill(layers, outline))
            else:
                layers.pass_over("bounding box")
        return layers.stored()


def _fill(layers: Layers, outline: Any) -> np.ndarray:
    if isinstance(outline, list):
        rings = [checked_points(layers, np.reshape(ring, (-1, 2))) for ring in outline]
        return np.any([enclosed(layers, [ring]) for ring in rings], 0)
    if tuple(outline["size"]) != layers.size:
        raise ValueError("a mask in it has another size than its image")
    if isinstance(outline["counts"], list):
        outline = rle.frPyObjects(outline, *layers.size)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return rle.decode(outline)


class CocoWriter:
    def __init__(self, classes: Mapping[int, str]) -> None:
        self._classes = classes
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    def add(self, file_name: str, labels: np.ndarray) -> None:
        height, width = labels.shape
        number = len(self._images) + 1
        self._images.append(
            {"id": number, "file_name": file_name, "height": height, "width": width}
        )
        layers = Layers(Path(file_name), (height, width))
        for value, polygon in outlines(labels, self._classes):
            left, top, right, bottom = polygon.bounds
            self._annotations.append(
                {
                    "id": len(self._annotations) + 1,
                    "image_id": number,
                    "category_id": value,
                    "segmentation": _segmentation(layers, polygon),
                    "area": polygon.area,
                    "bbox": [left, top, right - left, bottom - top],
                    "iscrowd": 0,
                }
            )

    def write(self, path: Path) -> list[Path]:
        content = {
            "info": {"description": "Outlines from napari-skinseg"},
            "licenses": [],
            "images": self._images,
            "annotations": self._annotations,
            "categories": [
                {"id": value, "name": self._classes[value], "supercategory": ""}
                for value in outlined_values(self._classes)
            ],
        }
        with atomically(path, durable=False) as scratch:
            scratch.write_text(json.dumps(content))
        return [path]


def _segmentation(layers: Layers, polygon: Any) -> Any:
    """COCO's polygons cannot have holes, so a region with any is run-length coded."""
    rings = rings_of(polygon)
    if len(rings) == 1:
        return [rings[0].ravel().tolist()]
    coded = rle.encode(np.asfortranarray(enclosed(layers, rings), np.uint8))
    return {"size": coded["size"], "counts": coded["counts"].decode()}
