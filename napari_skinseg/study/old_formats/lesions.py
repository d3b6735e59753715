"""Lesions of release 0.2, which knew each by one pixel and not by its outline."""

from collections.abc import Sequence

import numpy as np

from napari_skinseg.scoring.lesions import lesion_map
from napari_skinseg.study.records import Lesion


def anchored_regions(lesions: Sequence[Lesion], labels: np.ndarray) -> dict[str, np.ndarray]:
    """By id, the region that each such lesion's pixel is in or near. It may be empty."""
    anchored = [each for each in lesions if each.pixel and not each.outline]
    if not anchored:
        return {}
    numbers = lesion_map(labels, [each.pixel for each in anchored])
    return {each.id: numbers == number for number, each in enumerate(anchored, 1)}
