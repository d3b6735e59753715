"""Predictions of a study's cases. All of it is cache, and may vanish at any time."""

import json
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.model_cards import ModelCard
from napari_skinseg.imaging.classes import FIRST_ADDED, LAST_ADDED
from napari_skinseg.imaging.parts import join_parts, split_parts
from napari_skinseg.imaging.prediction import NO_LESION, Prediction, TypedLesion
from napari_skinseg.scoring.risk import choose_type
from napari_skinseg.storage import atomically
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import Case
from napari_skinseg.study.versions import class_table

DISPUTED_DICE = 0.6
"""Under this Dice, a model has a case wrong."""

STARTER_VERSION = 0
"""The starter's number among a study's model versions."""

_MODELS_KEPT = 4
# Its number rises whenever doubt is defined anew, so that two kinds are never ranked together.
_SCORE_SUFFIX = ".2.json"


@dataclass(frozen=True)
class Score:
    """How unsure a prediction is, and its Dice against the approved truth that `truth` names."""

    doubt: float
    dice: float | None
    truth: str


def truth_name(study: Study, case_id: str) -> str:
    """A name for the case's approved truth, which changes whenever that does. Empty if none.

    It changes with the study's parts too, as they decide what a model's lesion is.
    """
    current = study.masks_of(study.case(case_id)).current()
    truth = current.get(study.truth_among({who: each.status for who, each in current.items()}))
    if truth is None or not truth.approved:
        return ""
    return " ".join([truth.name + truth.meaning, *map(str, study.parts)])


def store_prediction(study: Study, model: str, case: Case, prediction: Prediction) -> None:
    """`model` is the model's token."""
    notes = {
        "values": prediction.values,
        "types": prediction.types,
        "sure_from": prediction.sure_from,
        "lesions": [(each.pixel, each.types) for each in prediction.lesions],
    }
    probabilities = (prediction.probabilities * 255 + 0.5).astype(np.uint8)
    path = _path(study, model, case, ".npz")
    first = not path.parent.exists()
    with atomically(path, durable=False) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(
            stream,
            labels=join_parts(prediction.labels, prediction.parts),
            probabilities=probabilities,
            notes=json.dumps(notes),
        )
    if first:
        by_age = sorted(path.parents[1].iterdir(), key=lambda folder: folder.stat().st_mtime)
        for old in by_age[:-_MODELS_KEPT]:
            shutil.rmtree(old, ignore_errors=True)


def load_prediction(study: Study, model: str, case: Case) -> Prediction | None:
    path = _path(study, model, case, ".npz")
    with suppress(SkinsegError), reading(path), np.load(path) as stored:
        notes = json.loads(stored["notes"].item())
        probabilities = stored["probabilities"].astype(np.float32) / 255
        # Types are chosen now, as the risk order may have changed since.
        sure_from = notes["sure_from"]
        choose = partial(choose_type, risk_order=study.manifest.risk_order, sure_from=sure_from)
        types = notes["types"]
        lesion_type = None
        if types:
            lesion_type = choose(types) if any(types.values()) else NO_LESION
        lesions = tuple(
            TypedLesion(tuple(pixel), choose(own), own) for pixel, own in notes["lesions"]
        )
        values = tuple(notes["values"])
        part_values = set(range(FIRST_ADDED, LAST_ADDED + 1)) - set(values)
        labels, parts = split_parts(stored["labels"], part_values)
        return Prediction(
            labels, probabilities, values, lesion_type, types, lesions, sure_from, parts
        )
    return None


def in_study_values(study: Study, card: ModelCard, found: Prediction, otherwise: int) -> Prediction:
    """In the study's classes. One that it lacks becomes `otherwise`, and such a part is dropped."""
    table = np.arange(256, dtype=np.uint8)
    for value, ours in class_table(study, card).items():
        table[value] = ours or (0 if value in card.parts else otherwise)
    return replace(
        found,
        labels=table[found.labels],
        values=tuple(table[list(found.values)].tolist()),
        parts=None if found.parts is None else table[found.parts],
    ).with_classes_as_parts(study.parts)


def store_score(study: Study, model: str, case: Case, score: Score) -> None:
    with atomically(_path(study, model, case, _SCORE_SUFFIX), durable=False) as scratch:
        scratch.write_text(json.dumps(asdict(score)))


def load_score(study: Study, model: str, case: Case) -> Score | None:
    # Most studies have none from the starter, and a failed read is slow over thousands of cases.
    if not study.folder.joinpath("cache", "predictions", model).is_dir():
        return None
    path = _path(study, model, case, _SCORE_SUFFIX)
    with suppress(SkinsegError), reading(path):
        return Score(**json.loads(path.read_bytes()))
    return None


def _path(study: Study, model: str, case: Case, suffix: str) -> Path:
    """Named by the recording's key too, so that a recalibrated case is predicted afresh."""
    return study.inside("cache", "predictions", model, f"{case.id}.{case.recording.key}{suffix}")
