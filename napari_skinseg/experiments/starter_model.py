"""The built-in starter as a model that predicts, is scored, and is adapted to a study."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.adaptation import Adaptation, fit_adaptation
from napari_skinseg.assist.assistant import Assistant
from napari_skinseg.formats.model_cards import CARD, ModelCard
from napari_skinseg.imaging.classes import FIRST_ADDED, NAMES
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.methods.contract import Example
from napari_skinseg.scoring.metrics import lesion_dice
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study, is_study

# A cube takes longer to prepare, and its borders vary less.
_ADAPTING_PHOTOGRAPHS = 30
_ADAPTING_CUBES = 10
# With fewer approved cases, a study's own model outlines dermoscopy less well than the starter.
CASES_TO_TAKE_OVER = 100
_FOUND_DICE = 0.75
_FOUND_SHARE = 0.8


@dataclass(frozen=True)
class StarterModel:
    """The starter as it came, in the shape of a trained model."""

    card: ModelCard

    def predict(self, cube: Cube, cache: Path | None = None) -> Prediction:
        return Assistant(cube, cache).prediction()


def is_starter(source: Study | str | os.PathLike[str]) -> bool:
    """Whether `source` is the starter's name. A study or a model of that name comes first."""
    if isinstance(source, Study) or Path(source) != Path(starter.NAME):
        return False
    return not (is_study(Path(source)) or (Path(source) / CARD).is_file())


def adapt_starter(
    study: Study, examples: Mapping[str, Example], may_lead: bool, on_progress: ProgressCallback
) -> Adaptation | None:
    """Fit the starter to the study's last approved masks, if it has any.

    It goes on giving first outlines while the study is small, has only the starter's classes, and
    holds lesions that the starter finds.
    """
    approved = [example for example in examples.values() if example.complete]
    if not approved:
        return None
    photographs = approved[-1].open().scale == "photograph"
    last = approved[-(_ADAPTING_PHOTOGRAPHS if photographs else _ADAPTING_CUBES) :]
    samples = []
    found = []
    for example in counting(last, "Adapting the starter", on_progress):
        assistant = Assistant(example.open(), study.digest_folder)
        targets = example.targets()
        samples.append(assistant.border_samples(targets))
        found.append(lesion_dice(targets, assistant.outline()) >= _FOUND_DICE)
    adaptation = fit_adaptation(filter(None, samples))
    adaptation.leads = bool(
        may_lead
        and len(approved) < CASES_TO_TAKE_OVER
        and max(study.classes) < FIRST_ADDED
        and np.mean(found) >= _FOUND_SHARE
    )
    return adaptation


def starter_for(study: Study, on_progress: ProgressCallback) -> StarterModel:
    """The starter, with a card that names those of the study's cases that it trained on."""
    photographs = [case for case in study.cases if case.recording.scale == "photograph"]
    seen = [
        case.recording.fingerprint
        for case in counting(photographs, "Looking for training images", on_progress)
        if starter.has_seen(digest_of(open_case(study, case), study.digest_folder).colour)
    ]
    card = ModelCard(
        method=starter.NAME,
        options={},
        classes=NAMES,
        wavelengths=None,
        bands=3,
        scale="photograph",
        parameters=starter.PARAMETERS,
        trained_on=seen,
    )
    return StarterModel(card)
