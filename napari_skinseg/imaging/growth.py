"""Where a lesion grew and shrank between two pictures."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import ImageColor
from skimage.measure import find_contours

from napari_skinseg.imaging.registration import (
    NotRegisteredError,
    Registration,
    Surroundings,
    register,
)

# Blue and yellow stay apart on any skin, and for colour-blind eyes.
EARLIER_COLOUR = "#2ea8ff"
LATER_COLOUR = "#ffe033"
_OPACITY = 130
_FIGURE_SIDE = 1200


@dataclass(frozen=True, eq=False)
class Growth:
    """The lesion at two visits, and the later picture, all as they lie on the earlier picture."""

    registration: Registration
    earlier: np.ndarray
    later: np.ndarray
    picture: np.ndarray

    @property
    def gained(self) -> np.ndarray:
        return self.later & ~self.earlier

    @property
    def lost(self) -> np.ndarray:
        return self.earlier & ~self.later

    def map(self) -> np.ndarray:
        """RGBA: what only one visit's lesion covers has that visit's colour."""
        rgba = np.zeros((*self.earlier.shape, 4), np.uint8)
        rgba[self.lost] = (*ImageColor.getrgb(EARLIER_COLOUR), _OPACITY)
        rgba[self.gained] = (*ImageColor.getrgb(LATER_COLOUR), _OPACITY)
        return rgba

    def outlined_map(self) -> np.ndarray:
        """The map with both outlines, at a size for print."""
        factor = _FIGURE_SIDE / max(self.earlier.shape)
        rgba = cv2.resize(self.map(), None, None, factor, factor, cv2.INTER_NEAREST_EXACT)
        for lesion, colour in ((self.earlier, EARLIER_COLOUR), (self.later, LATER_COLOUR)):
            lines = [np.rint(line * factor).astype(np.int32) for line in outlines_of(lesion)]
            cv2.polylines(rgba, lines, True, (0, 0, 0, 200), 5)
            cv2.polylines(rgba, lines, True, (*ImageColor.getrgb(colour), 255), 2)
        return rgba


def growth_between(earlier: Surroundings, later: Surroundings) -> Growth:
    """Raises `NotRegisteredError` if the two cannot be compared."""
    registration = register(earlier, later)
    shape = earlier.lesion.shape
    laid = registration.warp(later.lesion, shape)
    if not (laid & earlier.lesion).any():
        raise NotRegisteredError(
            "The skin matches, but the two outlines do not overlap, so they may be of two lesions."
        )
    if laid.sum() > laid[1:-1, 1:-1].sum():
        raise NotRegisteredError("The lesion has spread beyond the skin that both pictures show.")
    return Growth(registration, earlier.lesion, laid, registration.warp(later.picture, shape))


def outlines_of(region: np.ndarray) -> list[np.ndarray]:
    """Closed lines of (x, y), from the corner of the first pixel."""
    return [line[:, ::-1] - 0.5 for line in find_contours(np.pad(region, 1), 0.5)]
