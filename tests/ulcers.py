"""Synthetic cubes of pigmented lesions, with a planted ulcer of more blood and less pigment."""

from dataclasses import replace

import cv2
import numpy as np

import napari_skinseg as skinseg
from napari_skinseg.imaging.synthetic import Patient, draw_scene
from tests.making import envi, picture

VALUES = "1=background,2=skin,3=lesion,4=ulcer"


def ulcerated(random, shape=(48, 48, 24), has_ulcer=True):
    """A (band, row, column) cube, its wavelengths, and labels in which the ulcer is 4."""
    wavelengths = np.linspace(450, 850, shape[2])
    scene = draw_scene(shape[:2], "pigmented", Patient.draw(random), random)
    lesion = scene.labels == 3
    depth = cv2.distanceTransform(lesion.view(np.uint8), cv2.DIST_L2, 5)
    centre = random.choice(np.argwhere(depth > 0.6 * depth.max()))
    radii = depth.max() * random.uniform(0.35, 0.7, 2)
    offsets = (np.indices(shape[:2]).T - centre).T / radii[:, None, None]
    ulcer = (np.hypot(*offsets) < 1) & lesion & has_ulcer
    amount = cv2.GaussianBlur(ulcer.astype(np.float32), (0, 0), shape[0] / 200)
    scene = replace(
        scene,
        melanin=scene.melanin * (1 - random.uniform(0.3, 0.8) * amount),
        blood=scene.blood + random.uniform(0.04, 0.12) * amount,
    )
    return scene.render(wavelengths, random), wavelengths, np.where(ulcer, 4, scene.labels)


def ulcer_study(folder, cases, shape=(48, 48, 24), seed=0):
    """A study with the part "ulcer", which every fourth case lacks. Its files are in "in"."""
    random = np.random.default_rng(seed)
    for number in range(cases):
        cube, wavelengths, labels = ulcerated(random, shape, number % 4 != 3)
        envi(folder / "in" / f"c{number:02d}.hdr", cube, wavelengths=wavelengths.round(2).tolist())
        picture(folder / "in" / f"c{number:02d}_mask.png", labels)
    study = skinseg.Study.create(folder / "study", "Lead")
    study.add_class("ulcer", part=True)
    skinseg.add(study.folder, [folder / "in"], mask_values=VALUES)
    return skinseg.Study(study.folder)
