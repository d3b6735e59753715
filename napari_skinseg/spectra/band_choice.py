"""The few bands that best tell a study's lesions from their skin."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.text import abbreviate_list, pluralise
from napari_skinseg.imaging.bands import band_axis, interpolation, shared_bands
from napari_skinseg.imaging.classes import FIRST_ADDED, LESION, SKIN
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.methods.contract import Example
from napari_skinseg.scoring.band_selection import Contrasts, best_bands
from napari_skinseg.spectra.specs import BandChoiceSpec
from napari_skinseg.study.choices import BANDS, BandChoice, record_choice
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.spectrum_samples import CaseSamples, case_samples
from napari_skinseg.training.examples import frozen_versions, snapshot, study_examples
from napari_skinseg.training.held_out import held_out
from napari_skinseg.training.specs import Snapshot

_FEWEST_PIXELS = 5


def choose_bands(
    study: StudyLike,
    count: int,
    width: float | None = None,
    watch: ProgressCallback = ignore_progress,
) -> BandChoice:
    """Choose the bands that together best tell the study's lesions from their skin.

    The choice rests on the approved masks, and each patient weighs the same. Held-out and test
    patients take no part, so a model that is trained on these bands is still scored fairly.

    Parameters
    ----------
    study
        A study of cubes. Bands that its preparation drops are never chosen.
    count
        How many bands to choose.
    width
        The width of each band in nm, as of a filter. By default they are the camera's own.
    watch
        A function that is given each `Progress`.

    Returns
    -------
    BandChoice
        Its `wavelengths` can be given to `TrainingSpec` as `bands`.

    Examples
    --------
    >>> len(skinseg.choose_bands(skinseg.Study("study"), 3).wavelengths)
    3
    """
    study = as_study(study)
    spec = BandChoiceSpec(count=count, width=width)
    masks = snapshot(study)
    examples, _ = study_examples(study, masks, watch, with_checksums=False)
    held = held_out(study, examples)
    examples = {key: each for key, each in examples.items() if key not in held}
    chooser = BandChooser(study, masks, examples, spec.width, watch)
    ranked = chooser.choose(examples, spec.count)
    used = [examples[key] for key in chooser.cases]
    earlier = BandChoice.latest(study)
    choice = BandChoice(
        wavelengths=sorted(ranked),
        ranked=ranked,
        width=spec.width,
        unit=chooser.unit,
        cases=len(used),
        patients=len({each.patient for each in used}),
        synthetic=any(each.synthetic for each in used),
        preparation=study.manifest.preparation,
        ever_chosen=sorted({*ranked, *(earlier.ever_chosen if earlier else ())}),
    )
    record_choice(study, BANDS, chooser.cases)
    choice.store(study)
    return choice


class _CaseContrasts(NamedTuple):
    """Contrasts between a case's classes, lesion against skin first, and its bands with data."""

    contrasts: Contrasts
    has_data: np.ndarray


class BandChooser:
    """Reads each approved case once, and then chooses bands from any part of the cases."""

    def __init__(
        self,
        study: Study,
        masks: Snapshot,
        examples: Mapping[str, Example],
        width: float | None,
        on_progress: ProgressCallback,
    ) -> None:
        self._examples = {key: each for key, each in examples.items() if each.complete}
        if any(study.case(key).recording.scale == "photograph" for key in examples):
            raise SkinsegError(f"{study.folder} holds photographs, which have no bands to choose.")
        if not self._examples:
            raise SkinsegError(
                f"Choosing bands needs approved masks. Approve some in {study.folder}."
            )
        versions = frozen_versions(study, masks)
        samples = {
            key: case_samples(study, study.case(key), versions[key])
            for key in counting(list(self._examples), "Reading spectra", on_progress)
        }
        self.unit = "" if next(iter(samples.values())).wavelengths is None else " nm"
        self._grid = _candidates(
            {examples[key].name: each for key, each in samples.items()}, self.unit
        )
        self._width = width or 0.0
        kept = study.manifest.preparation.kept(self._grid)
        self._gaps = np.abs(self._grid[:, None] - self._grid)
        inside = np.minimum(self._grid - self._grid[0], self._grid[-1] - self._grid)
        self._allowed = kept & (inside >= self._width / 2 - 1e-3)
        if not self._allowed.any():
            raise SkinsegError(
                f"No band of that width lies within the kept bands, which run from"
                f" {self._grid[0]:g} to {self._grid[-1]:g}{self.unit}. Ask for narrower bands, or"
                " drop fewer."
            )
        members = kept & (self._gaps <= self._width / 2 + 1e-3)
        self._filters = members / np.maximum(members.sum(1, keepdims=True), 1)
        found = {key: self._contrasts(each) for key, each in samples.items()}
        self.cases = {key: each for key, each in found.items() if each}

    def choose(self, cases: Collection[str], count: int) -> list[float]:
        """Choose wavelengths from these cases alone. The most useful comes first."""
        keys = [key for key in self.cases if key in cases]
        if not keys:
            raise SkinsegError(
                "Choosing bands needs an approved mask with both lesion and skin. Approve more."
            )
        usable = self._allowed & np.all([self.cases[key].has_data for key in keys], 0)
        clashes = self._gaps < self._width - 1e-3
        chosen = best_bands(self._pooled(keys), count, usable, clashes)
        if len(chosen) < count:
            wide = f" of {self._width:g}{self.unit} without overlap" if self._width else ""
            advice = "Ask for fewer or narrower ones." if self._width else "Ask for fewer."
            raise SkinsegError(
                f"Only {pluralise(len(chosen), 'band')}{wide} could be chosen from these cubes, not"
                f" {count}. {advice}"
            )
        return self._grid[chosen].round(3).tolist()

    def _contrasts(self, samples: CaseSamples) -> _CaseContrasts | None:
        """None if the case has too little lesion or skin."""
        added = np.unique(samples.labels[samples.labels >= FIRST_ADDED]).tolist()
        classes = [samples.of_class(value) for value in (LESION, SKIN, *added)]
        pixels = np.concatenate(classes)
        present = np.isfinite(pixels) & (pixels != 0)
        valid = present.sum(0) > present.sum(0).max() / 2
        classes = [each[np.isfinite(each[:, valid]).all(1)][:, valid] for each in classes]
        if not valid.any() or min(map(len, classes[:2])) < _FEWEST_PIXELS:
            return None
        axis = band_axis(samples, len(valid))
        matrix = self._filters @ interpolation(axis[valid], self._grid)
        # Shading multiplies a spectrum, so in logarithms it is one direction that all cases share.
        floor = 0.01 * np.abs(classes[1]).mean() + 1e-30
        logs = [np.log(np.maximum(each @ matrix.T, 0) + floor) for each in classes if len(each)]
        contrasts = _without_lighting(Contrasts.between(logs), self._allowed)
        even = np.full(contrasts.weights.shape, 1 / len(contrasts.weights))
        has_data = np.interp(self._grid, axis, valid, left=0, right=0) > 0.5
        return _CaseContrasts(replace(contrasts, weights=even), has_data)

    def _pooled(self, keys: list[str]) -> Contrasts:
        """Pool each case's own contrasts with each diagnosis's mean contrast.

        The first keep a rare kind of lesion from being lost in an average. The second favour what
        is the same from patient to patient.
        """
        cases_of = Counter(self._examples[key].patient for key in keys)
        weights = {key: 1 / cases_of[self._examples[key].patient] for key in keys}
        own = Contrasts.pooled([self.cases[key].contrasts for key in keys], list(weights.values()))
        by_diagnosis = defaultdict(list)
        for key in keys:
            by_diagnosis[self._examples[key].diagnosis].append(key)
        means = []
        totals = []
        for group in by_diagnosis.values():
            shares = [weights[key] for key in group]
            differences = [self.cases[key].contrasts.differences[0] for key in group]
            means.append(np.average(differences, 0, shares))
            totals.append([sum(shares)] * 2)
        shared = Contrasts(np.array(means), np.array(totals), own.covariance)
        return Contrasts.pooled([own, shared], [1, 1])


def _without_lighting(contrasts: Contrasts, bands: np.ndarray) -> Contrasts:
    """Take out a difference that all bands share, as far as shading could explain it.

    A lesion usually lies in the middle of the light. Otherwise that would count as its contrast,
    and would hide a band in which it is darker.
    """
    shading = 2 * np.sqrt(np.diag(contrasts.covariance)[bands].min())
    shared = np.median(contrasts.differences[:, bands], 1, keepdims=True)
    return replace(contrasts, differences=contrasts.differences - shared.clip(-shading, shading))


def _candidates(samples: Mapping[str, CaseSamples], unit: str) -> np.ndarray:
    """The wavelengths to choose from, given each case's samples by its name."""
    names = list(samples)
    axes = [band_axis(each, each.values.shape[1]) for each in samples.values()]
    shared = shared_bands(axes)
    unstated = [name for name, each in samples.items() if each.wavelengths is None]
    if unstated and not all(np.array_equal(axis, shared.common) for axis in axes):
        raise SkinsegError(
            "The cases do not share their wavelengths, and none are stated for"
            f" {abbreviate_list(unstated)}. State the missing wavelengths, or keep each camera's"
            " cases in a study of their own."
        )
    if shared.too_few:
        them = "it" if len(shared.narrow) == 1 else "them"
        narrow = abbreviate_list(
            f"{names[at]} covers only {axes[at][0]:g} to {axes[at][-1]:g}{unit}"
            for at in shared.narrow
        )
        raise SkinsegError(
            f"{narrow}, which would leave {len(shared.wavelengths)} of {len(shared.common)} bands"
            f" to choose from. Exclude {them}, and choose again."
        )
    return shared.wavelengths
