"""The built-in starter as a model that predicts and is scored."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from napari_skinseg.assist import starter
from napari_skinseg.assist.assistant import Assistant
from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.model_cards import CARD, ModelCard, SeenCases
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.storage import write_text
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study, StudyLike, is_study
from napari_skinseg.study.patients import roles_of


@dataclass(frozen=True)
class StarterModel:
    """The starter as it came, in the shape of a trained model."""

    card: ModelCard

    def predict(self, cube: Cube, cache: Path | None = None, with_type: bool = True) -> Prediction:
        return Assistant(cube, cache).prediction()


class SeenByStarterError(SkinsegError):
    def __init__(self) -> None:
        super().__init__(
            "Too few patients can give a fair score: the starter, which this method builds on,"
            " trained on pictures of the others. Approve more of your own, or choose a method or an"
            " encoder that does not build on the starter."
        )


def is_starter(source: StudyLike) -> bool:
    """Whether `source` is the starter's name. A study or a model of that name comes first."""
    if isinstance(source, Study) or Path(source) != Path(starter.NAME):
        return False
    return not (is_study(Path(source)) or (Path(source) / CARD).is_file())


def seen_by_starter(study: Study, on_progress: ProgressCallback = ignore_progress) -> set[str]:
    """The ids of every case of a patient who has an image that the starter trained on."""
    return roles_of(study.manifest, SeenCases(trained_on=_starter_images(study, on_progress))).seen


def cases_behind(study: Study, card: ModelCard, on_progress: ProgressCallback) -> SeenCases:
    """What a model has learnt from, with the starter's images if it began as the starter."""
    seen = card.seen_cases
    if card.from_starter:
        seen.trained_on = sorted({*seen.trained_on, *_starter_images(study, on_progress)})
    return seen


def _starter_images(study: Study, on_progress: ProgressCallback) -> list[str]:
    """The fingerprints of the photographs that the starter trained on. The answers are cached."""
    path = study.inside("cache", f"starter-{starter.checksum()}.json")
    known: dict[str, bool] = {}
    with suppress(SkinsegError), reading(path):
        known = dict(json.loads(path.read_bytes()))
    new = [
        case
        for case in study.known_cases
        if case.recording.scale == "photograph" and case.recording.fingerprint not in known
    ]
    for case in counting(new, "Looking for the starter's images", on_progress) if new else ():
        with suppress(SkinsegError):  # Whoever needs the picture will say why it does not open.
            picture = digest_of(open_case(study, case), study.digest_folder).colour
            known[case.recording.fingerprint] = starter.has_seen(picture)
    if new:
        with suppress(SkinsegError):
            write_text(path, json.dumps(known))
    return [fingerprint for fingerprint, is_seen in known.items() if is_seen]


def starter_for(study: Study, on_progress: ProgressCallback) -> StarterModel:
    """The starter, with a card that names those of the study's cases that it trained on."""
    trained_on = _starter_images(study, on_progress)
    return StarterModel(starter.card().model_copy(update={"trained_on": trained_on}))
