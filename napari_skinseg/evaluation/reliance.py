"""Which wavelengths a model relies on, by hiding each range from it in turn."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.evaluation.band_results import Reliance
from napari_skinseg.evaluation.specs import RelianceSpec
from napari_skinseg.formats.model_cards import SeenCases
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.digest_cache import valid_pixels
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.imaging.sources import ArraySource
from napari_skinseg.methods.contract import Example
from napari_skinseg.methods.model import Model
from napari_skinseg.scoring.metrics import lesion_dice
from napari_skinseg.study import versions
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.patients import roles_of
from napari_skinseg.training.examples import snapshot, study_examples
from napari_skinseg.training.starter_model import cases_behind

_MOST_PIXELS = 300_000


def band_reliance(
    study: StudyLike, ranges: int = 8, watch: ProgressCallback = ignore_progress
) -> Reliance:
    """Measure how much the current model's lesion Dice falls without each range of wavelengths.

    It is scored on the approved cases of patients that it did not train on, outside the test set.
    The result is stored, and `report` then includes it.

    Parameters
    ----------
    study
        A study of cubes that has a model.
    ranges
        Into how many ranges the model's bands are divided.
    watch
        A function that is given each `Progress`.

    Returns
    -------
    Reliance
        The fall in Dice for each range.

    Examples
    --------
    >>> len(skinseg.band_reliance(skinseg.Study("study"), ranges=2).table())
    2
    """
    study = as_study(study)
    spec = RelianceSpec(ranges=ranges)
    version = versions.current_version(study)
    model = Model.load(versions.model_folder(study, version))
    card = model.card
    if card.scale == "photograph":
        raise SkinsegError(f"Model v{version} reads photographs, which have no bands to hide.")
    seen_cases = cases_behind(study, card, watch)
    examples = _unseen_cases(study, seen_cases, version, watch)
    cases = list(examples.values())
    axis = np.arange(1.0, card.bands + 1) if card.wavelengths is None else card.wavelengths
    groups = np.array_split(axis, min(spec.ranges, len(axis)))
    edges = [-math.inf, *((low[-1] + high[0]) / 2 for low, high in pairwise(groups)), math.inf]
    drops = [list(_drops(model, each, edges)) for each in counting(cases, "Hiding bands", watch)]
    reliance = Reliance(
        version=version,
        method=card.method,
        unit="" if card.wavelengths is None else " nm",
        synthetic=any(each.synthetic for each in cases),
        seen=seen_cases,
        cases=list(examples),
        patients=[each.patient for each in cases],
        ranges=[(group[0], group[-1]) for group in groups],
        drops=np.transpose(drops).tolist(),
    )
    reliance.store(study)
    return reliance


def _unseen_cases(
    study: Study, seen_cases: SeenCases, version: int, on_progress: ProgressCallback
) -> dict[str, Example]:
    examples, _ = study_examples(study, snapshot(study), on_progress)
    seen = roles_of(study.manifest, seen_cases).seen
    cases = {
        key: each
        for key, each in examples.items()
        if each.complete and key not in seen and (each.targets() == LESION).any()
    }
    if not cases:
        raise SkinsegError(
            f"Model v{version} trained on every patient who has an approved lesion, so none is left"
            " to test it on. Approve masks of five patients or more, and retrain."
        )
    return cases


def _drops(model: Model, example: Example, edges: list[float]) -> Iterator[float]:
    """The fall in one case's Dice, as the bands between each two edges are hidden."""
    cube, targets = _subsampled(example)
    targets = targets * valid_pixels(cube)
    values = np.asarray(cube.data)
    axis = band_axis(cube, cube.shape[0])

    def dice() -> float:
        seen = replace(cube, source=ArraySource(values))
        return lesion_dice(targets, model.predict(seen, with_type=False).labels)

    whole = dice()
    for low, high in pairwise(edges):
        hidden = (axis > low) & (axis <= high)
        original = values[hidden]
        values[hidden] = _mean_spectrum(values, hidden)
        yield whole - dice()
        values[hidden] = original


def _mean_spectrum(values: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """The picture's mean spectrum in those bands, as bright as each pixel is in the others.

    The plain mean would put a step into every shaded pixel's spectrum, and the model would be
    scored on that step and not on what it has lost.
    """
    present = np.isfinite(values)
    means = values.sum((1, 2), where=present) / np.maximum(present.sum((1, 2)), 1)
    others = present & ~hidden[:, None, None]
    usual = np.broadcast_to(means[:, None, None], values.shape).sum(0, where=others)
    brightness = np.divide(values.sum(0, where=others), usual, np.ones_like(usual), where=usual > 0)
    return np.where(present[hidden], means[hidden, None, None] * brightness, np.nan)


def _subsampled(example: Example) -> tuple[Cube, np.ndarray]:
    """The cube in memory and its targets, with only every so many pixels of a large one."""
    cube = example.open()
    _, rows, columns = cube.shape
    step = math.ceil(math.sqrt(rows * columns / _MOST_PIXELS))
    lines = [
        cube.read(ALL, slice(row, row + 1))[..., ::step].copy() for row in range(0, rows, step)
    ]
    cube.release()
    thinned = Cube.from_array(np.concatenate(lines, 1), cube.wavelengths, cube.scale)
    return replace(thinned, path=cube.path), example.targets()[::step, ::step]
