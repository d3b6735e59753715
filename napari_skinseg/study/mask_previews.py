"""A few of a plan's masks on their pictures, to look at before anything is added."""

from contextlib import suppress

import cv2
import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes.opening import open_with
from napari_skinseg.formats.masks.overlays import outlined
from napari_skinseg.imaging.classes import NAMES
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.pictures import full_picture
from napari_skinseg.imaging.resizing import resize_labels
from napari_skinseg.study.folder import Study, is_study
from napari_skinseg.study.mask_import import mask_for
from napari_skinseg.study.plans import Entry, Plan

HEIGHT = 110
_MOST = 6
_WIDEST = 170


def mask_previews(plan: Plan) -> list[tuple[str, np.ndarray]]:
    """Case names, each with a small uint8 (row, column, 3) picture. Doubtful masks come first."""
    folder = plan.intake.folder
    classes = Study(folder).classes if is_study(folder) else NAMES
    masked = [entry for entry in plan.entries if entry.masks]
    doubtful = [entry for entry in masked if entry.masks[0].doubt]
    others = [entry for entry in masked if not entry.masks[0].doubt]
    previews = []
    for entry in [*doubtful[:3], *others[:: max(1, len(others) // _MOST)]][:_MOST]:
        with suppress(SkinsegError):  # Adding it will say what is wrong.
            labels = mask_for(
                entry.case, entry.path, entry.masks[0].file, plan.intake, classes
            ).labels
            picture = _small_picture(plan, entry)
            small = resize_labels(labels, picture.shape[:2])
            previews.append((entry.case.name, outlined(picture, small, classes, tint=0.35)))
    return previews


def _small_picture(plan: Plan, entry: Entry) -> np.ndarray:
    """A thumbnail, read from only the rows that it shows, since a cube may be gigabytes."""
    cube = open_with(entry.path, plan.options)
    rows, columns = cube.shape[1:]
    zoom = min(HEIGHT / rows, _WIDEST / columns)
    step = max(1, int(1 / zoom))
    lines = [cube.data[:, row : row + 1, ::step] for row in range(step // 2, rows, step) or [0]]
    picture = full_picture(Cube.from_array(np.hstack(lines), cube.wavelengths, cube.scale))
    cube.release()
    return cv2.resize(picture, (max(1, round(columns * zoom)), max(1, round(rows * zoom))))
