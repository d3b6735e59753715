"""A few of a plan's masks on their pictures, to look at before anything is added."""

from contextlib import suppress

import cv2
import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes.opening import open_with
from napari_skinseg.formats.masks.overlays import outlined
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.pictures import full_picture
from napari_skinseg.imaging.resizing import resize_labels
from napari_skinseg.intake.images import Image
from napari_skinseg.intake.plan import Plan
from napari_skinseg.study.cubes import reading_of

HEIGHT = 110
_MOST = 6
_WIDEST = 170


def mask_previews(plan: Plan, first: int | None = None) -> list[tuple[str, np.ndarray]]:
    """Case names, each with a small uint8 (row, column, 3) picture.

    The row numbered `first` comes first, and then the doubtful masks.
    """
    masked = [at for at, entry in enumerate(plan.entries) if entry.mask]
    doubtful = [at for at in masked if plan.entries[at].cells().get("mask_as")]
    spread = masked[:: max(1, len(masked) // _MOST)]
    chosen = dict.fromkeys(at for at in [first, *doubtful[:3], *spread] if at in masked)
    previews = []
    for entry in [plan.entries[at] for at in chosen if at is not None][:_MOST]:
        assert entry.image and entry.mask
        with suppress(SkinsegError):  # Adding it will say what is wrong.
            mask = entry.mask.unpacked()
            picture = _small_picture(entry.image)
            small = resize_labels(mask.labels, picture.shape[:2])
            parts = None if mask.parts is None else resize_labels(mask.parts, picture.shape[:2])
            previews.append((entry.name, outlined(picture, small, mask.classes, parts, tint=0.35)))
    return previews


def _small_picture(image: Image) -> np.ndarray:
    """A thumbnail, read from only the rows that it shows, since a cube may be gigabytes."""
    cube = open_with(image.path, reading_of(image.case, image.path))
    rows, columns = cube.shape[1:]
    zoom = min(HEIGHT / rows, _WIDEST / columns)
    step = max(1, int(1 / zoom))
    lines = [cube.data[:, row : row + 1, ::step] for row in range(step // 2, rows, step) or [0]]
    picture = full_picture(Cube.from_array(np.hstack(lines), cube.wavelengths, cube.scale))
    cube.release()
    return cv2.resize(picture, (max(1, round(columns * zoom)), max(1, round(rows * zoom))))
