"""Tables of patient and diagnosis, one row a case."""

import re
from dataclasses import dataclass
from pathlib import Path

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.tables.files import read_table
from napari_skinseg.formats.text import words

# Each list is in order of preference. "id", "name" and the like may follow any of them.
_CASE = ["case", "image", "isic", "file", "scan", "cube", "photo", "img", "recording", "sample", ""]
_PATIENT = ["patient", "subject", "participant", "person", "pat", "pt", "pid", "mrn", "volunteer"]
_DIAGNOSIS = ["diagnosis", "dx", "diagnoses", "diag", "histology", "pathology", "lesiontype"]
_IDENTIFYING = ["id", "", "name", "number", "no", "nr", "code", "path", "identifier", "s"]
_BLANKS = {"", "-", "–", "?", "n/a", "n.a.", "#n/a", "nan", "null", "none", "unknown"}


@dataclass(frozen=True)
class CaseRow:
    line: int
    names: tuple[str, ...]
    patient: str | None
    diagnosis: str | None
    columns: dict[str, str]


def read_case_table(path: Path) -> list[CaseRow]:
    """`names` holds each of the row's cells that may name its case, best first."""
    table = read_table(path, _header_score)
    if not table:
        raise SkinsegError(
            f"{path} has no header that names the cases. Call one column 'case', 'image_id' or "
            "'file', and others 'patient' and 'diagnosis'."
        )
    (_, header), *rows = table
    names, patient, diagnosis = _columns(header)
    for found in (patient, diagnosis):
        if len(found) > 1 and words(header[found[0]]) == words(header[found[1]]):
            raise SkinsegError(f"{path} has two columns called '{header[found[0]]}'. Remove one.")
    others = [
        at
        for at, title in enumerate(header)
        if title and at not in (*names[:1], *patient[:1], *diagnosis[:1])
    ]
    cases = []
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise SkinsegError(
                f"{path}, line {line}, has more cells than the header. Put quotes around any "
                "text that holds the separator."
            )
        cells = cells + [""] * (len(header) - len(cells))
        if cells != header:
            cases.append(
                CaseRow(
                    line,
                    tuple(cells[at] for at in names if cells[at]),
                    _value(cells, patient, _BLANKS),
                    _value(cells, diagnosis, _BLANKS | {"na"}),
                    {header[at]: cells[at] for at in others},
                )
            )
    return cases


def _value(cells: list[str], columns: list[int], blanks: set[str]) -> str | None:
    text = " ".join(cells[columns[0]].split()) if columns else ""
    return None if text.casefold() in blanks else text


def _header_score(cells: list[str]) -> int:
    names, patient, diagnosis = _columns(cells)
    filled = sum(map(bool, cells))
    return 1000 * (bool(patient) + bool(diagnosis)) + filled if names and filled > 1 else 0


def _columns(header: list[str]) -> tuple[list[int], list[int], list[int]]:
    titles = ["".join(words(title)) for title in header]

    def matching(stems: list[str]) -> list[int]:
        wanted = [
            stem + end
            for stem in stems
            for end in _IDENTIFYING
            if stem or end in ("id", "name", "path")
        ]
        return [at for name in wanted for at, title in enumerate(titles) if title == name]

    def mentioning(*wanted: set[str]) -> list[int]:
        return [
            at
            for at, title in enumerate(header)
            if all(each & set(words(title)) for each in wanted)
        ]

    # A code is a better id than a name, and histology a better diagnosis than a first impression.
    patient = [*matching(_PATIENT), *mentioning(set(_PATIENT[:3]), {"id", "code", "number"})]
    patient = sorted(dict.fromkeys(patient), key=lambda at: "name" in titles[at])
    diagnosis = list(dict.fromkeys([*matching(_DIAGNOSIS), *mentioning({"diagnosis"})]))
    diagnosis.sort(
        key=lambda at: (
            titles[at] not in _DIAGNOSIS[:2],
            not re.search("histo|patho|final", titles[at]),
        )
    )
    return matching(_CASE), patient, diagnosis
