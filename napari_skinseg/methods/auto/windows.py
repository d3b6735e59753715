"""The windows through which `auto` sees a picture: the whole, tiles of it, and each lesion."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from napari_skinseg.assist.boxes import Box
from napari_skinseg.assist.regions import radius_of, signed_distance
from napari_skinseg.imaging.colour import as_picture, as_planes
from napari_skinseg.imaging.hair import remove_hair
from napari_skinseg.imaging.resizing import Shape, resize, resize_labels
from napari_skinseg.imaging.whitening import whitening
from napari_skinseg.methods.scans import Scan, uses_colour_input

BINS = 24
NOISE_FLOOR = 0.003

ZOOM = 2.2
"""How much wider than a lesion its close window is."""

# A window of fewer digest pixels than this is read from the cube itself.
_FEWEST_DIGEST_PIXELS = 24


class Role(IntEnum):
    """The kind of a window. The network is told, since even a freckle fills a close one."""

    CLOSE = -1
    WHOLE = 0
    TILE = 1


@dataclass(frozen=True, eq=False)
class Window:
    """A part of a scan, at the network's resolution.

    `picture` is uint8 (row, column, 3). `spectra` is (bin, row, column) at half that size, and has
    no bins for a photograph. In a close window, `likeness` says how like the lesion's spectrum each
    of those pixels is.
    """

    role: Role
    picture: np.ndarray
    spectra: np.ndarray
    likeness: np.ndarray


def cut_window(
    scan: Scan, box: Box, shape: Shape, role: Role, lesion: np.ndarray | None = None
) -> Window:
    """Cut a box out of a scan, and resize it to `shape`.

    For a close window, `lesion` is a rough mask of any size that is laid over the box.
    """
    grid = shape[0] // 2, shape[1] // 2
    picture = scan.picture.pixels(box, shape)
    valid_mask = scan.digest.valid_mask
    if not valid_mask.all():
        valid = scan.picture.whole.project(valid_mask.view(np.uint8), box, shape) > 0
        picture[~valid] = np.median(picture[valid], 0) if valid.any() else 0
    if scan.spec.options.get("remove_hair"):
        picture = as_picture(remove_hair(as_planes(picture)))
    spectra = np.zeros((0, *grid), np.float32)
    likeness = np.zeros(grid, np.float32)
    if not uses_colour_input(scan.spec):
        spectra = _spectra(scan, box, grid)
        if lesion is not None:
            likeness = _likeness(spectra, resize_labels(lesion, grid))
    return Window(role, picture, spectra, likeness)


def skin_spectrum(scan: Scan) -> np.ndarray:
    """The picture's own skin, in the bins of its windows."""
    if uses_colour_input(scan.spec):
        return np.zeros(0, np.float32)
    return scan.binned(scan.skin[:, None], BINS)[:, 0].astype(np.float32)


def _spectra(scan: Scan, box: Box, grid: Shape) -> np.ndarray:
    scores = scan.digest.scores
    cells = np.multiply(box.shape, scores.shape[1:]) / scan.digest.shape
    if cells.max() < min(_FEWEST_DIGEST_PIXELS, max(box.shape)):
        return resize(scan.binned(scan.window(*box.slices), BINS).astype(np.float32), grid)
    if box != scan.picture.whole:
        size = tuple(np.maximum(cells.round().astype(int), 2).tolist())
        scores = np.stack([scan.picture.whole.project(plane, box, size) for plane in scores])
    return scan.binned_scores(resize(scores, grid), BINS).astype(np.float32)


def _likeness(spectra: np.ndarray, lesion: np.ndarray) -> np.ndarray:
    """How far each spectrum lies along the way from the skin around the lesion, at −0.5, to the
    lesion's core, at 0.5. The border of a lesion of any kind is near 0."""
    depth = signed_distance(lesion) / radius_of(lesion)
    core = depth > 0.3 * depth.max()
    ring = (depth < -0.2) & (depth > -0.8)
    if not lesion.any() or ring.sum() < 2 or core.sum() < 2:
        return np.zeros(lesion.shape, np.float32)
    sides = [spectra[:, where][:, :: 1 + int(where.sum()) // 1500].T for where in (core, ring)]
    inside, outside = (np.median(side, 0) for side in sides)
    deviations = np.vstack([sides[0] - inside, sides[1] - outside])
    matrix = whitening(deviations.T @ deviations / len(deviations), NOISE_FLOOR**2)
    contrast = matrix @ (inside - outside)
    # A lesion that hardly differs from its skin gives a flat plane, not magnified noise.
    weights = (matrix @ contrast / (contrast @ contrast + 0.25)).astype(np.float32)
    along = np.tensordot(weights, spectra, 1) - np.float32(weights @ (inside + outside) / 2)
    return cv2.GaussianBlur(along.clip(-0.75, 0.75), (0, 0), 0.7)
