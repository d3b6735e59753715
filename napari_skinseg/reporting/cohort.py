"""Who was studied, with what camera, and how the truth was made."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from napari_skinseg.evaluation.results import Evaluation
from napari_skinseg.evaluation.specs import REASONS
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.reporting.sources import NOT_GIVEN, Sources
from napari_skinseg.reporting.table import Cell, Table
from napari_skinseg.study.disclosure import FEWEST_PATIENTS
from napari_skinseg.study.quality import FIGURES, Quality, calibration_words, qualities
from napari_skinseg.study.records import CONSENSUS, Case, Recording

_FEWEST_FOR_MEDIAN = 5
_AGE = r"\d{1,3}(\.\d+)?"


class Count(NamedTuple):
    what: str
    cases: int
    patients: int


class Flow(NamedTuple):
    """Every case that was ever added is in one of `left_out` or `scored`."""

    added: Count
    left_out: list[Count]
    scored: list[Count]


def flow_of_cases(sources: Sources) -> Flow:
    study = sources.study
    groups = sources.roles.patient

    def count(what: str, cases: Iterable[str]) -> Count:
        patients = [groups[case] for case in cases]
        return Count(what, len(patients), len(set(patients)))

    reasons = exclusion_reasons(sources)
    present = {case.id for case in study.cases}
    left_out = defaultdict(list)
    for case in study.known_cases:
        if case.id in sources.facts:
            continue
        if case.id not in present:
            why = "Removed from the study"
        elif case.excluded:
            why = f"Excluded: {reasons.get(case.id, 'reason withheld')}"
        else:
            why = _why_unscored(sources, case)
        left_out[why].append(case.id)
    return Flow(
        count("Added to the study", groups),
        [count(why, cases) for why, cases in sorted(left_out.items())],
        [count(name, part.facts) for name, part in sources.parts.items()],
    )


def exclusion_reasons(sources: Sources) -> dict[str, str]:
    """By case id. They are free text, so there are none unless the user has asked for them."""
    if not (sources.spec.identified or sources.is_chosen(REASONS)):
        return {}
    return sources.pooled({case.id: case.excluded for case in sources.study.cases if case.excluded})


def _why_unscored(sources: Sources, case: Case) -> str:
    if sources.study.status(case.id) != "approved":
        return "No approved mask"
    if case.id in sources.roles.reserved and not case.test:
        return f"Its {sources.unit} is in the test set"
    if case.id in sources.roles.seen:
        return f"The model had trained on its {sources.unit}"
    if case.id in sources.seen_by_starter:
        return f"The starter had trained on its {sources.unit}"
    return "Not available when the evaluation ran"


def flow_table(flow: Flow, unit: str) -> Table:
    note = f"A {unit} with several cases can be counted in more than one row."
    rows: list[list[Cell]] = [[*each] for each in (flow.added, *flow.left_out, *flow.scored)]
    columns = ["Step", "Cases", f"{unit.capitalize()}s"]
    return Table("flow", "Cases included and left out", columns, rows, note)


def cohort_table(sources: Sources, on_progress: ProgressCallback) -> Table:
    parts = list(sources.parts.values())
    rows: list[list[Cell]] = [
        [sources.units, *(part.patients(part.facts) for part in parts)],
        ["Cases", *(len(part.facts) for part in parts)],
        ["Cases with no lesion", *(len(part.lesion_free) for part in parts)],
        ["Lesions", *(len(list(part.lesions(part.rows[0]))) for part in parts)],
    ]
    in_mm = sources.sizes_in_mm
    title = f"Lesion area in a case ({'mm²' if in_mm else '% of the picture'}), median (IQR)"
    rows.append([title, *(_median(_areas(part, in_mm), 1) for part in parts)])
    rows += _column_rows(sources)
    rows += _quality_rows(sources, on_progress)
    note = (
        "Percentages in brackets are of the cases. IQR is the interquartile range. Pixels that are"
        " saturated, empty or glaring in a cube, or empty in a photograph, are left out. Noise is a"
        " share of the signal in the median band, and focus runs from 0 to 1."
    )
    if not sources.spec.identified:
        note += f" Values that fewer than {FEWEST_PATIENTS} {sources.unit}s share are pooled."
    return Table("cohort", "The scored cases", ["Characteristic", *sources.parts], rows, note)


def _quality_rows(sources: Sources, on_progress: ProgressCallback) -> Iterator[list[Cell]]:
    found = qualities(sources.study, list(map(sources.study.case, sources.facts)), on_progress)
    cards = {case.id: card for case, card in found if isinstance(card, Quality)}
    parts = [part.facts for part in sources.parts.values()]
    for name, (title, _) in FIGURES.items():
        known = {key: each for key in cards if (each := cards[key].shown(name)) is not None}
        if known:
            medians = (_median([known[key] for key in part if key in known], 2) for part in parts)
            yield [f"Quality: {title.lower()}, median (IQR)", *medians]
    if len(cards) < len(sources.facts):
        yield [
            "Quality: cases that could not be read",
            *(len(part.keys() - cards) for part in parts),
        ]


def _column_rows(sources: Sources) -> Iterator[list[Cell]]:
    parts = [part.facts for part in sources.parts.values()]
    for name, values in sources.columns.items():
        if name == "patient":
            continue
        groups = sources.grouped(name, list(sources.facts))
        ages = {case: float(age) for case, age in values.items() if re.fullmatch(_AGE, age)}
        if re.match(r"age(\b|_)", name, re.IGNORECASE) and len(ages) >= _FEWEST_FOR_MEDIAN:
            known = [[age for case, age in ages.items() if case in part] for part in parts]
            medians = (
                _median(each if len(each) >= _FEWEST_FOR_MEDIAN else [], 0) for each in known
            )
            yield [f"{name}, median (IQR)", *medians]
            groups = {NOT_GIVEN: [case for case in sources.facts if case not in ages]}
        for value, cases in groups.items():
            counts = [(sum(case in part for case in cases), len(part)) for part in parts]
            if cases:
                yield [f"{name}: {value}", *(f"{n} ({100 * n / of:.0f} %)" for n, of in counts)]


def _areas(evaluation: Evaluation, in_mm: bool) -> list[float]:
    results = evaluation.rows[0].cases
    lesion = evaluation.classes.index("lesion")
    areas = []
    for case in evaluation.cases_with_class():
        pixels = np.sum(results[case].confusion, 1)
        pixels[lesion] = results[case].lesion_pixels or pixels[lesion]
        side = evaluation.facts[case].pixel_mm or 0
        areas.append(pixels[lesion] * (side**2 if in_mm else 100 / pixels.sum()))
    return areas


def _median(values: Sequence[float], decimals: int) -> str:
    if not values:
        return "–"
    low, middle, high = (f"{each:.{decimals}f}" for each in np.percentile(values, [25, 50, 75]))
    return f"{middle} ({low} to {high})"


def camera_table(sources: Sources) -> Table:
    cameras = defaultdict(list)
    for case in map(sources.study.case, sources.facts):
        cameras[_bands(case.recording), calibration_words(case.recording)].append(case)
    rows: list[list[Cell]] = []
    for (bands, calibration), cases in cameras.items():
        heights, widths = zip(*(case.size for case in cases), strict=True)
        sides = [case.pixel_mm for case in cases if case.pixel_mm]
        known = "" if len(sides) == len(cases) else f" (known for {len(sides)})"
        pixel = _span(sides, ".3g") + known if sides else "not known"
        size = f"{_span(widths, 'd')} × {_span(heights, 'd')}"
        rows.append([bands, len(cases), calibration, size, pixel])
    columns = ["Recording", "Cases", "Values", "Width × height (px)", "Pixel (mm)"]
    return Table("camera", "The recordings", columns, rows)


def _span(values: Sequence[float], form: str) -> str:
    return "–".join(dict.fromkeys(format(end(values), form) for end in (min, max)))


def _bands(recording: Recording) -> str:
    if recording.scale == "photograph":
        return "Colour photograph"
    if recording.wavelength_range is None:
        return f"{recording.shape[0]} bands, wavelengths not stated"
    return "{} bands, {:.0f} to {:.0f} nm".format(recording.shape[0], *recording.wavelength_range)


def truth_table(sources: Sources) -> Table:
    groups = defaultdict(list)
    for case, origin in sources.origins.items():
        groups[origin.how, _author(sources, sources.facts[case].annotator)].append(origin)
    rows: list[list[Cell]] = []
    for (how, author), origins in sorted(groups.items()):
        strokes = sum(each.strokes for each in origins)
        clicks = sum(each.clicks and not each.strokes for each in origins)
        rows.append([how, author, len(origins), strokes, clicks, len(origins) - strokes - clicks])
    columns = ["Mask", "Approved by", "Cases", "With strokes", "With clicks only", "With neither"]
    note = (
        "Strokes and clicks are those that a person made in napari-skinseg. An imported mask counts"
        " as approved by the annotator that it was imported for."
    )
    return Table("truth", "How the reference masks were made", columns, rows, note)


def _author(sources: Sources, annotator: str) -> str:
    study = sources.study
    if annotator == CONSENSUS:
        return "Consensus"
    if sources.spec.identified:
        return study.annotator_name(study.person(annotator))
    people = [each.id for each in study.people]
    person = study.person(annotator)
    return f"Annotator {people.index(person) + 1}" if person in people else "Another annotator"
