"""COCO's JSON, which outlines many images in one file."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from napari_skinseg.formats.masks.polygons import outlines, rings_of
from napari_skinseg.formats.masks.shapes import (
    Coverage,
    MaskDrawing,
    MaskShape,
    as_name,
    declared_size,
    enclosed,
    from_runs,
    polygon,
)
from napari_skinseg.formats.masks.stored import Size
from napari_skinseg.imaging.classes import LESION, NAMES, outlined_values
from napari_skinseg.storage import atomically

_OUR_INFO = {"description": "Outlines from napari-skinseg"}


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "annotations"} <= content.keys()


def drawings_in(content: Mapping[str, Any]) -> dict[str, Callable[[], MaskDrawing]]:
    """How to read each image's drawing, so that a fault in one spoils no other."""
    classes = {
        str(each["id"]): as_name(each.get("name")) for each in content.get("categories") or []
    }
    annotations = defaultdict(list)
    for annotation in content["annotations"]:
        annotations[str(annotation["image_id"])].append(annotation)
    # A tool lists the images that nobody has got to yet, and those have no mask.
    listings: dict[str, dict[str, Any]] = defaultdict(dict)
    for image in content["images"]:
        if str(image["id"]) in annotations:
            listings[as_name(image["file_name"])][str(image["id"])] = image
    uses = Counter(number for images in listings.values() for number in images)

    def drawing(images: Mapping[str, Any]) -> MaskDrawing:
        if any(uses[number] > 1 for number in images):
            raise ValueError("two of its images have the same id")
        shapes: list[MaskShape] = []
        for annotation in (each for number in images for each in annotations[number]):
            category = as_name(annotation.get("category_id"))
            shapes += _shapes(classes.get(category) or category, annotation.get("segmentation"))
        sizes = [declared_size(each.get("height"), each.get("width")) for each in images.values()]
        return replace(MaskDrawing.joined(shapes, sizes), is_ours=content.get("info") == _OUR_INFO)

    return {name: partial(drawing, images) for name, images in listings.items()}


def _shapes(name: str, segmentation: Any) -> list[MaskShape]:
    if not segmentation:
        return [MaskShape(name, "bounding box")]
    if isinstance(segmentation, dict):
        return [MaskShape(name, "mask", partial(_run_lengths, segmentation))]
    rings = segmentation if isinstance(segmentation[0], list) else [segmentation]
    return [polygon(name, [np.reshape(ring, (-1, 2))]) for ring in rings]


def _run_lengths(segmentation: Mapping[str, Any], size: Size) -> Coverage:
    if tuple(segmentation["size"]) != size:
        raise ValueError("it was made for another size")
    counts = segmentation["counts"]
    runs = _unpacked(counts) if isinstance(counts, str) else list(map(int, counts))
    by_columns = from_runs(runs, size[1], size[0])
    return Coverage(by_columns.inside.T, left=by_columns.top)


def _unpacked(text: str) -> list[int]:
    """The run lengths in COCO's compressed text. pycocotools decodes it without checking them.

    A number is signed, and has five bits in each character, lowest first. A sixth bit says that
    more follow. From the fourth on, each is a difference from the run before the last.
    """
    runs: list[int] = []
    number = shift = 0
    for character in text:
        bits = ord(character) - ord("0")
        if not 0 <= bits < 64 or shift > 32:
            raise ValueError("its run lengths are not in COCO's code")
        number |= (bits & 31) << shift
        shift += 5
        if not bits & 32:
            number -= 1 << shift if bits & 16 else 0
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = shift = 0
    return runs


class CocoWriter:
    def __init__(self, classes: Mapping[int, str], part_values: Collection[int] = ()) -> None:
        self._classes = classes
        self._supercategories = dict.fromkeys(part_values, NAMES[LESION])
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    def add(self, file_name: str, labels: np.ndarray, parts: np.ndarray | None = None) -> None:
        height, width = labels.shape
        number = len(self._images) + 1
        self._images.append(
            {"id": number, "file_name": file_name, "height": height, "width": width}
        )
        for value, outline in outlines(labels, self._classes, parts):
            left, top, right, bottom = outline.bounds
            self._annotations.append(
                {
                    "id": len(self._annotations) + 1,
                    "image_id": number,
                    "category_id": value,
                    "segmentation": _segmentation(outline, (height, width)),
                    "area": outline.area,
                    "bbox": [left, top, right - left, bottom - top],
                    "iscrowd": 0,
                }
            )

    def write(self, path: Path) -> list[Path]:
        content = {
            "info": _OUR_INFO,
            "licenses": [],
            "images": self._images,
            "annotations": self._annotations,
            "categories": [
                {
                    "id": value,
                    "name": self._classes[value],
                    "supercategory": self._supercategories.get(value, ""),
                }
                for value in outlined_values(self._classes)
            ],
        }
        with atomically(path, durable=False) as scratch:
            scratch.write_text(json.dumps(content))
        return [path]


def _segmentation(outline: Any, size: Size) -> Any:
    """COCO's polygons cannot have holes, so a region with any is run-length coded."""
    rings = rings_of(outline)
    if len(rings) == 1:
        return [rings[0].ravel().tolist()]
    pixels = np.zeros(size, np.uint8, order="F")
    enclosed(rings, size).paint(pixels, 1)
    coded = rle.encode(pixels)
    return {"size": coded["size"], "counts": coded["counts"].decode()}
