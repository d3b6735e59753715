"""A case's several lesions: their measurements, ids and diagnoses."""

from typing import Any

import numpy as np
from scipy.ndimage import find_objects

from napari_skinseg.errors import SkinsegError
from napari_skinseg.scoring.lesions import measure_regions
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.lesion_matching import lesions_in, placed, with_lesions
from napari_skinseg.study.names import id_key, tidy_name
from napari_skinseg.study.records import Case


def measure_case(
    case: Case, labels: np.ndarray, picture: np.ndarray, margin_mm: float | None = None
) -> list[dict[str, Any]]:
    """Each lesion's measurements, with its id and diagnosis."""
    numbers, lesions = lesions_in(case, labels)
    rows = measure_regions(numbers, labels, picture, case.pixel_mm, margin_mm)
    records = (lesions[int(row["lesion"]) - 1] for row in rows)
    return [
        row | {"lesion_id": lesion.name, "diagnosis": lesion.diagnosis}
        for row, lesion in zip(rows, records, strict=True)
    ]


def name_lesions(
    study: Study, case: Case, labels: np.ndarray, typed: dict[int, dict[str, str]]
) -> None:
    """Store the `name` or `diagnosis` that is typed for each lesion's number in that mask."""
    numbers, lesions = lesions_in(case, labels)
    if unknown := set(typed) - set(range(1, len(lesions) + 1)):
        raise SkinsegError(
            f"{case.name} has no lesion {min(unknown)}: its mask has {len(lesions)}."
        )
    changed = []
    for number, lesion in enumerate(lesions[: max([len(case.lesions), *typed])], 1):
        fields: dict[str, Any] = {
            name: tidy_name(text) or None for name, text in typed.get(number, {}).items()
        }
        changed.append(placed(lesion, numbers == number).model_copy(update=fields))
    names = [id_key(lesion.name) for lesion in changed if lesion.name]
    if len(set(names)) < len(names):
        raise SkinsegError(f"Two lesions of {case.name} cannot have the same id.")
    erased = with_lesions(case, changed).erased_lesions
    study.update_case(case.id, lesions=changed, erased_lesions=erased)


def edit_lesion(study: StudyLike, case: str, number: int, /, **fields: str) -> None:
    """Name one of a case's lesions, or give it a diagnosis.

    Parameters
    ----------
    study
        The study to change.
    case
        The case's name. It must have a mask.
    number
        The lesion's number in the case's measurements, from 1.
    **fields
        `name`, by which the lesion is followed over visits, and `diagnosis`.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.edit_lesion(study, "sample_001", 1, name="left arm", diagnosis="nevus")
    >>> study.case("sample_001").diagnosis
    'nevus'
    """
    study = as_study(study)
    found = study.find_case(case)
    mask = load_annotation(study, found.id)
    if mask is None or set(fields) - {"name", "diagnosis"}:
        raise SkinsegError(
            f"Only a lesion's id and diagnosis can be set, and {found.name} must have a mask."
        )
    typed = {name: "" if text is None else str(text) for name, text in fields.items()}
    name_lesions(study, found, np.asarray(mask.labels), {number: typed})


def box_around(inside: np.ndarray) -> tuple[slice, ...]:
    """A lesion's box, with some skin around it."""
    (box,) = find_objects(inside.view(np.uint8))
    margin = max(part.stop - part.start for part in box) // 4 + 2
    return tuple(slice(max(0, part.start - margin), part.stop + margin) for part in box)
