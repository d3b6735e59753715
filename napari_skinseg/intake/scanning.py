"""Filling in the intake table from files and folders, by guessing."""

import os
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.formats.by_products import is_picture
from napari_skinseg.formats.case_ids import case_ids
from napari_skinseg.formats.cubes.references import stem_of
from napari_skinseg.formats.discovery import TABLES, Found, discover
from napari_skinseg.formats.listing import cached_listings
from napari_skinseg.formats.masks.mask_values import parse_values
from napari_skinseg.formats.text import abbreviate_list
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.intake.case_names import CaseNames
from napari_skinseg.intake.case_rows import cells_of, named_masks, read_rows
from napari_skinseg.intake.images import Images
from napari_skinseg.intake.mask_rows import masks_by_case
from napari_skinseg.intake.plan import Plan
from napari_skinseg.intake.spec import AddSpec
from napari_skinseg.intake.table import Row, absolute, reading_in, stated_cells

# A preview reads photographs until it has seen this many, or this many bytes.
_PREVIEWED = 100
_PREVIEWED_BYTES = 20 << 20


@cached_listings()
def scan(
    folder: Path,
    spec: AddSpec,
    on_progress: ProgressCallback = ignore_progress,
    preview: bool = False,
    only: Collection[Path] | None = None,
) -> Plan:
    """Propose a table for the study in `folder`, of `only` some of the images if they are given."""
    plan = Plan(absolute(folder), spec)
    images = Images(plan.folder, plan.decoder)
    parse_values(spec.mask_values, images.classes)  # Refused once, and not for each mask.
    found = discover(map(absolute, spec.images), spec.masks and absolute(spec.masks))
    plan.scan.masks = found.masks
    plan.scan.images = [
        path for path in found.cubes if os.path.realpath(path) not in images.by_file
    ]
    paths = [path for path in found.cubes if only is None or path in only]
    rows, names = _case_rows(plan, images, paths, preview, on_progress)
    described = read_rows(spec.table, spec, names, plan.scan) if spec.table else {}
    named = named_masks(described, spec.table, found) if spec.table else {}
    masks = masks_by_case(plan, images, names, rows, named)
    for key, row in rows.items():
        if "image" in row or (only is None and (key in described or key in masks)):
            fields = cells_of(described[key]) if key in described else {}
            plan.rows += [row | fields | cells for cells in masks.get(key, [{}])]
    if spec.table:
        rowless = [
            row["case"] for key, row in rows.items() if "image" in row and key not in described
        ]
        plan.scan.note(f"Cases with no row in {spec.table.name}", rowless, most=30)
    _report_files(plan, found)
    return plan


def _case_rows(
    plan: Plan, images: Images, paths: list[Path], preview: bool, on_progress: ProgressCallback
) -> tuple[dict[str, Row], CaseNames]:
    """A row for each case id, and the index of their names.

    The study's own cases are there too, so that no mask of theirs goes to a case of like name. They
    have an image only if it is among `paths`.
    """
    stated = stated_cells(plan.spec)
    unopened = _unopened(plan.scan.images, images, preview)
    rows = {each.case.id: {"case": each.case.name} for each in images.present}
    new = []
    for path in counting(paths, "Looking at images", on_progress):
        image = None
        if path not in unopened:
            with suppress(SkinsegError):  # Checking its row says why.
                image = images.identify(path, reading_in(stated))
        if image and not image.is_new:
            file = image.path if path in images.copies else path
            rows[image.case.id] = {"case": image.case.name, "image": str(file)}
        elif image is None or image.path == path:
            new.append(path)
    plan.scan.note("Copies of a case, which are not added twice", sorted(images.copies))
    pictures = [path for path in new if path in unopened]
    sizes = accumulate(unopened[path] for path in pictures[: _PREVIEWED - 1])
    plan.scan.unread = set(map(str, pictures[1 + sum(size < _PREVIEWED_BYTES for size in sizes) :]))
    files = dict(zip(case_ids(new, images.by_name), new, strict=True))
    rows |= {key: {"case": key, "image": str(path)} for key, path in files.items()}
    files |= {each.case.id: each.path for each in images.known}
    names = CaseNames(files, {each.case.id: each.case.name for each in images.known})
    return {key: {"add": "yes"} | row | stated for key, row in rows.items()}, names


def _unopened(paths: list[Path], images: Images, preview: bool) -> dict[Path, int]:
    """The length of each photograph that has no namesake, and so cannot be a copy.

    A preview takes namesakes of different lengths for different, which checking then confirms.
    """
    taken = {stem_of(image.path) for image in images.known}
    sizes = {path: path.stat().st_size for path in paths if is_picture(path) and path.is_file()}
    keys = {path: (stem_of(path), preview and sizes.get(path)) for path in paths}
    alike = Counter(keys.values())
    return {
        path: sizes[path] for path in sizes if alike[keys[path]] == 1 and stem_of(path) not in taken
    }


def _report_files(plan: Plan, found: Found) -> None:
    spec = plan.spec
    problems = plan.scan.problems
    problems += found.problems
    if spec.images and not found.cubes and not problems:
        cause = f"No cube or photograph was found in {abbreviate_list(spec.images)}."
        problems.append(SkinsegError(cause))
    if spec.masks and not found.masks:
        problems.append(
            SkinsegError(
                f"{spec.masks} holds no mask that can be read. Masks may be pictures, arrays,"
                " ImageJ ROIs, or GeoJSON, labelme, COCO or CVAT outlines."
            )
        )
    plan.scan.note(
        "References, which are not cases", {each.name: None for each in found.references}
    )
    used = {absolute(path) for path in (spec.table, spec.plan) if path}
    for reason, paths in found.passed_over.items():
        names = [path.name for path in dict.fromkeys(paths) if path not in used]
        # One of each kind comes first, so that no kind is lost in "and 200 more".
        firsts = sorted({Path(name).suffix.lower(): name for name in reversed(names)}.values())
        remedies = [Remedy("Choose a case table", "table", "FILE")] if reason == TABLES else []
        ordered = firsts + [name for name in names if name not in firsts]
        plan.scan.note(f"Not used ({reason})", ordered, *remedies, most=max(5, len(firsts)))
