"""labelme's JSON, drawn as labelme draws it: the pixels under an outline are inside."""

import base64
import io
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from napari_skinseg.formats.masks.shapes import (
    Coverage,
    MaskDrawing,
    MaskShape,
    as_name,
    box,
    checked_points,
    declared_size,
)
from napari_skinseg.formats.masks.stored import Size

_AREAS = ("polygon", "oriented_rectangle", "rectangle", "circle", "mask")


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("shapes"), list)


def drawing_in(content: Mapping[str, Any]) -> MaskDrawing:
    shapes = []
    for shape in content["shapes"]:
        kind = as_name(shape.get("shape_type") or "polygon")
        fill = partial(_fill, kind, shape) if kind in _AREAS and shape["points"] else None
        shapes.append(MaskShape(as_name(shape.get("label")), kind, fill))
    size = declared_size(content.get("imageHeight"), content.get("imageWidth"))
    return MaskDrawing(shapes, size, follows_exif=True)


def _fill(kind: str, shape: Mapping[str, Any], size: Size) -> Coverage:
    points = checked_points(shape["points"], size)
    canvas = Image.new("1", size[::-1])
    pen = ImageDraw.Draw(canvas)
    if kind == "mask":
        patch = Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"])
        if patch.width * patch.height > 2 * size[0] * size[1]:
            raise ValueError("it was made for another size")
        left, top = points[0].astype(int).tolist()
        canvas.paste(Image.fromarray(np.asarray(patch) > 0), (left, top))
    elif kind == "circle":
        centre, rim = points
        if radius := math.dist(centre, rim):
            pen.ellipse([*(centre - radius), *(centre + radius)], fill=1, outline=1)
    else:
        points = box(*points.min(0), *points.max(0)) if kind == "rectangle" else points
        # The pen would leave a mark even where the points lie on one line.
        if np.linalg.matrix_rank(points - points[0]) == 2:
            pen.polygon(points.ravel().tolist(), fill=1, outline=1)
    left, top, right, bottom = canvas.getbbox() or (0, 0, 0, 0)
    return Coverage(np.asarray(canvas.crop((left, top, right, bottom)), bool), top, left)
