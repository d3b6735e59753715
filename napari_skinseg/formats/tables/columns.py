"""Guessing what the columns of a case table hold, from their titles and their cells."""

import re
from collections.abc import Sequence
from functools import lru_cache

from napari_skinseg.formats.tables.cells import is_total, number_in
from napari_skinseg.formats.text import words

FIELDS = ("case", "patient", "diagnosis", "lesion", "date", "split", "mask")

Cells = Sequence[str]

# Each list is in order of preference. "id", "name" and the like may follow any of them.
_TITLES = {
    "case": ["case", "image", "isic", "file", "scan", "cube", "photo", "img", "recording", "sample",
             ""],
    "patient": ["patient", "subject", "participant", "person", "pat", "pt", "pid", "mrn",
                "volunteer"],
    "diagnosis": ["diagnosis", "dx", "diagnoses", "diag", "diagnostic", "diagnose", "histology",
                  "pathology", "histopathology", "lesiontype"],
    "lesion": ["lesion"],
    "date": ["date", "visitdate", "acquisitiondate", "imagedate", "scandate", "examdate",
             "studydate", "capturedate", "dateofvisit", "datetaken", "datum"],
    "split": ["split", "subset", "partition", "datasplit", "datasetsplit"],
    "mask": ["mask", "maskfile", "maskimage", "lesionmask", "segmentation", "segmentationfile",
             "segmentationmask", "seg", "groundtruth", "gt", "annotation", "annotationfile",
             "outline", "labelfile", "labelmap", "labelimage", "label"],
    "annotator": ["annotator", "reader", "rater", "labeller", "labeler", "drawnby", "annotatedby"],
}  # fmt: skip
_IDENTIFYING = ["id", "", "name", "number", "no", "nr", "code", "path", "identifier", "s"]
_ABOUT_A_DIAGNOSIS = {"confirm", "confirmed", "confirmation", "type", "method", "date", "age",
                      "difficulty", "confidence", "certainty", "by", "source", "year", "previous",
                      "prior", "family", "history"}  # fmt: skip
_DIAGNOSES = re.compile(
    r"^(is |dx )?(mel|nv|nev|bcc|scc|ak|akiec|bkl|df|vasc|sek|sk|ack|benign|malignant)$"
    r"|melanoma|na?ev(us|i)|carcinoma|keratosis|lentigo|dermatofibroma"
)
_MARKS = dict.fromkeys(["x", "true", "yes", "y", "✓"], True)
_MARKS |= dict.fromkeys(["", "false", "no", "n", "-"], False)
_FILE_NAME = re.compile(
    r"\w\.(png|tiff?|bmp|jpe?g|gif|npy|mat|nii|gz|nrrd|(geo)?json|roi|zip|xml)$", re.I
)
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing", "holdout"}


def titled(field: str, header: Cells) -> list[int]:
    """The columns whose titles name a field, best first."""
    titles = ["".join(words(title)) for title in header]
    wanted = [
        stem + end
        for stem in _TITLES[field]
        for end in _IDENTIFYING
        if stem or end in ("id", "name", "path")
    ]
    found = [at for name in wanted for at, title in enumerate(titles) if title == name]
    for at, title in enumerate(set(words(title)) for title in header):
        if at not in found and _mentions(field, title):
            found.append(at)
    # A code is a better id than a name, and histology a better diagnosis than a first impression.
    if field == "patient":
        found.sort(key=lambda at: "name" in titles[at])
    if field == "diagnosis":
        found.sort(
            key=lambda at: (
                titles[at] not in ("diagnosis", "dx"),
                not re.search("histo|patho|final", titles[at]),
            )
        )
    return found


def _mentions(field: str, title: set[str]) -> bool:
    if field == "patient":
        return bool(title & set(_TITLES[field][:3]) and title & {"id", "code", "number"})
    if field == "diagnosis":
        return bool(title & {"diagnosis", "dx", "histology"} and not title & _ABOUT_A_DIAGNOSIS)
    return False


def names_diagnosis(text: str) -> bool:
    return bool(_DIAGNOSES.search(" ".join(words(text))))


@lru_cache(maxsize=64)
def mark_in(cell: str) -> bool | None:
    """Whether a cell is a tick or an empty box. None if it is neither."""
    number = number_in(cell)
    if number is None:
        return _MARKS.get(cell.casefold())
    return bool(number) if number in (0, 1) else None


def diagnosis_columns(header: Cells, columns: Sequence[Cells]) -> list[int]:
    """The columns of diagnoses. A row's diagnosis is the first of them that it fills."""
    found = [
        at for at in titled("diagnosis", header) if any(columns[at]) and not _is_yes_no(columns[at])
    ]
    levels = {words(header[at])[-1]: at for at in found if words(header[at])[-1].isdigit()}
    broad = {"benign", "malignant", "indeterminate", ""}
    if "1" in levels and {cell.casefold() for cell in columns[levels["1"]]} <= broad:
        # ISIC's third level names the disease; the fourth and fifth are its many subtypes.
        others = [at for at in found if at not in levels.values()]
        return [levels[level] for level in "321" if level in levels] + others
    vague = {"label", "class", "category", "type", "lesion", "target", "disease", "condition"}
    return found or [
        at
        for at, title in enumerate(header)
        if set(words(title)) <= vague | {"name"} and title and holds_diagnoses(columns[at])
    ]


def _is_yes_no(cells: Cells) -> bool:
    return {cell.casefold() for cell in cells} <= {"", "true", "false", "yes", "no"}


def holds_diagnoses(cells: Cells) -> bool:
    values = set(filter(None, cells))
    named = sum(names_diagnosis(value) and not re.search(r"\d", value) for value in values)
    return 2 * named >= len(values) > 0


def marked_columns(header: Cells, columns: Sequence[Cells]) -> list[int]:
    """Neighbouring columns titled by diagnoses, of which each row marks at most one."""
    totals = {row for row, cell in enumerate(columns[0]) if is_total(cell)}
    marks = {}
    for at, cells in enumerate(columns):
        ticks = {row: mark_in(cell) for row, cell in enumerate(cells) if row not in totals}
        # A stray cell does not spoil a column that is titled by a diagnosis.
        strays = 1 + len(cells) // 50 if names_diagnosis(header[at]) else 0
        if header[at] and sum(tick is None for tick in ticks.values()) <= strays:
            marks[at] = {row for row, tick in ticks.items() if tick}
    about_others = {"history", "hx", "family", "previous", "personal", "prior"}
    named = [
        at
        for at in marks
        if names_diagnosis(header[at]) and not about_others & {*words(header[at])}
    ]
    if not named:
        return []
    found = []
    taken = set[int]()
    for start, step in ((named[0], 1), (named[0] - 1, -1)):
        at = start
        while at in marks and not marks[at] & taken:
            found.append(at)
            taken |= marks[at]
            at += step
    return sorted(found) if taken else []


def split_columns(header: Cells, columns: Sequence[Cells]) -> list[int]:
    """The columns of splits. One titled `set` counts only if its cells say train or test."""
    return titled("split", header) or [
        at
        for at, title in enumerate(header)
        if words(title) in (["set"], ["dataset"], ["usage"], ["phase"], ["fold"])
        and {cell.casefold() for cell in columns[at]} & _SPLITS
    ]


def mask_columns(header: Cells, columns: Sequence[Cells]) -> list[int]:
    """The columns that name mask files.

    Under a title such as `label` or `ground truth` there may as well be diagnoses or remarks, so
    the cells must end as files do. Under `mask`, they only must not be ticks.
    """
    return [
        at
        for at in titled("mask", header)
        if any(map(_FILE_NAME.search, columns[at]))
        or ("mask" in words(header[at]) and any(mark_in(cell) is None for cell in columns[at]))
    ]


def is_test(cell: str) -> bool:
    plain = "".join(words(cell))
    return bool(
        re.fullmatch(r"(external|independent|final)?(test(ing)?|h[eo]ldout)+(set|data)?\d*", plain)
    )
