"""Handing a study's results to other programs."""

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

import numpy as np
from shapely import Polygon

from napari_skinseg.errors import SkinsegError, WriteError
from napari_skinseg.formats.cubes.envi import write_cube
from napari_skinseg.formats.export_record import ExportRecord
from napari_skinseg.formats.figures import check_suffix
from napari_skinseg.formats.margin_lines import draw_margins, write_margins
from napari_skinseg.formats.masks.coco import CocoWriter
from napari_skinseg.formats.masks.files import Mask, write_mask
from napari_skinseg.formats.masks.geojson import write_geojson
from napari_skinseg.formats.masks.imagej import write_rois
from napari_skinseg.formats.masks.overlays import outlined, write_binary, write_picture
from napari_skinseg.formats.tables.case_tables import EXPORTED
from napari_skinseg.formats.tables.files import write_table
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.pictures import full_picture
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.scoring.class_spectra import class_spectra
from napari_skinseg.scoring.lesions import measurement_columns
from napari_skinseg.scoring.margins import margins_of
from napari_skinseg.scoring.risk import usual_spellings
from napari_skinseg.study import disclosure
from napari_skinseg.study.cubes import input_files, open_case
from napari_skinseg.study.duplicates import linked_manifest
from napari_skinseg.study.export_sources import AnnotatorMasks, MaskSource
from napari_skinseg.study.folder import Study
from napari_skinseg.study.lesion_matching import lesions_in
from napari_skinseg.study.lesions import measure_case
from napari_skinseg.study.maps import MAP_COLUMNS, map_means, maps_of
from napari_skinseg.study.names import id_key
from napari_skinseg.study.nnunet import export_nnunet
from napari_skinseg.study.part_tables import part_columns, part_spectra, with_part_sizes
from napari_skinseg.study.patients import roles_of
from napari_skinseg.study.records import Case, Manifest
from napari_skinseg.study.regions import REGION_COLUMNS, region_rows

MaskFormat = Literal["png", "tiff", "envi", "binary", "geojson", "imagej", "coco", "overlay"]


# Where each format puts a case's mask. The first file is the one that is named to its writer.
_FILES = {
    "png": ["masks/{}.png"],
    "tiff": ["masks/{}.tif"],
    "envi": ["masks/{}.hdr", "masks/{}.img"],
    "binary": ["masks/{}.png"],
    "geojson": ["masks/{}.geojson"],
    "imagej": ["masks/{}.zip"],
    "coco": [],
    "overlay": ["overlays/{}.png"],
}
_WRITERS = {"binary": write_binary, "geojson": write_geojson, "imagej": write_rois}
_COCO = "coco.json"
_MARGINS = "margin-lines"
_NNUNET = "nnunet"
MEASUREMENTS = "measurements.csv"
_TABLES = {
    "cases.csv": (*EXPORTED, "lesion", "date", "split", "excluded", "pixel_mm"),
    MEASUREMENTS: (),  # Its columns depend on the study.
    "class_spectra.csv": (
        "case",
        "class",
        "pixels",
        "band",
        "wavelength_nm",
        "mean",
        "sd",
        "taken_from",
    ),
    "map_means.csv": ("case", *MAP_COLUMNS),
    "region_spectra.csv": ("case", *REGION_COLUMNS),
}


def export_study(
    study: Study,
    out: Path,
    source: MaskSource,
    mask_format: MaskFormat = "png",
    cubes: bool = False,
    nnunet: bool = False,
    on_progress: ProgressCallback = ignore_progress,
    anonymous: bool = False,
) -> list[str]:
    """Write the masks of `source` and the tables. Returns what had to be left out, and why."""
    if mask_format not in _FILES:
        raise SkinsegError(f"'{mask_format}' is not a format. Choose from: {', '.join(_FILES)}.")
    study.reload()
    manifest = linked_manifest(study, on_progress) if anonymous or nnunet else study.manifest
    cases = _anonymous_cases(manifest) if anonymous else manifest.cases
    included = [case for case in cases if not case.excluded]
    masked = {case.name for case in included if source.status(case) in ("approved", "predicted")}
    record = ExportRecord(out, input_files(study))
    with_cube = [case.name for case in included] if cubes else []
    sized = {case.name for case in included if case.pixel_mm}
    with_margin = masked & sized if manifest.margin_mm else set()
    names = _file_names(mask_format, sorted(masked), with_cube, sorted(with_margin))
    record.guard(out / name for name in names)
    problems = []
    if nnunet:
        approved = [case for case in included if AnnotatorMasks(study).status(case) == "approved"]
        problems += export_nnunet(
            study, approved, roles_of(manifest), out / _NNUNET, record, on_progress
        )
    writer = _Writer(study, out, source, mask_format, record, anonymous)
    for case in counting(cases, "Exporting", on_progress):
        try:
            writer.add_case(case, with_mask=case.name in masked)
            if cubes and not case.excluded:
                record.add(write_cube(out / "cubes" / f"{case.name}.hdr", open_case(study, case)))
        except WriteError:
            raise
        except SkinsegError as problem:
            problems.append(str(problem))
    earlier_tables = record.checksums(_TABLES)
    writer.finish(cases)
    # What an earlier export wrote of a case must not pass for today's result.
    kept = record.withdraw(("masks", "overlays"), masked)
    kept += record.withdraw(("lesion-numbers",), writer.with_several_lesions)
    kept += record.withdraw((_MARGINS,), with_margin)
    kept += record.withdraw(("cubes",), {case.name for case in included})
    if record.checksums(_TABLES) != earlier_tables:
        kept += record.withdraw_earlier(("masks", "overlays", _MARGINS, _COCO, _NNUNET))
        if not nnunet and (out / _NNUNET).exists():
            kept = [*(path for path in kept if out / _NNUNET not in path.parents), out / _NNUNET]
    return problems + [
        f"{path} is out of date, but stays because it may hold your own work. Remove it before you"
        " share this folder."
        for path in dict.fromkeys(kept)
    ]


def check_figure_name(study: Study | None, path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a figure's name if its ending is unknown, or it is an input or a stored mask."""
    check_suffix(path)
    if path.exists():
        protected = {each.resolve() for each in (*inputs, *(input_files(study) if study else ()))}
        is_mask = study and path.resolve().is_relative_to((study.folder / "annotations").resolve())
        if is_mask or path.resolve() in protected:
            raise SkinsegError(
                f"{path} is an input, and is never overwritten. Choose another name."
            )


def measurements_header(margin_mm: float | None, parts: Iterable[str]) -> list[str]:
    lesions = measurement_columns(margin_mm, ("lesion_id", "diagnosis"))
    return ["case", *lesions, *part_columns(parts)]


def _file_names(
    mask_format: MaskFormat, with_mask: list[str], with_cube: list[str], with_margin: list[str]
) -> list[str]:
    """The files that an export will write, from the names of its cases."""
    names = [pattern.format(case) for case in with_mask for pattern in _FILES[mask_format]]
    names += [f"cubes/{case}{ending}" for case in with_cube for ending in (".hdr", ".img")]
    names += [f"{_MARGINS}/{case}.geojson" for case in with_margin]
    names += _TABLES
    if mask_format == "coco":
        names.append(_COCO)
    return names


class _Writer:
    def __init__(
        self,
        study: Study,
        out: Path,
        source: MaskSource,
        mask_format: MaskFormat,
        record: ExportRecord,
        anonymous: bool,
    ) -> None:
        self._anonymous = anonymous
        self._study = study
        self._margin_mm = study.manifest.margin_mm
        self._out = out
        self._source = source
        self._format = mask_format
        self._record = record
        self.with_several_lesions: set[str] = set()
        self._classes = source.present_classes if anonymous else source.classes
        self._coco = CocoWriter(self._classes, source.part_values)
        self._rows: dict[str, list[dict[str, Any]]] = {name: [] for name in _TABLES}

    def add_case(self, case: Case, with_mask: bool) -> None:
        row = _described(case)
        row["status"] = self._source.status(case)
        if not (self._anonymous or case.excluded):  # These name a person and the references' files.
            row |= {"truth": self._source.author(case), "calibration": case.recording.calibration}
        if case.recording.digest_only:
            row["calibration"] = "approximate spectra, from a pack"
        self._rows["cases.csv"].append(row)
        if with_mask:
            self._add_mask(case, row)
        if case.regions and not case.excluded:
            found = region_rows(self._study, case)
            self._add_rows("region_spectra.csv", case, found)

    def _add_mask(self, case: Case, row: dict[str, Any]) -> None:
        mask, origins = self._source.mask(case)
        mask = replace(mask, classes=self._classes)
        fillers = (str(origin) for origin in origins if not origin.by_hand)
        row["filled_by"] = "; ".join(dict.fromkeys(fillers))
        numbers, _ = lesions_in(case, mask.labels)
        self._write_mask(case, mask, self._write_margins(case, numbers))
        self._write_lesion_map(case, numbers)
        cube = open_case(self._study, case)
        digest = digest_of(cube, self._study.digest_folder)
        labels = mask.labels
        colour = digest.painted_over().colour
        sizes = measure_case(case, labels, colour, self._margin_mm)
        self._add_rows(MEASUREMENTS, case, with_part_sizes(sizes, numbers, mask))
        measured = digest.measured(labels, mask.lesion_only)
        spectra = class_spectra(cube, measured, dict(mask.classes), mask.lesion_only)
        self._add_rows("class_spectra.csv", case, [*spectra, *part_spectra(cube, measured, mask)])
        means = map_means(case, cube, digest, labels, maps_of(self._study), mask.lesion_only)
        self._add_rows("map_means.csv", case, means)

    def finish(self, cases: Iterable[Case]) -> None:
        if self._format == "coco":
            self._record.add(self._coco.write(self._out / _COCO))
        titles = (name for case in cases if not case.excluded for name in case.columns)
        kept = dict.fromkeys(map(_kept_title, titles))
        for row in (*self._rows["cases.csv"], *self._rows[MEASUREMENTS]):
            texts = {name: cell for name, cell in row.items() if isinstance(cell, str)}
            row |= {name: disclosure.without_folders(text) for name, text in texts.items()}
        parts = [self._classes[value] for value in self._source.part_values]
        extra = {"cases.csv": list(kept), MEASUREMENTS: measurements_header(self._margin_mm, parts)}
        for name, columns in _TABLES.items():
            write_table(self._out / name, [*columns, *extra.get(name, ())], self._rows[name])
            self._record.add([self._out / name])

    def _add_rows(self, table: str, case: Case, rows: Iterable[dict[str, Any]]) -> None:
        self._rows[table] += [{"case": case.name} | row for row in rows]

    def _write_margins(self, case: Case, numbers: np.ndarray) -> list[Polygon]:
        """Returns them, for an overlay to draw."""
        if not (self._margin_mm and case.pixel_mm):
            return []
        margins = margins_of(numbers, self._margin_mm / case.pixel_mm)
        path = self._out / _MARGINS / f"{case.name}.geojson"
        self._record.add([write_margins(path, margins, self._margin_mm)])
        return list(margins.values())

    def _write_lesion_map(self, case: Case, numbers: np.ndarray) -> None:
        """Where there are several, each lesion's pixels hold its number in the measurements."""
        if numbers.max() > 1:
            path = self._out / "lesion-numbers" / f"{case.name}.png"
            self._record.guard([path])
            self._record.add(write_picture(path, numbers.astype(np.uint16)))
            self.with_several_lesions.add(case.name)

    def _write_mask(self, case: Case, mask: Mask, margins: list[Polygon]) -> None:
        if self._format == "coco":
            is_photograph = case.recording.scale == "photograph"
            suffix = Path(case.recording.paths[0]).suffix if is_photograph else ".png"
            self._coco.add(case.name + suffix, mask.labels, mask.parts)
            return
        path = self._out / _FILES[self._format][0].format(case.name)
        if self._format == "overlay":
            picture = full_picture(open_case(self._study, case))
            picture = outlined(picture, mask.labels, mask.classes, mask.parts)
            draw_margins(picture, margins)
            written = write_picture(path, picture)
        elif self._format in _WRITERS:
            written = _WRITERS[self._format](path, mask.labels, mask.classes, mask.parts)
        else:
            written = write_mask(path, mask)
        self._record.add(written)


def _anonymous_cases(manifest: Manifest) -> list[Case]:
    """The cases that are not excluded, under random names and with only common diagnoses."""
    roles = roles_of(manifest)
    aliases = disclosure.patient_aliases(manifest, roles)
    cases = sorted((each for each in manifest.cases if not each.excluded), key=attrgetter("token"))
    spelling = usual_spellings(each.diagnosis for case in cases for each in case.lesions)
    common = disclosure.common_values(
        (spelling[each.diagnosis], roles.patient[case.id])
        for case in cases
        for each in case.lesions
        if each.diagnosis
    )
    lesion_aliases: dict[tuple[str, str], str] = {}
    copies = []
    for case in cases:
        copy = disclosure.anonymous_case(case, f"case-{case.token[:10]}", aliases.get(case.id))
        copy.test = case.id in roles.reserved
        for lesion, original in zip(copy.lesions, case.lesions, strict=True):
            if original.name:  # It may be all that says which cases are of one patient.
                key = roles.patient[case.id], id_key(original.name)
                lesion.name = lesion_aliases.setdefault(key, f"lesion-{original.id[:10]}")
            if diagnosis := spelling.get(original.diagnosis or ""):
                lesion.diagnosis = diagnosis if diagnosis in common else disclosure.RARE
        copies.append(copy)
    return copies


def _described(case: Case) -> dict[str, Any]:
    if case.excluded:  # Its patient may have withdrawn.
        return {"case": case.name, "excluded": case.excluded}
    return {_kept_title(name): text for name, text in case.columns.items()} | {
        "case": case.name,
        "patient": case.patient_id,
        "diagnosis": case.diagnosis,
        "lesion": case.lesions[0].name,
        "date": case.date,
        "split": "test" if case.test else "train",
        "excluded": case.excluded,
        "pixel_mm": case.pixel_mm,
    }


def _kept_title(name: str) -> str:
    return f"{name} (table)" if name in _TABLES["cases.csv"] else name
