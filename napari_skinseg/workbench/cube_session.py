"""An open cube, with what is prepared from it in the background."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from psygnal import Signal

from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.formats.masks.files import read_mask
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.pictures import full_picture, pyramid
from napari_skinseg.workbench.background import Background, Tasks
from napari_skinseg.workbench.band_cache import BandCache


@dataclass(frozen=True)
class Prefetched:
    """A cube that was prepared ahead of being opened."""

    cube: Cube
    digest: Digest | None = None


class CubeSession:
    """`pictures` is the colour picture, largest first, as soon as there is one.

    `changed` says that it or the digest has arrived, or that `problem` has. A cube that is in
    no study may have a `prediction` to show.
    """

    changed = Signal()

    def __init__(self, opened: Prefetched, cache: Path | None, background: Background) -> None:
        self.cube = opened.cube
        self.digest: Digest | None = None
        self.pictures: list[np.ndarray] = []
        self.prediction: Tiles | None = None
        self.problem: BaseException | None = None
        self.tasks = Tasks(background)
        self._failed = background.failed
        self.bands = BandCache(self.cube, partial(self.tasks.post, background.failed.emit))
        if opened.digest is not None:
            self._take_digest(opened.digest)
            return
        if self.cube.scale == "photograph":
            self._read_picture()
        self.tasks.run(
            "digest", partial(digest_of, self.cube, cache), self._take_digest, self._fail
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.cube.shape[1:]

    @property
    def is_warm(self) -> bool:
        """Whether the file is in the system's cache, so that a small read is quick."""
        return not self.tasks.is_running("digest", "warm")

    def close(self) -> None:
        self.tasks.close()
        self.bands.close()

    def show_prediction(self, mask: Path) -> None:
        def take(labels: Tiles) -> None:
            self.prediction = labels
            self.changed.emit()

        self.tasks.run("prediction", lambda: Tiles.of(read_mask(mask).labels), take)

    def _take_digest(self, digest: Digest) -> None:
        self.digest = digest
        if not self.pictures:
            self.pictures = [digest.colour]
            if digest.colour.shape[:2] != self.size and not self.tasks.is_running("picture"):
                self._read_picture()
        self.tasks.run("warm", self.bands.warm)
        self.changed.emit()

    def _read_picture(self) -> None:
        cube = self.cube
        self.tasks.run("picture", lambda: pyramid(full_picture(cube)), self._take_pictures)

    def _take_pictures(self, pictures: list[np.ndarray]) -> None:
        self.pictures = pictures
        self.changed.emit()

    def _fail(self, problem: BaseException) -> None:
        self.problem = problem
        self._failed.emit(problem)
        self.changed.emit()
