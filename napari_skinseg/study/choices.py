"""The bands that were chosen in a study, and which cases chose those or a method's settings."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from napari_skinseg.formats.model_cards import SeenCases
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.study.folder import Study
from napari_skinseg.study.last_result import LastResult
from napari_skinseg.study.patients import roles_of
from napari_skinseg.study.records import Manifest

BANDS = "bands"

_SAME_NM = 2


class BandChoice(LastResult):
    """The bands that `choose_bands` chose.

    `wavelengths` is in ascending order, and `ranked` has the most useful first. They are in nm,
    unless the cubes state none and `unit` is empty. `ever_chosen` has those of earlier choices too.
    `preparation` is the study's at the time, if it was stored.
    """

    file = "band-choice.json"

    wavelengths: list[float]
    ranked: list[float]
    width: float | None
    unit: str
    cases: int
    patients: int
    synthetic: bool
    ever_chosen: list[float]
    preparation: Preparation | None = None

    def message(self) -> str:
        wide = f", each {self.width:g}{self.unit} wide" if self.width else ""
        mark = " (synthetic data)" if self.synthetic else ""
        return (
            f"Chosen bands, the most useful first: {listed(self.ranked)}{self.unit}{wide}. They"
            f" come from {pluralise(self.cases, 'case')} of {pluralise(self.patients, 'patient')}"
            f"{mark}."
        )

    def summary(self) -> dict[str, Any]:
        return self.model_dump(exclude={"format", "unit", "ever_chosen", "preparation"})


class _Choosers(LastResult):
    """For `BANDS` and for each method, the fingerprints of the cases that ever took part."""

    file = "choices.json"

    cases: dict[str, list[str]]


def record_choice(study: Study, subject: str, cases: Iterable[str]) -> None:
    """Note that these cases took part in choosing `BANDS`, or the settings of a method."""
    with study.locked():
        known = _recorded(study)
        fingerprints = {study.case(key).recording.fingerprint for key in cases}
        known[subject] = sorted(fingerprints.union(known.get(subject, ())))
        _Choosers(cases=known).store(study)


def chosen_on(
    study: Study, method: str, changed: Collection[str], bands: Sequence[float]
) -> dict[str, list[str]]:
    """For each setting that was chosen in this study, the fingerprints of the cases that chose it.

    The `changed` settings count if the study holds a search of that method, since people round
    what a search gives them. The `bands` count if its band choice ever gave most of them.
    """
    own = re.compile(f"{re.escape(method)}-[0-9a-f]{{16}}")
    searched = any(own.fullmatch(path.stem) for path in study.inside("tuning").glob("*"))
    subjects = dict.fromkeys(changed if searched else (), method)
    if bands and (choice := BandChoice.latest(study)):
        near = [any(abs(band - nm) <= _SAME_NM for nm in choice.ever_chosen) for band in bands]
        if 2 * sum(near) >= len(bands):
            subjects[BANDS] = BANDS
    # Releases before 0.3 did not record the cases, so any of them may have taken part.
    everyone = [case.recording.fingerprint for case in study.known_cases]
    recorded = _recorded(study)
    return {name: recorded.get(subject, everyone) for name, subject in subjects.items()}


def tuned_settings(
    manifest: Manifest, choosers: Mapping[str, list[str]], scored: Iterable[str]
) -> list[str]:
    """Of the settings that `chosen_on` gave, those that a patient of the `scored` cases chose."""
    cases = set(scored)
    return [
        name
        for name, fingerprints in choosers.items()
        if roles_of(manifest, SeenCases(trained_on=fingerprints)).seen & cases
    ]


def listed(wavelengths: list[float]) -> str:
    return ", ".join(f"{each:g}" for each in wavelengths)


def _recorded(study: Study) -> dict[str, list[str]]:
    choosers = _Choosers.latest(study)
    return choosers.cases if choosers else {}
