"""labelme's JSON, drawn as labelme draws it: the pixels under an outline are inside."""

import base64
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from napari_skinseg.formats.masks.polygons import box, checked_points
from napari_skinseg.formats.masks.stored import Layers, Size, Stored


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("shapes"), list)


def read_labelme(path: Path, content: Mapping[str, Any], size: Size | None) -> Stored:
    if content.get("imageHeight"):
        size = int(content["imageHeight"]), int(content["imageWidth"])
    layers = Layers(path, size)
    for shape in content["shapes"]:
        kind = shape.get("shape_type") or "polygon"
        points = checked_points(layers, shape["points"])
        canvas = Image.new("1", layers.size[::-1])
        pen = ImageDraw.Draw(canvas)
        if kind == "polygon":
            pen.polygon(points.ravel().tolist(), fill=1, outline=1)
        elif kind == "rectangle":
            pen.polygon(box(*points.min(0), *points.max(0)).ravel().tolist(), fill=1, outline=1)
        elif kind == "circle":
            radius = math.dist(*points)
            pen.ellipse([*(points[0] - radius), *(points[0] + radius)], fill=1, outline=1)
        elif kind == "mask":
            patch = Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"])
            left, top = points[0].astype(int).tolist()
            canvas.paste(Image.fromarray(np.asarray(patch) > 0), (left, top))
        else:
            layers.pass_over(kind)
            continue
        layers.add(str(shape.get("label") or ""), np.asarray(canvas))
    return layers.stored()
