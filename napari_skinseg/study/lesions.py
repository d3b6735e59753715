"""A case's several lesions, and one lesion over several visits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import find_objects

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.resizing import resize_picture
from napari_skinseg.scoring.class_spectra import class_spectra
from napari_skinseg.scoring.lesions import measure_regions
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.lesion_matching import lesions_in, placed, with_lesions
from napari_skinseg.study.names import id_key, tidy_name
from napari_skinseg.study.records import Case, Lesion

VISIT_COLUMNS = (
    "patient",
    "lesion_id",
    "case",
    "date",
    "unit",
    "area",
    "diameter",
    "area_change",
    "diameter_change",
    "spectral_angle",
)


@dataclass(frozen=True, eq=False)
class Visit:
    """One lesion on one date, with `picture` and `outline` cropped to it."""

    case: Case
    lesion: Lesion
    measurements: dict[str, Any]
    picture: np.ndarray
    outline: np.ndarray
    wavelengths: np.ndarray | None
    spectrum: np.ndarray


def measure_case(case: Case, labels: np.ndarray, picture: np.ndarray) -> list[dict[str, Any]]:
    """Each lesion's measurements, with its id and diagnosis."""
    numbers, lesions = lesions_in(case, labels)
    rows = measure_regions(numbers, labels, picture, case.pixel_mm)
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


def followed_lesions(study: Study) -> list[list[tuple[Case, int]]]:
    """Each lesion that several cases show: those cases by date, with its number in each."""
    seen = defaultdict(list)
    for case in study.cases:
        for number, lesion in enumerate(case.lesions, 1):
            if lesion.name and not case.excluded:
                seen[id_key(case.patient or ""), id_key(lesion.name)].append((case, number))
    return [
        sorted(views, key=lambda view: (view[0].date is None, view[0].date, view[0].name))
        for views in seen.values()
        if len(views) > 1
    ]


def visits_of(study: Study, views: Sequence[tuple[Case, int]]) -> list[Visit]:
    """Those of a followed lesion's cases whose approved truth shows it."""
    return [visit for case, number in views if (visit := _visit(study, case, number))]


def visits(study: Study) -> list[dict[str, Any]]:
    """A row under `VISIT_COLUMNS` for each visit of each lesion that was seen more than once."""
    return [row for views in followed_lesions(study) for row in changes(visits_of(study, views))]


def changes(seen: Sequence[Visit]) -> Iterator[dict[str, Any]]:
    """A row for each visit, which compares it with the first.

    A change is a share, and needs both pixel sizes. The spectral angle is in degrees, and needs the
    same bands and value scale.
    """
    for visit in seen:
        first = seen[0]
        before = first.measurements
        now = visit.measurements
        row = {
            "patient": visit.case.patient,
            "lesion_id": visit.lesion.name,
            "case": visit.case.name,
            "date": visit.case.date and visit.case.date.isoformat(),
        } | {name: now[name] for name in ("unit", "area", "diameter")}
        comparable = visit is not first and now["unit"] == before["unit"] == "mm"
        for name in ("area", "diameter"):
            row[f"{name}_change"] = now[name] / before[name] - 1 if comparable else None
        bands = [each.wavelengths for each in (first, visit) if each.wavelengths is not None]
        is_alike = len(bands) == 2 and np.array_equal(bands[0], bands[1])
        is_alike &= first.case.recording.scale == visit.case.recording.scale
        row["spectral_angle"] = (
            _angle(first.spectrum, visit.spectrum) if is_alike and visit is not first else None
        )
        yield row


def _visit(study: Study, case: Case, number: int) -> Visit | None:
    truth = load_annotation(study, case.id)
    if truth is None or not truth.approved:
        return None
    labels = np.asarray(truth.labels)
    cube = open_case(study, case)
    numbers, _ = lesions_in(case, labels)
    inside = numbers == number
    if not inside.any():
        return None
    digest = digest_of(cube, study.digest_folder)
    picture = resize_picture(digest.painted_over().colour, labels.shape)
    (measurements,) = measure_regions(inside * np.uint8(number), labels, picture, case.pixel_mm)
    box = box_around(inside)
    measured = digest.measured(inside.view(np.uint8))
    spectrum = [row["mean"] for row in class_spectra(cube, measured, {1: "lesion"})]
    return Visit(
        case,
        case.lesions[number - 1],
        measurements,
        picture[box],
        inside[box],
        cube.wavelengths,
        np.array(spectrum),
    )


def box_around(inside: np.ndarray) -> tuple[slice, ...]:
    """A lesion's box, with some skin around it."""
    (box,) = find_objects(inside.view(np.uint8))
    margin = max(part.stop - part.start for part in box) // 4 + 2
    return tuple(slice(max(0, part.start - margin), part.stop + margin) for part in box)


def _angle(first: np.ndarray, second: np.ndarray) -> float:
    known = np.isfinite(first + second)
    first = first[known]
    second = second[known]
    cosine = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-30)
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))
