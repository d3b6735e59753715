"""Adding cubes, masks and a case table to a study: first a plan to look at, then its commit."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes.opening import open_with
from napari_skinseg.formats.cubes.references import stem_of
from napari_skinseg.formats.discovery import case_ids, discover
from napari_skinseg.formats.masks.files import Values
from napari_skinseg.formats.masks.mask_values import parse_values
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.tables.case_tables import CaseRow, read_case_table
from napari_skinseg.imaging.classes import NAMES
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.study.cubes import locate, open_case, places, record_cube
from napari_skinseg.study.folder import Study, is_study
from napari_skinseg.study.mask_import import import_mask, mask_for
from napari_skinseg.study.pairing import pair_masks, pair_rows
from napari_skinseg.study.records import Case, Recording
from napari_skinseg.study.screening import cautions, oddities, same_values

PathLike = str | os.PathLike[str]

_FOR_THE_STUDY = {"variable", "band_axis", "wavelengths", "reflectance_scale"}


@dataclass
class Entry:
    """A case that the plan adds or changes."""

    case: Case
    path: Path
    new: bool
    mask: Path | None = None
    row: CaseRow | None = None
    flags: list[str] = field(default_factory=list)

    @property
    def described(self) -> Case:
        """With what its table row says. An empty cell erases nothing."""
        case, row = self.case, self.row
        if row is None:
            return case
        return case.updated(
            patient=row.patient or case.patient,
            diagnosis=row.diagnosis or case.diagnosis,
            columns=case.columns | row.columns,
        )


@dataclass
class Plan:
    """`problems` are files that will be left out; `notes` are worth knowing."""

    folder: Path
    options: Reading
    mask_values: Values
    table: Path | None
    entries: list[Entry] = field(default_factory=list)
    problems: list[SkinsegError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    COLUMNS = ("case", "size", "values", "mask", "patient", "diagnosis", "remarks")

    def rows(self) -> list[tuple[str | None, ...]]:
        """What was found and paired, under `COLUMNS`."""
        return [
            (
                case.name,
                "{1}×{2}×{0}".format(*case.recording.shape),
                case.recording.values,
                entry.mask.name if entry.mask else None,
                case.patient,
                case.diagnosis,
                "; ".join(entry.flags if entry.new else ["already in the study", *entry.flags]),
            )
            for entry, case in ((entry, entry.described) for entry in self.entries)
        ]

    def tally(self) -> str:
        cases, masks = (
            sum(bool(getattr(entry, part)) for entry in self.entries) for part in ("new", "mask")
        )
        return f"{cases} new case{'s' * (cases != 1)} and {masks} mask{'s' * (masks != 1)}."

    def commit(
        self, annotator: str | None = None, on_progress: ProgressCallback = ignore_progress
    ) -> Study:
        study = Study.create(self.folder, annotator)
        with study.editing() as manifest:
            cases = {case.id: case for case in manifest.cases}
            taken = set(map(str.casefold, cases))
            for entry in self.entries:
                if entry.new and entry.case.id.casefold() in taken:
                    raise SkinsegError(
                        f"{entry.case.id} has just been added by another program. Add again."
                    )
                cases[entry.case.id] = entry.described
            manifest.cases = list(cases.values())
            manifest.reading = Reading(**self.options.model_dump(include=_FOR_THE_STUDY))
            read = [self.table, *(entry.mask for entry in self.entries)]
            found = [places(study.folder, path)[0] for path in read if path]
            manifest.inputs = list(dict.fromkeys([*manifest.inputs, *found]))
        masked = [(entry.case, entry.mask) for entry in self.entries if entry.mask]
        if masked:
            owner = study.add_annotator(annotator) if annotator else study.manifest.lead_annotator
            for case, mask in counting(masked, "Storing masks", on_progress):
                import_mask(study, case, mask, self.mask_values, owner)
            study.announce_change()
        return study


def add(
    study: PathLike | Study,
    images: Iterable[PathLike] = (),
    masks: PathLike | None = None,
    mask_values: Values = None,
    table: PathLike | None = None,
    annotator: str | None = None,
    **options: Any,
) -> Plan:
    """Plan and commit in one go. Look at the result's `problems` for what was left out."""
    folder = study.folder if isinstance(study, Study) else study
    plan = plan_intake(folder, images, masks, mask_values, table, Reading(**options))
    if plan.entries or not plan.problems:
        plan.commit(annotator)
    if isinstance(study, Study):
        study.reload()
    return plan


def plan_intake(
    folder: PathLike,
    images: Iterable[PathLike] = (),
    masks: PathLike | None = None,
    mask_values: Values = None,
    table: PathLike | None = None,
    options: Reading | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Plan:
    """Changes nothing. Without `images`, the masks and table apply to the cases already there."""
    folder = Path(os.path.normpath(Path(folder).absolute()))
    study = Study(folder) if is_study(folder) else None
    options = (study.manifest.reading if study else Reading()).updated(options or Reading())
    classes = study.classes if study else NAMES
    if mask_values:
        parse_values(mask_values, classes)
    plan = Plan(folder, options, mask_values, Path(table) if table else None)
    rows = read_case_table(plan.table) if plan.table else []
    paths = [Path(image) for image in images]
    found = discover(paths, Path(masks) if masks else None)
    plan.problems += map(SkinsegError, found.problems)
    plan.notes += [f"{path.name} is a reference, not a case." for path in found.references]
    if paths and not found.cubes and not plan.problems:
        plan.problems.append(
            SkinsegError(f"No cube or photograph was found in {', '.join(map(str, paths))}.")
        )
    known = {
        case.id: Entry(case, locate(study, case) or Path(case.recording.paths[0]), new=False)
        for case in (study.cases if study else [])
        if study
    }
    named = _inspect(plan, study, found.cubes, known, on_progress)
    everyone = known | named
    _attach_masks(plan, everyone, set(named or everyone), found.masks, classes, on_progress)
    if plan.table:
        _attach_rows(plan, everyone, rows, plan.table)
    plan.entries = [each for key, each in everyone.items() if key in named or each.mask or each.row]
    return plan


def _inspect(
    plan: Plan,
    study: Study | None,
    paths: Sequence[Path],
    known: dict[str, Entry],
    on_progress: ProgressCallback,
) -> dict[str, Entry]:
    """The entries that `paths` stand for, by id: new ones, and those already in the study."""
    by_scene: dict[str, list[Entry]] = {}
    for earlier in known.values():
        by_scene.setdefault(earlier.case.recording.fingerprint, []).append(earlier)
    entries = []
    for path in counting(paths, "Checking cubes", on_progress):
        try:
            cube = open_with(path, plan.options)
            recording = record_cube(plan.folder, path, cube, plan.options)
            case = Case(id="new", name="new", recording=recording)
            alike = by_scene.setdefault(case.recording.fingerprint, [])
            entry = next((each for each in alike if _is_same(plan, study, each, path, cube)), None)
            if entry is None:
                entry = Entry(case, path, new=True, flags=cautions(cube))
                alike.append(entry)
            elif not entry.new:
                _refresh(entry, path, recording, plan.options)
            entries.append(entry)
            cube.release()
        except SkinsegError as problem:
            plan.problems.append(problem)
    new = list({id(entry): entry for entry in entries if entry.new}.values())
    for entry, case_id in zip(new, case_ids([entry.path for entry in new], known), strict=True):
        entry.case.id = entry.case.name = case_id
    odd = oddities([entry.case for entry in new], [entry.case for entry in known.values()])
    for entry in new:
        entry.flags += odd[entry.case.id]
    return {entry.case.id: entry for entry in entries}


def _is_same(plan: Plan, study: Study | None, entry: Entry, path: Path, cube: Cube) -> bool:
    """Whether a cube with an entry's fingerprint is that very file, or a copy under its name."""
    if not entry.path.exists():
        return stem_of(entry.path) == stem_of(path)
    try:
        other = (
            open_with(entry.path, plan.options)
            if entry.new or not study
            else open_case(study, entry.case)
        )
    except SkinsegError:
        return entry.path.resolve() == path.resolve()
    if other.path.resolve() == cube.path.resolve():
        return True
    return stem_of(entry.path) == stem_of(path) and same_values(other, cube)


def _refresh(entry: Entry, path: Path, recording: Recording, options: Reading) -> None:
    """Adding a case again finds it if it had moved, and applies whatever is newly stated."""
    before = entry.case.recording.options
    chosen = before.white or before.white_region
    if not entry.path.exists() or options.white or options.white_region or not chosen:
        entry.case, entry.path = entry.case.updated(recording=recording), path


def _attach_masks(
    plan: Plan,
    entries: dict[str, Entry],
    wanted: set[str],
    masks: list[Path],
    classes: dict[int, str],
    on_progress: ProgressCallback,
) -> None:
    paired, refusals, unclaimed = pair_masks(
        {key: each.path for key, each in entries.items()}, masks, wanted
    )
    plan.problems += map(SkinsegError, refusals)
    for case_id, path in counting(list(paired.items()), "Checking masks", on_progress):
        try:
            if not mask_for(entries[case_id].case, path, plan.mask_values, classes).labels.all():
                entries[case_id].flags.append("its mask has unlabelled pixels, so it is a draft")
            entries[case_id].mask = path
        except SkinsegError as problem:
            plan.problems.append(problem)
    if unclaimed:
        plan.notes.append(f"Masks that match no case: {_some(path.name for path in unclaimed)}.")
    if masks and (bare := [key for key, each in entries.items() if each.new and not each.mask]):
        plan.notes.append(f"Cases with no mask: {_some(bare)}.")


def _attach_rows(plan: Plan, entries: dict[str, Entry], rows: list[CaseRow], table: Path) -> None:
    paths = {key: entry.path for key, entry in entries.items()}
    paired, refusals, unclaimed = pair_rows(paths, rows, table)
    plan.problems += map(SkinsegError, refusals)
    for case_id, row in paired.items():
        entries[case_id].row = row
    if unclaimed:
        listed = _some(f"{next(iter(row.names), 'no name')} (line {row.line})" for row in unclaimed)
        plan.notes.append(f"Rows of {table.name} that match no case: {listed}.")
    if any(row.patient == "NA" for row in paired.values()):
        plan.notes.append(
            "'NA' is taken as one patient's id. If it means unknown, leave those cells empty."
        )
    nameless = [key for key, entry in entries.items() if not entry.described.patient]
    if rowless := [key for key in nameless if key not in paired]:
        plan.notes.append(f"Cases with no row in {table.name}: {', '.join(rowless)}.")
    if nameless:
        plan.notes.append(
            f"No patient id, so each counts as a patient of its own: {_some(nameless)}."
            if len(nameless) < len(entries)
            else f"{table.name} gives no patient ids, so each case counts as a patient of its own."
        )


def _some(names: Iterable[str], most: int = 30) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (
        f" and {len(listed) - most} more" if len(listed) > most else ""
    )
