"""Matching masks and table rows to cases by name."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath

from napari_skinseg.formats.cubes.envi import DATA_SUFFIXES
from napari_skinseg.formats.cubes.opening import SUFFIXES
from napari_skinseg.formats.cubes.references import stem_of
from napari_skinseg.formats.discovery import mask_owners
from napari_skinseg.formats.tables.case_tables import CaseRow
from napari_skinseg.scoring.risk import plain_diagnosis

_FILE_ENDINGS = (*SUFFIXES, *filter(None, DATA_SUFFIXES))


class Names:
    """The cases that a name may refer to, given each case id's file."""

    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._paths = paths
        self._ids = {case_id.casefold(): case_id for case_id in paths}
        self._stems = defaultdict(list)
        for case_id, path in paths.items():
            stem = stem_of(path).casefold()
            for name in {
                stem,
                stem.removeprefix("reflectance_"),
                stem.lstrip("0") if stem.isdigit() else stem,
            }:
                self._stems[name].append(case_id)

    def matching(self, name: str, folders: Sequence[str] = ()) -> list[str]:
        """By id, else by stem; among namesakes, those that share the most folders with the name."""
        name, near = name.casefold(), [folder.casefold() for folder in folders]
        found = self._stems.get(name, [])
        if name in self._ids and self._ids[name] not in found:
            return [self._ids[name]]
        homes = {
            each: [part.casefold() for part in self._paths[each].parent.parts] for each in found
        }
        shared = {
            each: len({*near} & {*home}) for each, home in homes.items() if not _rivals(near, home)
        }
        closest = [each for each, count in shared.items() if count == max(shared.values())]
        return (
            [self._ids[name]] if len(closest) > 1 and not folders and name in self._ids else closest
        )


def _rivals(written: list[str], home: list[str]) -> bool:
    """Whether a name is filed under one numbered folder, such as P3, and the case under another."""

    def patterns(ours: list[str], theirs: list[str]) -> set[str]:
        return {re.sub(r"\d+", "#", name) for name in ours[-1:] if name not in theirs}

    return bool(patterns(written, home) & patterns(home, written))


def pair_masks(
    paths: Mapping[str, Path], masks: Sequence[Path], wanted: Collection[str]
) -> tuple[dict[str, Path], list[str], list[Path]]:
    """The mask of each `wanted` case, the pairings that were refused, and the masks of no case."""
    names, images = Names(paths), set(paths.values())
    claims, refusals, unclaimed = defaultdict(list), [], []
    for mask in masks:
        if mask in images:
            continue
        matches = (names.matching(name, mask.parent.parts) for name in mask_owners(mask))
        owners = [owner for owner in next(filter(None, matches), []) if owner in wanted]
        if len(owners) == 1:
            claims[owners[0]].append(mask)
        elif owners:
            refusals.append(
                f"{mask} is ambiguous: it could be the mask of {' or '.join(owners)}. Name it after"
                " one of those."
            )
        else:
            unclaimed.append(mask)
    refusals += [
        f"The mask of {case_id} is ambiguous: it could be {' or '.join(map(str, found))}. Keep one."
        for case_id, found in claims.items()
        if len(found) > 1
    ]
    return (
        {case: found[0] for case, found in claims.items() if len(found) == 1},
        refusals,
        unclaimed,
    )


def pair_rows(
    paths: Mapping[str, Path], rows: Sequence[CaseRow], table: Path
) -> tuple[dict[str, CaseRow], list[str], list[CaseRow]]:
    """The row of each case, the pairings that were refused, and the rows of no case."""
    names = Names(paths)
    claims, refusals, unclaimed = defaultdict(list), [], []
    for row in rows:
        owners = _row_owners(names, row)
        if len(owners) == 1:
            claims[owners[0]].append(row)
        elif owners:
            refusals.append(
                f"{table}, line {row.line}, is ambiguous: it could mean {' or '.join(owners)}. "
                "Write one of those."
            )
        else:
            unclaimed.append(row)
    paired = {}
    for case_id, found in claims.items():
        patients = {row.patient.casefold() for row in found if row.patient}
        diagnoses = {plain_diagnosis(row.diagnosis) for row in found if row.diagnosis}
        if len(patients) > 1 or len(diagnoses) > 1:
            lines = " and ".join(str(row.line) for row in found)
            refusals.append(f"{table}, lines {lines}, disagree about {case_id}. Keep one of them.")
        else:
            paired[case_id] = max(found, key=lambda row: (bool(row.patient), bool(row.diagnosis)))
    return paired, refusals, unclaimed


def _row_owners(names: Names, row: CaseRow) -> list[str]:
    """A file's name outranks a column that may only number the rows. Other cells must agree."""
    matches = {cell: set(_owners(names, cell)) for cell in row.names}
    files = [found for cell, found in matches.items() if cell.lower().endswith(_FILE_ENDINGS)]
    some = [found for found in matches.values() if found]
    agreed = set.intersection(*some) if some else set()
    if files:
        return sorted(files[0] & agreed or files[0])
    return sorted(agreed or set().union(*some))


def _owners(names: Names, cell: str) -> list[str]:
    written = PurePosixPath(cell.replace("\\", "/"))
    folders = written.parent.parts
    stem = stem_of(Path(written.name or cell))
    return names.matching(written.name, folders) or names.matching(stem, folders)
