"""CVAT's own XML for images, which outlines many images in one file."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from napari_skinseg.formats.masks.polygons import ellipse, enclosed
from napari_skinseg.formats.masks.stored import Layers, Stored


def is_cvat(path: Path) -> bool:
    with path.open("rb") as stream:
        return b"<annotations>" in stream.read(400)


class CvatFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        images = ElementTree.parse(path).findall("image")
        self.images = {image.attrib["name"]: image for image in images if len(image)}

    def read(self, name: str) -> Stored:
        image = self.images[name]
        layers = Layers(self._path, (int(image.attrib["height"]), int(image.attrib["width"])))
        for shape in image:
            label = shape.get("label", "")
            if shape.tag == "mask":
                layers.add(label, _run_lengths(layers, shape))
            elif shape.tag in ("polygon", "ellipse"):
                layers.add(label, enclosed(layers, [_points(shape)]))
            else:
                layers.pass_over(shape.tag)
        return layers.stored()


def _numbers(shape: ElementTree.Element, names: str) -> list[float]:
    return [float(shape.attrib[name]) for name in names.split()]


def _points(shape: ElementTree.Element) -> np.ndarray:
    if shape.tag == "polygon":
        return np.array([point.split(",") for point in shape.attrib["points"].split(";")], float)
    x, y, across, down = _numbers(shape, "cx cy rx ry")
    points = ellipse(x - across, y - down, x + across, y + down)
    angle = np.radians(float(shape.get("rotation", 0)))
    centre = points.mean(0)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (points - centre) @ turn + centre


def _run_lengths(layers: Layers, shape: ElementTree.Element) -> np.ndarray:
    left, top, width, height = map(int, _numbers(shape, "left top width height"))
    runs = np.array(shape.attrib["rle"].split(","), int)
    region = np.zeros(layers.size, bool)
    window = region[top : top + height, left : left + width]
    if runs.sum() != window.size:
        raise ValueError("a mask in it does not fit its image")
    window[:] = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(window.shape)
    return region
