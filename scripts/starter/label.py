"""Outline the phone photographs with the exported starter, so that it can go on to learn from them.

python -m scripts.starter.label FOLDER LOGIT

Dermoscopy teaches loose borders, so only what reaches that logit counts as lesion. The
photographs' own masks are never read.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import napari_skinseg as skinseg
from benchmarks.real_skin import photographs
from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Patch
from napari_skinseg.assist.pipeline import lesion_logits_of
from napari_skinseg.imaging.colour import as_planes
from napari_skinseg.imaging.regions import filled, without_specks
from napari_skinseg.imaging.resizing import resize
from scripts.starter.sources import PHONE_MASKS
from tests.simulated_user import jaccard

_LEAST_AGREEMENT = 0.5
_LARGEST_SHARE = 0.4


def model_mask(picture: np.ndarray, sure_logit: float) -> tuple[np.ndarray, bool]:
    """The lesion, and whether it can be trusted: the two looks agree, and there is skin around."""
    assistant = skinseg.Assistant(skinseg.Cube.from_array(as_planes(picture), scale="photograph"))
    outline = starter.viewer(assistant.picture).outline()
    labels = np.zeros(assistant.shape, np.uint8)
    for lesion in outline.lesions:
        Patch(lesion.box, lesion.logits - np.float32(sure_logit)).paint(labels, 1)
    mask = filled(without_specks(labels.view(bool)))
    rough = resize(lesion_logits_of(outline.logits, outline.values), mask.shape) > sure_logit
    return mask, jaccard(mask, rough) > _LEAST_AGREEMENT and mask.mean() < _LARGEST_SHARE


if __name__ == "__main__":
    folder = Path(sys.argv[1]) / PHONE_MASKS
    folder.mkdir(parents=True)
    for each in photographs("pad-ufes/fit"):
        found, is_trusted = model_mask(each.picture(), float(sys.argv[2]))
        if is_trusted:
            Image.fromarray(found).save(folder / f"{each.path.stem}.png")
