"""One lesion over several visits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_skinseg.formats.figures import SYNTHETIC, PictureFigure
from napari_skinseg.formats.text import natural_order
from napari_skinseg.imaging.classes import SKIN
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.growth import EARLIER_COLOUR, LATER_COLOUR, Growth, growth_between
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.imaging.registration import NotRegisteredError, Surroundings, surroundings_of
from napari_skinseg.imaging.resizing import resize_picture
from napari_skinseg.scoring.class_spectra import class_spectra
from napari_skinseg.scoring.lesions import measure_regions
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.export import check_figure_name
from napari_skinseg.study.folder import Study
from napari_skinseg.study.lesion_matching import lesions_in
from napari_skinseg.study.names import id_key
from napari_skinseg.study.records import Case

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
    "registered",
    "registration_error",
    "registered_area_change",
    "area_gained",
    "area_lost",
    "note",
)
# Pixel sizes that are 5 % apart feign a change in area of 10 %.
_MOST_SCALE_DIFFERENCE = 0.05
_NO_ORDER = "No change is given until the two visits have different dates, to show which is first."


@dataclass(frozen=True, eq=False)
class Visit:
    """One lesion on one date. `number` is the lesion's among those of its case."""

    case: Case
    number: int
    measurements: dict[str, Any]
    surroundings: Surroundings
    wavelengths: np.ndarray | None
    spectrum: np.ndarray
    has_neighbours: bool

    @property
    def lesion_id(self) -> str | None:
        return self.case.lesions[self.number - 1].name

    @property
    def title(self) -> str:
        return f"{self.case.date} ({self.case.name})" if self.case.date else self.case.name

    def assumptions(self) -> Iterator[str]:
        """What had to be guessed in order to compare it with another."""
        name = self.case.name
        if self.has_neighbours and self.case.lesions[self.number - 1].pixel is None:
            yield f"{name} shows several lesions, and the id was taken to mean the largest."

    def row(self) -> dict[str, Any]:
        """Under `VISIT_COLUMNS`, with None in those that compare it with another."""
        return dict.fromkeys(VISIT_COLUMNS) | {
            "patient": self.case.patient,
            "lesion_id": self.lesion_id,
            "case": self.case.name,
            "date": self.case.date and self.case.date.isoformat(),
            **{name: self.measurements[name] for name in ("unit", "area", "diameter")},
        }


@dataclass(frozen=True, eq=False)
class VisitPair:
    """Two visits of a lesion. If they do not register, `growth` is None and `note` says why."""

    earlier: Visit
    later: Visit
    growth: Growth | None
    note: str | None

    @property
    def is_in_order(self) -> bool:
        """Whether the dates say which came first. If not, nothing may claim growth or shrinkage."""
        return _is_before(self.earlier.case, self.later.case)

    @property
    def has_map(self) -> bool:
        return self.growth is not None and self.is_in_order

    def row(self) -> dict[str, Any]:
        """The later visit under `VISIT_COLUMNS`. Sizes are in its unit, and changes are shares."""
        before = self.earlier.measurements
        row: dict[str, Any] = self.later.row() | {
            "spectral_angle": _spectral_angle(self.earlier, self.later),
            "registered": self.growth is not None,
            "note": self.note,
        }
        if (growth := self.growth) is not None:
            row["registration_error"] = growth.registration.error * (self.later.case.pixel_mm or 1)
        if not self.is_in_order:
            return row
        if row["unit"] == before["unit"] == "mm":
            for name in ("area", "diameter"):
                row[f"{name}_change"] = row[name] / before[name] - 1
        if growth is not None:
            pixel_area = row["area"] / int(growth.later.sum())
            row["registered_area_change"] = float(growth.later.sum() / growth.earlier.sum() - 1)
            row["area_gained"] = int(growth.gained.sum()) * pixel_area
            row["area_lost"] = int(growth.lost.sum()) * pixel_area
        return row

    def describe_area(self, column: str) -> str:
        """What was gained or lost. Pixels differ between visits, so without mm it is a share."""
        row = self.row()
        if row["unit"] == "mm":
            return describe_size(row, column)
        share = row[column] / row["area"] * (1 + row["registered_area_change"])
        return f"{share:.0%} of the earlier area"

    def figure(self) -> PictureFigure:
        """The growth map, over the later picture as it lies on the earlier."""
        if self.growth is None or not self.is_in_order:
            raise NotRegisteredError(f"There is no growth map. {self.note}")
        row = self.row()
        gained, lost = map(self.describe_area, ("area_gained", "area_lost"))
        cases = (self.earlier.case, self.later.case)
        caption = [
            "Registered by the skin around the lesion, with a typical misfit of"
            f" {describe_size(row, 'registration_error')}.",
            f"The area changed by {row['registered_area_change']:+.0%}.",
            self.note,
            SYNTHETIC if any(case.synthetic for case in cases) else None,
        ]
        return PictureFigure(
            self.growth.picture,
            self.earlier.surroundings.size,
            f"Lesion {self.later.lesion_id}",
            marks=self.growth.outlined_map(),
            legend=[
                (EARLIER_COLOUR, f"{self.earlier.title}; lost since: {lost}"),
                (LATER_COLOUR, f"{self.later.title}; gained: {gained}"),
            ],
            pixel_mm=self.earlier.case.pixel_mm,
            caption=" ".join(filter(None, caption)),
        )


def describe_size(row: dict[str, Any], column: str) -> str:
    """A length or an area of a row, with its unit."""
    is_area = column.startswith("area")
    decimals = (row["unit"] == "mm") + (column == "registration_error")
    return f"{row[column]:,.{decimals}f} {row['unit']}{'²' if is_area else ''}"


def followed_lesions(study: Study) -> list[list[tuple[Case, int]]]:
    """Each lesion that several cases show: those cases by date, with its number in each."""
    seen = defaultdict(list)
    for case in study.cases:
        for number, lesion in enumerate(case.lesions, 1):
            if lesion.name and not case.excluded:
                seen[id_key(case.patient or ""), id_key(lesion.name)].append((case, number))
    return [sorted(views, key=_place_in_time) for views in seen.values() if len(views) > 1]


def _place_in_time(view: tuple[Case, int]) -> tuple[object, ...]:
    case, _ = view
    return case.date is None, case.date, natural_order(case.name)


def _is_before(one: Case, other: Case) -> bool:
    return one.date is not None and other.date is not None and one.date < other.date


def visits_of(study: Study, views: Sequence[tuple[Case, int]]) -> list[Visit]:
    """Those of a followed lesion's cases whose approved truth shows it."""
    return [visit for case, number in views if (visit := _visit(study, case, number))]


def compare(earlier: Visit, later: Visit) -> VisitPair:
    growth = None
    try:
        growth = growth_between(earlier.surroundings, later.surroundings)
        note = _scale_note(earlier.case, later.case, growth.registration.scale)
    except NotRegisteredError as refusal:
        note = str(refusal)
    order = None if _is_before(earlier.case, later.case) else _NO_ORDER
    notes = filter(None, [note, order, *earlier.assumptions(), *later.assumptions()])
    return VisitPair(earlier, later, growth, " ".join(notes) or None)


def visit_rows(
    study: Study, out: Path | None = None, on_progress: ProgressCallback = ignore_progress
) -> list[dict[str, Any]]:
    """A row for each visit of each followed lesion, which compares it with the first.

    The folder `out` gets the growth map of each visit that could be registered.
    """
    rows = []
    for views in counting(followed_lesions(study), "Registering visits", on_progress):
        seen = visits_of(study, views)
        rows += [first.row() for first in seen[:1]]
        for visit in seen[1:]:
            pair = compare(seen[0], visit)
            rows.append(pair.row())
            if out is not None and pair.has_map:
                path = out / f"{visit.case.name}-growth-{visit.number}.png"
                check_figure_name(study, path)
                pair.figure().save(path)
    return rows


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
    measured = digest.measured(inside.view(np.uint8))
    spectrum = [row["mean"] for row in class_spectra(cube, measured, {1: "lesion"})]
    surroundings = surroundings_of(picture, inside, digest.measured(labels) == SKIN)
    return Visit(
        case,
        number,
        measurements,
        surroundings,
        cube.wavelengths,
        np.array(spectrum),
        numbers.max() > 1,
    )


def _scale_note(earlier: Case, later: Case, scale: float) -> str | None:
    """What to say if the stated pixel sizes disagree with the scale that the skin gives."""
    if not (earlier.pixel_mm and later.pixel_mm):
        return None
    implied = earlier.pixel_mm / scale
    if abs(implied / later.pixel_mm - 1) <= _MOST_SCALE_DIFFERENCE:
        return None
    return (
        "The pixel sizes disagree with the skin, so check them before you trust any size in mm. If"
        f" the size for {earlier.name} is right, the size for {later.name} is {implied:.3g} mm and"
        f" not {later.pixel_mm:.3g} mm."
    )


def _spectral_angle(earlier: Visit, later: Visit) -> float | None:
    """In degrees. It needs the same bands and value scale."""
    if earlier.wavelengths is None or later.wavelengths is None:
        return None
    if not np.array_equal(earlier.wavelengths, later.wavelengths):
        return None
    if earlier.case.recording.scale != later.case.recording.scale:
        return None
    known = np.isfinite(earlier.spectrum + later.spectrum)
    first = earlier.spectrum[known]
    second = later.spectrum[known]
    cosine = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-30)
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))
