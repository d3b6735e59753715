"""Parts of a lesion, such as an ulcer.

In memory, a part's pixels are LESION in the labels, so that whatever outlines, measures or scores
a lesion takes them in. A second array, `parts`, holds each part's value, and 0 elsewhere. Files
hold the two joined.
"""

from collections.abc import Collection

import numpy as np

from napari_skinseg.imaging.classes import LESION


def join_parts(labels: np.ndarray, parts: np.ndarray | None) -> np.ndarray:
    """The labels with each part's own value in place of LESION."""
    return labels if parts is None else np.where(parts, parts, labels)


def pixels_of(value: int, labels: np.ndarray, parts: np.ndarray | None) -> np.ndarray:
    """Where a class is, be it a part or not. A lesion has no hole where its parts are."""
    return labels == value if parts is None else (labels == value) | (parts == value)


def split_parts(
    joined: np.ndarray, values: Collection[int]
) -> tuple[np.ndarray, np.ndarray | None]:
    """The labels and the parts, given the `values` that are parts. None if no pixel has one."""
    if not values or not (is_part := np.isin(joined, list(values))).any():
        return joined, None
    return np.where(is_part, LESION, joined), joined * is_part
