"""CVAT's own XML for images, which outlines many images in one file."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from napari_skinseg.formats.masks.shapes import (
    Coverage,
    MaskDrawing,
    MaskShape,
    declared_size,
    ellipse,
    from_runs,
    polygon,
)
from napari_skinseg.formats.masks.stored import Size


def is_cvat(path: Path) -> bool:
    with path.open("rb") as stream:
        return b"<annotations>" in stream.read(400)


def drawings_in(path: Path) -> dict[str, Callable[[], MaskDrawing]]:
    """How to read each outlined image's drawing, so that a fault in one spoils no other."""
    listings = defaultdict(list)
    for image in ElementTree.parse(path).findall("image"):
        if len(image):
            listings[image.attrib["name"]].append(image)
    return {name: partial(_drawing, images) for name, images in listings.items()}


def _drawing(images: list[ElementTree.Element]) -> MaskDrawing:
    sizes = [declared_size(image.get("height"), image.get("width")) for image in images]
    return MaskDrawing.joined([_shape(element) for image in images for element in image], sizes)


def _shape(element: ElementTree.Element) -> MaskShape:
    name = element.get("label", "")
    level = int(element.get("z_order") or 0)
    if element.tag == "mask":
        return MaskShape(name, "mask", partial(_run_lengths, element), level)
    if element.tag in ("polygon", "ellipse"):
        return polygon(name, [_points(element)], level)
    return MaskShape(name, element.tag)


def _numbers(shape: ElementTree.Element, names: str) -> list[float]:
    return [float(shape.attrib[name]) for name in names.split()]


def _points(shape: ElementTree.Element) -> np.ndarray:
    if shape.tag == "polygon":
        points = filter(None, shape.attrib["points"].split(";"))
        return np.array([point.split(",") for point in points], float)
    x, y, across, down = _numbers(shape, "cx cy rx ry")
    upright = ellipse(x - across, y - down, x + across, y + down)
    angle = np.radians(float(shape.get("rotation", 0)))
    centre = upright.mean(0)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (upright - centre) @ turn + centre


def _run_lengths(shape: ElementTree.Element, size: Size) -> Coverage:
    left, top, width, height = map(int, _numbers(shape, "left top width height"))
    if min(left, top, width, height) < 0 or top + height > size[0] or left + width > size[1]:
        raise ValueError("it reaches outside")
    runs = [int(run) for run in shape.attrib["rle"].split(",")]
    in_window = from_runs(runs, height, width)
    return Coverage(in_window.inside, top + in_window.top, left)
