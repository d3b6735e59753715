"""Answering clicks on a class other than the lesion, such as an ulcer in it or ink beside it.

The network knows only lesions, and answers a click in an ulcer with the whole tumour. So these
clicks take the pixels around them whose spectra are like their own.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_skinseg.assist.likeness import likeness
from napari_skinseg.assist.picture import Picture
from napari_skinseg.imaging.regions import distance_to, filled, radius_of, touching
from napari_skinseg.imaging.resizing import resize, within

_CELLS = 200**2
_ROUNDS = 3
# In cells of the grid over the room: the spectra that a click stands for, and the least blur.
_SAMPLE_RADIUS = 2.5
_BLUR = 1.5
_SMOOTHING = 0.15
"""An outline is smoothed over this share of its depth, so that a thin line of ink survives."""
_REACH = 3
"""A correction reaches this many times as far from its click as the border is."""
_MIDDLE = 0.6
"""A right-click that is this deep in a piece, as a share of its depth, says that it is none."""


def clicked_region(
    picture: Picture,
    region: np.ndarray,
    room: np.ndarray,
    clicks: Sequence[tuple[tuple[int, int], bool]],
) -> np.ndarray:
    """A boolean `region` in agreement with clicks, each a (row, column) and whether it is inside.

    It stays within the `room`.
    """
    region = region.copy()
    for count, (pixel, inside) in enumerate(clicks):
        if not room[pixel] or region[pixel] == inside:
            continue
        point = np.array([pixel])
        box = picture.whole.around(touching(room, tuple(point.T)))
        grid = within(box.shape, _CELLS)
        opposed = np.array([at for at, kind in clicks[:count] if kind != inside], int)
        side = box.sample(room & (region != inside), grid)
        other_side = box.sample(region == inside, grid)
        marks = box.mask_of(point, grid), box.mask_of(opposed.reshape(-1, 2), grid)
        change = None if inside else _false_piece(side, *marks)
        if change is None:
            change = _alike(picture.features(box, grid), side, other_side, *marks)
        # Smoothed together with the side that it joins, so that no seam is left between them.
        blur = max(_BLUR, _SMOOTHING * float(distance_to(~np.pad(change, 1)).max()))
        levels = cv2.GaussianBlur((change | other_side).astype(np.float32), (0, 0), blur)
        levels *= distance_to(change) < 2 * blur
        region[box.slices][(resize(levels, box.shape) > 0.5) & room[box.slices]] = inside
        region[pixel] = inside
    return region


def _false_piece(region: np.ndarray, click: np.ndarray, opposed: np.ndarray) -> np.ndarray | None:
    """The piece in whose middle a right-click lies, unless an earlier click has confirmed it."""
    piece = touching(region | click, click)
    depth = distance_to(~piece)
    return (
        piece if depth[click].max() >= _MIDDLE * depth.max() and not piece[opposed].any() else None
    )


def _alike(
    features: np.ndarray,
    side: np.ndarray,
    other_side: np.ndarray,
    click: np.ndarray,
    opposed: np.ndarray,
) -> np.ndarray:
    """The cells on a click's `side` of the border that are more like it than like the rest."""
    distance = distance_to(click)
    # An earlier click that says otherwise keeps what is much nearer to it.
    allowed = side & (distance / 2 < distance_to(opposed))
    piece = sample = click | (allowed & (distance <= _SAMPLE_RADIUS))
    for _ in range(_ROUNDS):
        levels = cv2.GaussianBlur(likeness(features, piece, side & ~piece), (0, 0), _BLUR)
        piece = touching(sample | (allowed & (levels > 0.5)), click)
    if other_side.any() and (gap := distance[other_side].min()) < radius_of(other_side):
        piece = (piece | (distance <= gap + 1)) & (distance <= _REACH * gap + 1)
    piece = touching(click | (piece & allowed), click)
    # Glare leaves small holes in an ulcer, but a ring of ink is mostly hole.
    whole = filled(piece)
    return whole & side if whole.sum() < 2 * piece.sum() else piece
