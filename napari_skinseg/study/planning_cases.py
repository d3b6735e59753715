"""The part of a plan that turns files into cases: new ones, and those already in the study."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.case_ids import case_ids
from napari_skinseg.formats.cubes.opening import open_with
from napari_skinseg.formats.cubes.readers import PICTURE
from napari_skinseg.formats.cubes.references import stem_of
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.text import abbreviate_list
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.study.cubes import locate, open_case, record_cube, verify_values
from napari_skinseg.study.folder import Study
from napari_skinseg.study.plans import Entry, Plan
from napari_skinseg.study.records import Case, Recording
from napari_skinseg.study.relinking import moved_recording
from napari_skinseg.study.screening import cautions, oddities, same_values

GAP_FIELDS = {"variable", "band_axis", "wavelengths", "reflectance_scale"}
"""The reading options that only fill gaps in a file. A study remembers the last ones stated."""

# A preview decodes photographs until it has seen this many, or this many pixels.
_PREVIEWED = 100
_PREVIEWED_PIXELS = 50_000_000
_OF_PIXELS = {"checksum", "was_matched", "picture_hash", "resembles"}


def known_entries(study: Study | None) -> dict[str, Entry]:
    """The study's cases by id, the removed ones included."""
    if study is None:
        return {}
    return {
        case.id: Entry(case, locate(study, case) or Path(case.recording.paths[0]), new=False)
        for case in study.known_cases
    }


def inspect_files(
    plan: Plan,
    study: Study | None,
    paths: Sequence[Path],
    known: dict[str, Entry],
    preview: bool,
    on_progress: ProgressCallback,
) -> dict[str, Entry]:
    """The entries that `paths` stand for, by id."""
    inspector = _Inspector(plan, study, list(known.values()), paths if preview else ())
    entries = []
    for path in counting(paths, "Checking images", on_progress):
        try:
            entries.append(inspector.entry_for(path))
        except SkinsegError as problem:
            plan.problems.append(problem)
    new = list({id(entry): entry for entry in entries if entry.new}.values())
    taken = [name for entry in known.values() for name in (entry.case.id, entry.case.name)]
    for entry, case_id in zip(new, case_ids([entry.path for entry in new], taken), strict=True):
        entry.case.id = entry.case.name = case_id
    odd = oddities([entry.case for entry in new], study.cases if study else [])
    for entry in new:
        entry.flags += odd[entry.case.id]
    if inspector.copies:
        plan.notes.append(
            f"Copies of a case, which are not added twice: {abbreviate_list(inspector.copies)}."
        )
    plan.notes += [
        f"{abbreviate_list(entry.case.name for entry in alike)}: {remark.rstrip('.')}."
        for remark, alike in inspector.remarks.items()
    ]
    return {entry.case.id: entry for entry in entries}


class _Inspector:
    """Finds each file's entry. Of the photographs in `skimmed`, most are not decoded."""

    def __init__(
        self, plan: Plan, study: Study | None, known: list[Entry], skimmed: Sequence[Path]
    ) -> None:
        self._plan = plan
        self._study = study
        self._by_file = {os.path.realpath(entry.path): entry for entry in known}
        self._by_scene = defaultdict(list)
        for entry in known:
            self._by_scene[entry.case.recording.fingerprint, stem_of(entry.path)].append(entry)
        # Only pixels tell whether files of one name and length are copies.
        pictures = {
            path: (stem_of(path), path.stat().st_size)
            for path in skimmed
            if path.suffix.lower() in PICTURE.suffixes and path.is_file()
        }
        alike = Counter(pictures.values())
        taken = {stem_of(entry.path) for entry in known}
        self._skimmed = {
            path for path, key in pictures.items() if alike[key] == 1 and key[0] not in taken
        }
        self._decoded: list[int] = []
        self.copies: list[Path] = []
        self.remarks: dict[str, list[Entry]] = defaultdict(list)

    def entry_for(self, path: Path) -> Entry:
        enough = len(self._decoded) >= _PREVIEWED or sum(self._decoded) > _PREVIEWED_PIXELS
        if path in self._skimmed and enough:
            with reading(path):
                return _skim(path, PICTURE.open(path, self._plan.options))
        earlier = self._at(path)
        options = self._options_for(earlier) if earlier else self._plan.options
        cube = open_with(path, options)
        earlier = earlier or self._at(cube.path)
        if earlier and cube.key == earlier.case.recording.key:
            return earlier
        recording = record_cube(self._plan.intake.folder, path, cube, options)
        if path in self._skimmed:
            self._decoded.append(cube.shape[1] * cube.shape[2])
        if earlier is None or not self._is_same_cube(earlier, cube, recording):
            earlier = self._moved_to(path, cube, recording)
        if earlier and not earlier.new:
            self._refresh(earlier, path, recording, options)
        entry = earlier or self._original_of(path, cube, recording)
        entry = entry or self._new(path, cube, recording)
        cube.release()
        return entry

    def _options_for(self, entry: Entry) -> Reading:
        """A case is read as it was labelled, apart from what the user states this time."""
        before = entry.case.recording.options
        kept = Reading(**before.model_dump(include=GAP_FIELDS))
        options = self._plan.options.updated(kept).updated(self._plan.intake.options)
        return options.model_copy(update={"reader_version": before.reader_version})

    def _at(self, path: Path) -> Entry | None:
        return self._by_file.get(os.path.realpath(path))

    def _is_same_cube(self, entry: Entry, cube: Cube, now: Recording) -> bool:
        """Whether it is the cube that the case was labelled on. A changed one is another case."""
        before = entry.case.recording
        if before.fingerprint != now.fingerprint or self._study is None:
            return before.fingerprint == now.fingerprint
        stated = {"wavelengths", "reflectance_scale", "white", "white_region", "reader_version"}
        is_restated = before.options.model_dump(include=stated) != now.options.model_dump(
            include=stated
        )
        try:
            verify_values(self._study, entry.case, cube)
        except SkinsegError:
            return False
        return is_restated or before.header in (None, now.header)

    def _new(self, path: Path, cube: Cube, recording: Recording) -> Entry:
        case = Case(id="new", name="new", recording=recording, pixel_mm=cube.pixel_mm)
        entry = Entry(case, path, new=True, flags=cautions(cube))
        self._by_file[os.path.realpath(cube.path)] = entry
        self._by_scene[recording.fingerprint, stem_of(path)].append(entry)
        for remark in cube.remarks:
            self.remarks[remark].append(entry)
        return entry

    def _moved_to(self, path: Path, cube: Cube, recording: Recording) -> Entry | None:
        """The entry whose file has moved here."""
        for entry in self._by_scene[recording.fingerprint, stem_of(path)]:
            is_missing = not os.path.exists(entry.path)  # noqa: PTH110
            if is_missing and self._is_same_cube(entry, cube, recording):
                return entry
        return None

    def _original_of(self, path: Path, cube: Cube, recording: Recording) -> Entry | None:
        """The entry of which this file is a copy under the same name. It keeps its own file."""
        for entry in self._by_scene[recording.fingerprint, stem_of(path)]:
            try:
                if entry.new or self._study is None:
                    other = open_with(entry.path, self._plan.options)
                else:
                    other = open_case(self._study, entry.case)
            except SkinsegError:
                continue
            if same_values(other, cube):
                self.copies.append(path)
                return entry
        return None

    def _refresh(self, entry: Entry, path: Path, recording: Recording, used: Reading) -> None:
        """Adding a case again finds it if it had moved, and applies whatever is newly stated.

        `recording` is of the file at `path`, read with the options `used`.
        """
        before = entry.case.recording
        if (options := self._options_for(entry)) != used:
            cube = open_with(path, options)
            recording = record_cube(self._plan.intake.folder, path, cube, options)
        was_chosen = before.options.white or before.options.white_region
        is_chosen = options.white or options.white_region
        lost_references = before.references and not recording.references and options.find_references
        if (was_chosen or lost_references) and not is_chosen:
            self._keep_calibration(entry, path)
            return
        if _how_read(recording) != _how_read(before):
            self.remarks[f"now read as {recording.values}"].append(entry)
        of_pixels = before.model_dump(include=_OF_PIXELS, exclude_none=True)
        _set_recording(entry, path, recording.model_copy(update=of_pixels))

    def _keep_calibration(self, entry: Entry, path: Path) -> None:
        assert self._study is not None
        if recording := moved_recording(self._study, entry.case, path, []):
            _set_recording(entry, path, recording)
        else:
            remark = "left unchanged, as the references have moved. Put them back, or use Relink"
            self.remarks[remark].append(entry)


def _how_read(recording: Recording) -> tuple[object, ...]:
    return recording.scale, recording.references, recording.options.white_region


def _set_recording(entry: Entry, path: Path, recording: Recording) -> None:
    entry.case = entry.case.updated(recording=recording)
    entry.fills["recording"] = recording
    entry.path = path


def _skim(path: Path, cube: Cube) -> Entry:
    recording = Recording(
        paths=[str(path)], key="", fingerprint=str(path), shape=cube.shape, scale=cube.scale
    )
    return Entry(Case(id="new", name="new", recording=recording), path, new=True, checked=False)
