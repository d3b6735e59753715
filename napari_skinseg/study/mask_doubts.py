"""Signs that an imported mask is not its picture's lesion. Such a mask is added as a draft."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from napari_skinseg.formats.cubes.references import stem_of
from napari_skinseg.formats.masks.files import Mask
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.text import words
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.study.pairing import Pairing, named_path

_OTHER_SUBJECTS = {"hair", "hairs", "ruler", "fov", "artifact", "artifacts", "artefact",
                   "artefacts", "attribute", "attributes", "superpixels", "vignette", "bubble",
                   "bubbles", "ink"}  # fmt: skip
_FILLED_SHARE = 0.4


def pairing_doubts(pairing: Pairing, pictures: Mapping[str, Path]) -> dict[MaskFile, str]:
    """Why a mask may not belong to the case that its name gives, in words that follow "that"."""
    with_pictures = {folder for path in pictures.values() for folder in path.parents}
    paired = [(pictures[key], file) for (key, _), found in pairing.masks.items() for file in found]
    shifted = _is_shifted(pairing, pictures)
    doubts = {}
    for picture, file in paired:
        home = next((each for each in file.path.parents[:2] if each in with_pictures), None)
        subjects = _OTHER_SUBJECTS & (_last_words(file.path) - _last_words(picture))
        if subjects:
            doubts[file] = f"may outline something else, going by the word '{min(subjects)}'"
        elif home is not None and not picture.is_relative_to(home):
            doubts[file] = "may belong with the pictures in another folder"
        elif shifted:
            doubts[file] = "may be numbered one off from the pictures"
    return doubts


def is_unfilled(mask: Mask) -> bool:
    """Whether its lesion was only assumed, and is a thin line round a hole."""
    if mask.assumed is None:
        return False
    lesion = (mask.labels == LESION).view(np.uint8)
    outer, _ = cv2.findContours(lesion, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return bool(np.count_nonzero(lesion) < _FILLED_SHARE * sum(map(cv2.contourArea, outer)))


def _last_words(path: Path) -> set[str]:
    return {*words(path.parent.name), *words(stem_of(path))}


def _is_shifted(pairing: Pairing, pictures: Mapping[str, Path]) -> bool:
    """Whether masks and pictures would pair with none left over if one were counted from 0."""
    if not pairing.unmatched:
        return False
    files = [*pairing.unmatched, *(file for found in pairing.masks.values() for file in found)]
    masks = _numbers(list(map(named_path, files)))
    images = _numbers(list(pictures.values()))
    return bool(masks) and any(masks == {number + step for number in images} for step in (-1, 1))


def _numbers(paths: Sequence[Path]) -> set[int]:
    return {int(found[-1]) for path in paths if (found := re.findall(r"\d+", stem_of(path)))}
