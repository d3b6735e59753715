"""Small pictures of cases with their outlines, made in the background as they come into view."""

from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image
from psygnal import Signal

from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.model_cards import read_card
from napari_skinseg.imaging.classes import LESION, SKIN, class_colour
from napari_skinseg.imaging.resizing import Shape, resize_labels, resize_picture, within
from napari_skinseg.storage import atomically
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.lesions import box_around
from napari_skinseg.study.predictions import STARTER_VERSION, in_study_values, load_prediction
from napari_skinseg.study.records import Case
from napari_skinseg.study.versions import model_folder
from napari_skinseg.workbench.background import Tasks
from napari_skinseg.workbench.case_rows import Outliner
from napari_skinseg.workbench.drawing import Drawing, Viewport
from napari_skinseg.workbench.layer_data import quick_colour
from napari_skinseg.workbench.overlays import SUGGESTED, draw_labels

_STORED_PIXELS = 120_000
_KEPT = 200
_MOST_WAITING = 60


@dataclass(frozen=True)
class Thumbnail:
    """What is asked for: a case with the annotator's outline, to fit in `room`, rows by columns.

    If that mask is not complete, it shows what any `outliner` suggests.
    """

    case_id: str
    annotator: str
    room: Shape
    outliner: Outliner | None = None


class Thumbnails:
    """`ready` carries a case's id. `wanted` carries the version and the id of a prediction that a
    thumbnail lacks, and True, as it is urgent."""

    ready = Signal(str)
    wanted = Signal(int, str, bool)

    def __init__(self, study: Study, tasks: Tasks) -> None:
        self._study = study
        self._tasks = tasks
        self._made: OrderedDict[Thumbnail, np.ndarray | None] = OrderedDict()
        self._making: Thumbnail | None = None
        self._waiting: dict[Thumbnail, None] = {}

    def of(self, asked: Thumbnail) -> np.ndarray | None:
        """The thumbnail as uint8 RGB, or None until it is made. The last asked for comes first."""
        if asked in self._made:
            self._made.move_to_end(asked)
        else:
            self._waiting.pop(asked, None)
            self._waiting = dict.fromkeys([*list(self._waiting)[-_MOST_WAITING:], asked])
            self._make_next()
        return self._made.get(asked)

    def forget(self, case_id: str | None) -> None:
        """Drop that case's thumbnails, or with None all of them."""
        if self._making is not None and case_id in (None, self._making.case_id):
            self._tasks.cancel("thumbnail")
        for asked in [each for each in self._made if case_id in (None, each.case_id)]:
            del self._made[asked]
        self._make_next()

    def take_prediction(self, version: int, case_id: str, problem: str | None) -> None:
        if not problem:
            self.forget(case_id)

    def _make_next(self) -> None:
        if self._waiting and not self._tasks.is_running("thumbnail"):
            asked = self._making = next(reversed(self._waiting))
            take = partial(self._take, asked)
            work = partial(_draw, self._study, asked)
            self._tasks.run("thumbnail", work, take, lambda _: take((None, False)))

    def _take(self, asked: Thumbnail, drawn: tuple[np.ndarray | None, bool]) -> None:
        self._made[asked], lacks_outline = drawn
        self._waiting.pop(asked, None)
        if len(self._made) > _KEPT:
            self._made.popitem(last=False)
        if lacks_outline and asked.outliner:
            self.wanted.emit(asked.outliner.version, asked.case_id, True)
        self.ready.emit(asked.case_id)
        self._make_next()


def _draw(study: Study, asked: Thumbnail) -> tuple[np.ndarray, bool]:
    """The thumbnail, and whether it lacks an outline."""
    case = study.case(asked.case_id)
    step = max(case.size[0] / asked.room[0], case.size[1] / asked.room[1])
    rows, columns = (max(2, round(side / step)) for side in case.size)
    picture = resize_picture(_small_picture(study, case), (rows, columns))
    drawing = Drawing(Viewport((step / 2 - 0.5,) * 2, step, (rows, columns)))
    mask = load_annotation(study, case.id, asked.annotator)
    if mask is not None and mask.is_complete:
        draw_labels(drawing, mask.labels, False, parts=mask.parts)
    elif asked.outliner and (found := load_prediction(study, asked.outliner.token, case)):
        if asked.outliner.version != STARTER_VERSION:
            card = read_card(model_folder(study, asked.outliner.version))
            found = in_study_values(study, card, found, SKIN)
        lesions = np.where(found.labels == LESION, found.labels, SKIN)
        parts = None if found.parts is None else Tiles.of(found.parts)
        draw_labels(drawing, Tiles.of(lesions), False, SUGGESTED, parts)
    else:
        return picture, True
    return drawing.over(picture), False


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


def _small_picture(study: Study, case: Case) -> np.ndarray:
    path = study.inside("cache", "thumbnails", f"{case.recording.key}.jpg")
    with suppress(SkinsegError), reading(path), Image.open(path) as stored:
        return np.asarray(stored.convert("RGB"))
    cube = open_case(study, case, thorough=False)
    picture = resize_picture(quick_colour(cube), within(case.size, _STORED_PIXELS))
    cube.release()
    with suppress(SkinsegError), atomically(path, durable=False) as scratch:
        Image.fromarray(picture).save(scratch, "JPEG", quality=92, subsampling=0)
    return picture
