"""Whose masks an export holds: the truth's, one annotator's, or a model's."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from napari_skinseg.editing.annotation import Origin
from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.formats.masks.files import Mask
from napari_skinseg.formats.model_cards import read_card
from napari_skinseg.imaging.classes import BACKGROUND
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.study import versions
from napari_skinseg.study.annotations import as_mask, load_annotation
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_import import origin_notes
from napari_skinseg.study.predictions import load_prediction
from napari_skinseg.study.records import Case

Predict = Callable[[int, str], object]
"""Brings the stored prediction of a model version for a case id up to date."""


@dataclass(frozen=True)
class AnnotatorMasks:
    """One annotator's approved masks, or with no annotator the truth."""

    study: Study
    annotator: str | None = None

    @classmethod
    def by(cls, study: Study, name: str | None) -> AnnotatorMasks:
        annotator = study.annotator_named(name) if name else None
        if name and annotator is None:
            people = ", ".join(each.name for each in study.people)
            raise SkinsegError(f"{study.folder} has no annotator '{name}'. Choose from: {people}.")
        return cls(study, annotator)

    @property
    def classes(self) -> dict[int, str]:
        return self.study.classes

    @property
    def present_classes(self) -> dict[int, str]:
        return self.study.classes

    @property
    def part_values(self) -> Collection[int]:
        return self.study.parts.keys()

    def author(self, case: Case) -> str:
        return self.study.annotator_name(self.annotator or self.study.truth_annotator(case.id))

    def status(self, case: Case) -> str:
        return self.study.status(case.id, self.annotator)

    def mask(self, case: Case) -> tuple[Mask, tuple[Origin, ...]]:
        drawn = load_annotation(self.study, case.id, self.annotator)
        if drawn is None or not drawn.approved:
            raise SkinsegError(f"The mask of {case.name} has just been edited. Export again.")
        notes = origin_notes(drawn.origins)
        return as_mask(drawn, self.classes, self.study.parts, notes), drawn.origins


class ModelMasks:
    """A model's predictions. `model` is a version's number, perhaps after a v, or "current"."""

    def __init__(self, study: Study, model: int | str, predict: Predict) -> None:
        self._study = study
        self._predict = predict
        number = str(versions.current_version(study) if model == "current" else model)
        known = {str(version): version for version in versions.model_versions(study)}
        if number.removeprefix("v") not in known:
            raise SkinsegError(
                f"{study.folder} has no model '{model}'.",
                Remedy("List its models", operation="status"),
            )
        self._version = known[number.removeprefix("v")]
        self._card = read_card(versions.model_folder(study, self._version))
        self._present = versions.present_classes(study, self._card)
        self.classes, self.part_values = self._present
        self.present_classes = versions.present_classes(study, self._card, anonymous=True).names

    def author(self, case: Case) -> str:
        return f"model v{self._version}"

    def status(self, case: Case) -> str:
        return "predicted"

    def mask(self, case: Case) -> tuple[Mask, tuple[Origin, ...]]:
        self._predict(self._version, case.id)
        prediction = load_prediction(self._study, self._card.token, case)
        if prediction is None:
            raise SkinsegError(f"The prediction of {case.name} was not stored. Export again.")
        lesion_only = BACKGROUND not in self.classes
        origins = (Origin.of_model(self._card.token, self._version, lesion_only),)
        return predicted_mask(prediction, self._present, origins), origins


MaskSource = AnnotatorMasks | ModelMasks


def predicted_mask(
    prediction: Prediction, classes: versions.ModelClasses, origins: tuple[Origin, ...]
) -> Mask:
    """A prediction in the form that is written to files."""
    prediction = prediction.with_classes_as_parts(classes.parts)
    return Mask(
        prediction.labels,
        BACKGROUND not in classes.names,
        classes.names,
        origin_notes(origins),
        parts=prediction.parts,
        part_values=classes.parts,
        checked_parts=classes.parts,
    )
