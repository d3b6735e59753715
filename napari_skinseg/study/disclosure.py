"""What may leave a study in a report, an anonymous pack or an anonymous export.

Records are rebuilt from the fields that are listed here, so a new field stays behind until it is
added. Words that people typed go out only where several patients share them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from napari_skinseg.formats.model_cards import ModelCard
from napari_skinseg.study.patients import Roles
from napari_skinseg.study.records import Case, LabelClass, Lesion, Manifest, Region

FEWEST_PATIENTS = 3
RARE = "other (rare)"

_OF_CASE = {"token", "test", "links", "pixel_mm", "synthetic"}
_OF_LESION = {"id", "pixel", "outline"}
_OF_REGION = {"id", "corners", "pinned", "annotator"}
_OF_CARD = {
    *("format", "token", "method", "options", "wavelengths", "bands", "scale", "preparation"),
    *("steps", "seconds", "seed", "parameters", "trained_on", "masks", "scores", "mean_score"),
    *("synthetic", "from_starter", "started_from", "automatic"),
}

_ROOTS = r"file:/|[A-Za-z]:[\\/]|\\\\|(?:~|\.\.?)[\\/]|^/(?=\S)|/(?=[^\s/]+/)"
_FOLDERS = re.compile(rf"(?<![\w/:.])(?:{_ROOTS})(?:.*[\\/])?")
_RELATIVE_FOLDERS = re.compile(r"^(?!.*://).*[\\/](?=[^\\/]+\.[A-Za-z]\w{1,4}$)")


def common_values(pairs: Iterable[tuple[str, str]]) -> set[str]:
    """Of pairs of a value and a patient, the values that enough patients share to be shown."""
    patients = defaultdict(set)
    for value, patient in pairs:
        patients[value].add(patient)
    return {value for value, sharing in patients.items() if len(sharing) >= FEWEST_PATIENTS}


def without_folders(text: str) -> str:
    """The text with each path cut down to its file's name."""
    return _RELATIVE_FOLDERS.sub("", _FOLDERS.sub("", text))


def patient_aliases(manifest: Manifest, roles: Roles) -> dict[str, str]:
    """A random name for the patient of each case that has a patient id.

    Plain numbers would make the patients of two packs look like the same people.
    """
    tokens = {case.id: case.token for case in manifest.known_cases}
    return {key: f"patient-{tokens[roles.patient[key]][-10:]}" for key in roles.with_id}


def anonymous_case(case: Case, name: str, patient: str | None) -> Case:
    """The case under another name. Its recording is the same, so it is not for storing yet."""
    return Case(
        id=case.id,
        name=name,
        patient=patient,
        recording=case.recording,
        lesions=[Lesion(**each.model_dump(include=_OF_LESION)) for each in case.lesions],
        regions=[
            Region(name=f"Region {number}", **each.model_dump(include=_OF_REGION))
            for number, each in enumerate(case.regions, 1)
        ],
        **case.model_dump(include=_OF_CASE),
    )


def anonymous_class(label: LabelClass) -> LabelClass:
    name = f"removed class {label.value}" if label.removed else label.name
    return LabelClass(value=label.value, name=name, removed=label.removed, part=label.part)


def anonymous_card(card: ModelCard, classes: Mapping[int, str]) -> ModelCard:
    """`classes` gives the names by which its classes and parts go out."""
    return ModelCard(
        classes={value: classes[value] for value in card.classes},
        parts={value: classes[value] for value in card.parts},
        # It may call a part by an earlier name.
        verdict="" if card.parts else card.verdict,
        **card.model_dump(include=_OF_CARD),
    )


def anonymous_layout(layout: Mapping[str, Any]) -> dict[str, Any]:
    """A model's layout, with numbers for the diagnoses that its network has outputs for."""
    return {
        name: [f"type {at}" for at, _ in enumerate(value, 1)] if name == "types" else value
        for name, value in layout.items()
    }
