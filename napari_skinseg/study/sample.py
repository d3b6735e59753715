"""A study of synthetic cubes."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes.envi import write_envi
from napari_skinseg.formats.cubes.opening import open_cube
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.imaging.synthetic import (
    LESION_KINDS,
    LesionKind,
    Patient,
    SkinScene,
    draw_scene,
)
from napari_skinseg.storage import atomically, user_folder
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.study.cubes import record_checksums, record_cube
from napari_skinseg.study.folder import Study, is_study
from napari_skinseg.study.records import Case, Lesion

Shape = tuple[int, int, int]
"""Rows, columns and bands."""

DEFAULT_SHAPE = (240, 320, 48)
_FULL_SCALE = 10_000
_MOST_VALUES = 1_000_000_000
_MOST_CASES = 10_000


@dataclass(frozen=True)
class SampleCase:
    patient: str
    kind: LesionKind
    scene: SkinScene
    wavelengths: np.ndarray
    reflectance: np.ndarray


def sample_cases(
    count: int, shape: Shape, seed: int, kinds: Sequence[LesionKind] = LESION_KINDS
) -> Iterator[SampleCase]:
    """Lesion kinds take turns, and every third patient has two cubes."""
    wavelengths = np.linspace(450, 850, shape[2]).round(2)
    for number in range(count):
        patient = number - (number + 1) // 4
        person = Patient.draw(np.random.default_rng([seed, 0, patient]))
        random = np.random.default_rng([seed, 1, number])
        kind = kinds[number % len(kinds)]
        scene = draw_scene(shape[:2], kind, person, random)
        name = f"synthetic-{seed}-{patient + 1:03d}"
        yield SampleCase(name, kind, scene, wavelengths, scene.render(wavelengths, random))


def make_sample(
    folder: str | os.PathLike[str],
    cases: int = 12,
    shape: Shape = DEFAULT_SHAPE,
    seed: int = 0,
    unlabelled: int = 0,
    kinds: Sequence[LesionKind] = LESION_KINDS,
    watch: ProgressCallback = ignore_progress,
) -> Study:
    """Make a study of synthetic cubes, with the generator's own masks approved.

    Parameters
    ----------
    folder
        A new folder.
    cases
        How many cubes to make.
    shape
        Each cube's (rows, columns, bands).
    seed
        Another seed gives other patients.
    unlabelled
        How many of the last cases are left without a mask.
    kinds
        The kinds of lesion, from "pigmented", "vascular" and "infrared-only".
    watch
        A function that is given each `Progress`.

    Returns
    -------
    Study
        The new study.

    Examples
    --------
    >>> sample = skinseg.make_sample("sample", cases=2, shape=(32, 48, 8), unlabelled=1)
    >>> [sample.status(case.id) for case in sample.cases]
    ['approved', 'unlabelled']
    """
    is_too_small = len(shape) != 3 or min(shape[:2]) < 16 or shape[2] < 3
    if is_too_small or np.prod(shape, dtype=float) > _MOST_VALUES:
        raise SkinsegError(
            f"A sample cube has from 16x16x3 up to {_MOST_VALUES:,} values. Choose another shape."
        )
    if not 1 <= cases <= _MOST_CASES:
        raise SkinsegError(f"A sample has from 1 to {_MOST_CASES:,} cases.")
    if seed < 0 or not kinds or not set(kinds) <= set(LESION_KINDS):
        raise SkinsegError(
            f"A sample needs a seed of 0 or more, and kinds from {', '.join(LESION_KINDS)}."
        )
    if is_study(Path(folder)) or (Path(folder) / "cubes").exists():
        raise SkinsegError(f"{folder} holds a study or cubes already. Choose a new folder.")
    study = Study.create(folder, "sample")
    drawn = sample_cases(cases, shape, seed, kinds)
    made = []
    for number in counting(range(cases), "Drawing cubes", watch):
        sample = next(drawn)
        made.append((_store(study, f"sample_{number + 1:03d}", sample), sample.scene.labels))
    with study.editing() as manifest:
        manifest.cases = [case for case, _ in made]
    for case, labels in made[: max(0, cases - unlabelled)]:
        truth = Annotation.of(labels, Origin("generator"), approved=True)
        save_annotation(study, case.id, "sample", truth)
    record_checksums(study, [case.id for case in study.cases], watch)
    return study


def users_sample() -> Study:
    """The sample in the user's own folder, made on first use."""
    folder = user_folder() / "sample"
    if not is_study(folder):
        with atomically(folder, durable=False) as scratch:
            make_sample(scratch, cases=14, unlabelled=4)
    return Study(folder)


def _store(study: Study, name: str, sample: SampleCase) -> Case:
    path = study.inside("cubes", f"{name}.hdr")
    rows = sample.reflectance.shape[1]
    strips = (
        (sample.reflectance[:, top : top + 32] * _FULL_SCALE + 0.5).clip(0).astype(np.uint16)
        for top in range(0, rows, 32)
    )
    entries = {
        "description": "synthetic skin",
        "reflectance scale factor": _FULL_SCALE,
        "wavelength units": "nm",
        "wavelength": sample.wavelengths.tolist(),
    }
    write_envi(path, strips, entries)
    return Case(
        id=name,
        name=name,
        recording=record_cube(study.folder, path, open_cube(path), Reading()),
        patient=sample.patient,
        lesions=[Lesion(diagnosis=sample.kind)],
        synthetic=True,
    )
