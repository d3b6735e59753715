"""Folders of photographs and masks, for the tests of adding."""

import numpy as np

import napari_skinseg as skinseg
from tests.making import SHARED, photograph, picture

FOLDERS = SHARED / "files" / "folders"
SIZE = (24, 32)


def spot(number):
    return photograph(number, SIZE)[1]


def lay_out(folder, *patterns, count=3):
    """Images by the first pattern, and their masks by the others."""
    for number in range(1, count + 1):
        picture(folder / patterns[0].format(number), photograph(number, SIZE)[0])
        for pattern in patterns[1:]:
            picture(folder / pattern.format(number), spot(number) * np.uint8(255))


def added(tmp_path, **options):
    plan = skinseg.add(tmp_path / "study", [tmp_path / "in"], **options)
    return plan, skinseg.Study(tmp_path / "study")


def lay_out_unrelated(folder):
    """Images and masks whose names have nothing in common. Gives each case's mask."""
    masks = {"arm": "k7.png", "back": "c3.png", "leg": "f9.png"}
    for number, (case, mask) in enumerate(masks.items(), 1):
        picture(folder / f"{case}.jpg", photograph(number, SIZE)[0])
        picture(folder / "masks" / mask, spot(number) * np.uint8(255))
    return masks
