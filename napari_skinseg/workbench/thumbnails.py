"""Small pictures of cases with their outlines, made in the background as they come into view."""

from collections import OrderedDict
from contextlib import suppress
from functools import partial

import numpy as np
from PIL import Image
from psygnal import Signal

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.imaging.classes import LESION, class_colour
from napari_skinseg.imaging.resizing import resize_labels, resize_picture, within
from napari_skinseg.storage import atomically
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.lesions import box_around
from napari_skinseg.study.records import Case
from napari_skinseg.workbench.background import Tasks
from napari_skinseg.workbench.drawing import Drawing, Viewport
from napari_skinseg.workbench.layer_data import quick_colour
from napari_skinseg.workbench.overlays import draw_labels

_PIXELS = 9000
_KEPT = 600
_MOST_WAITING = 60


class Thumbnails:
    """`ready` carries a case's id."""

    ready = Signal(str)

    def __init__(self, study: Study, tasks: Tasks) -> None:
        self._study = study
        self._tasks = tasks
        self._made: OrderedDict[tuple[str, str], np.ndarray | None] = OrderedDict()
        self._waiting: dict[tuple[str, str], None] = {}

    def of(self, case_id: str, annotator: str) -> np.ndarray | None:
        """The thumbnail as uint8 RGB. If it is not made yet, it is made next and this is None."""
        key = case_id, annotator
        if key not in self._made:
            self._waiting.pop(key, None)
            self._waiting = dict.fromkeys([*list(self._waiting)[-_MOST_WAITING:], key])
            self._make_next()
        return self._made.get(key)

    def forget(self, case_id: str | None) -> None:
        """Drop that case's thumbnails, or with None all of them."""
        self._tasks.cancel("thumbnail")
        for key in [key for key in self._made if case_id in (None, key[0])]:
            del self._made[key]
        self._make_next()

    def _make_next(self) -> None:
        if self._waiting and not self._tasks.is_running("thumbnail"):
            key = next(reversed(self._waiting))
            work = partial(thumbnail, self._study, self._study.case(key[0]), key[1])
            self._tasks.run(
                "thumbnail", work, partial(self._take, key), lambda _: self._take(key, None)
            )

    def _take(self, key: tuple[str, str], picture: np.ndarray | None) -> None:
        self._waiting.pop(key, None)
        self._made[key] = picture
        if len(self._made) > _KEPT:
            self._made.popitem(last=False)
        self.ready.emit(key[0])
        self._make_next()


def thumbnail(study: Study, case: Case, annotator: str) -> np.ndarray:
    picture = _small_picture(study, case)
    mask = load_annotation(study, case.id, annotator)
    if mask is not None and mask.is_complete:
        step = case.size[0] / picture.height
        drawing = Drawing(Viewport((step / 2 - 0.5,) * 2, step, (picture.height, picture.width)))
        draw_labels(drawing, mask.labels, filled=False)
        return drawing.over(np.asarray(picture))
    return np.asarray(picture)


def close_up(picture: np.ndarray, inside: np.ndarray, side: int) -> np.ndarray:
    """One lesion with its outline, at most `side` pixels across."""
    box = box_around(inside)
    crop = resize_picture(picture, inside.shape)[box]
    shape = (
        np.maximum(2, np.multiply(crop.shape[:2], side / max(crop.shape[:2]))).astype(int).tolist()
    )
    drawing = Drawing(Viewport((0, 0), 1, tuple(shape)))
    drawing.outline(resize_labels(np.ascontiguousarray(inside[box]), shape), class_colour(LESION))
    return drawing.over(resize_picture(crop, shape))


def _small_picture(study: Study, case: Case) -> Image.Image:
    path = study.inside("cache", "thumbnails", f"{case.recording.key}.png")
    with suppress(SkinsegError), reading(path), Image.open(path) as stored:
        return stored.convert("RGB")
    cube = open_case(study, case, thorough=False)
    picture = Image.fromarray(resize_picture(quick_colour(cube), within(case.size, _PIXELS)))
    cube.release()
    with suppress(SkinsegError), atomically(path, durable=False) as scratch:
        picture.save(scratch, "PNG")
    return picture
