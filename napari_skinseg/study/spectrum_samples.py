"""Samples of each case's real spectra by class, cached by cube and mask."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.imaging.classes import IGNORE, LESION, UNLABELLED
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.sampling import sample_spectra
from napari_skinseg.storage import atomically
from napari_skinseg.study.annotations import read_version
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.lesion_matching import lesions_in
from napari_skinseg.study.mask_files import MaskVersion
from napari_skinseg.study.records import Case

_LAYOUT = 3
_MOST_LESIONS = 20


@dataclass(frozen=True, eq=False)
class CaseSamples:
    """Single valid pixels as recorded: `values` is (pixel, band), and may hold NaN.

    Each class has up to 1,000, and so has each lesion. `labels` gives each pixel's class, and
    `lesions` the number of its lesion, or 0 in the sample of a whole class. Each sample is in
    random order. `wavelengths` is None for a cube that states none. If `lesion_only`, the skin is
    that near the lesion.
    """

    wavelengths: np.ndarray | None
    values: np.ndarray
    labels: np.ndarray
    lesions: np.ndarray
    lesion_only: bool

    def of_class(self, value: int) -> np.ndarray:
        """(pixel, band), with no rows if the mask has none of it."""
        return self.values[(self.labels == value) & (self.lesions == 0)]

    def by_lesion(self) -> dict[int, np.ndarray]:
        """(pixel, band) by the lesion's number. A case's only lesion is its whole class."""
        numbers = np.unique(self.lesions[self.lesions > 0]).tolist()
        found = {number: self.values[self.lesions == number] for number in numbers}
        return found or ({1: self.of_class(LESION)} if LESION in self.labels else {})


def case_samples(study: Study, case: Case, version: MaskVersion) -> CaseSamples:
    """The spectra under that version of a mask. Once cached, the cube is not opened."""
    named = repr([_LAYOUT, case.recording.key, [lesion.pixel for lesion in case.lesions]])
    key = hashlib.sha256(named.encode() + version.content()).hexdigest()
    path = study.inside("cache", "spectra", f"{case.id}.npz")
    with suppress(SkinsegError), reading(path), np.load(path) as stored:
        if stored["key"] == key:
            wavelengths = stored["wavelengths"]
            return CaseSamples(
                wavelengths if len(wavelengths) else None,
                stored["values"],
                stored["labels"],
                stored["lesions"],
                bool(stored["lesion_only"]),
            )
    samples = _sample(study, case, read_version(version))
    arrays: dict[str, Any] = {
        name: [] if part is None else part for name, part in vars(samples).items()
    }
    with suppress(SkinsegError), atomically(path, False) as scratch, scratch.open("wb") as stream:
        np.savez(stream, allow_pickle=False, key=key, **arrays)
    return samples


def _sample(study: Study, case: Case, mask: Annotation) -> CaseSamples:
    labels = np.asarray(mask.labels)
    cube = open_case(study, case)
    present = set(np.flatnonzero(np.bincount(labels.ravel())).tolist()) - {UNLABELLED, IGNORE}

    def sample(inside: np.ndarray) -> np.ndarray:
        # What has no valid pixel gets one of NaN, so that it is named and not passed over.
        blank = np.full((1, cube.shape[0]), np.nan, np.float32)
        return sample_spectra(cube, inside) if inside.any() else blank

    try:
        measured = digest_of(cube, study.digest_folder).measured(labels, mask.lesion_only)
        parts = {(value, 0): sample(measured == value) for value in sorted(present)}
        for value in sorted(mask.parts.values - {0}):
            parts[value, 0] = sample((measured == LESION) & (np.asarray(mask.parts) == value))
        numbers, lesions = lesions_in(case, labels)
        if len(lesions) > 1:
            for number in range(1, min(len(lesions), _MOST_LESIONS) + 1):
                if (inside := (numbers == number) & (labels == LESION)).any():
                    parts[LESION, number] = sample(inside & (measured == LESION))
    finally:
        cube.release()
    tags = np.repeat(np.reshape(list(parts), (-1, 2)), list(map(len, parts.values())), axis=0)
    values = np.concatenate([np.empty((0, cube.shape[0]), np.float32), *parts.values()])
    classes, lesion_numbers = tags.T.astype(np.uint8)
    return CaseSamples(cube.wavelengths, values, classes, lesion_numbers, mask.lesion_only)
