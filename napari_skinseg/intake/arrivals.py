"""Noticing images that have arrived in a folder since it was added."""

import os
from pathlib import Path

from napari_skinseg.formats.discovery import discover
from napari_skinseg.intake.plan import Plan
from napari_skinseg.intake.spec import AddSpec
from napari_skinseg.intake.table import absolute, cell_of
from napari_skinseg.study.cubes import locate, paths_to_record
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import AddedFolder, Manifest

_FILES = ("masks", "table")
_REMEMBERED = {"mask_values", "pair_by", "columns", "diagnosis_values", "date_order"}


def remember_folders(plan: Plan, manifest: Manifest) -> None:
    """Record the plan's folders. Images that were seen there and not added are not new later."""
    spec = plan.spec
    options = spec.model_dump(mode="json", include=_REMEMBERED, exclude_defaults=True)
    options |= {name: cell_of(path) for name in _FILES if (path := getattr(spec, name))}
    added = {entry.image.path for entry in plan.entries if entry.image}
    left_out = [path for path in plan.scan.images if path not in added]
    folders = {each.path: each for each in manifest.added_folders}
    for folder in filter(Path.is_dir, map(absolute, spec.images)):
        path = paths_to_record(plan.folder, folder)[0]
        names = [
            each.relative_to(folder).as_posix() for each in left_out if each.is_relative_to(folder)
        ]
        folders[path] = AddedFolder(path=path, left_out=names, options=options)
    manifest.added_folders = list(folders.values())


def find_arrivals(study: Study) -> tuple[AddSpec, list[Path]] | None:
    """The first added folder that holds new images: how it was added, and those images."""
    if not study.manifest.added_folders:
        return None
    known = {os.path.realpath(path) for case in study.known_cases if (path := locate(study, case))}
    for added in study.manifest.added_folders:
        folder = absolute(study.folder / added.path)
        if not os.path.isdir(folder):  # noqa: PTH112
            continue
        gone = [name for name in _FILES if not os.path.exists(added.options.get(name, ""))]  # noqa: PTH110
        spec = AddSpec(images=[folder], **added.options | dict.fromkeys(gone))
        seen = {folder / name for name in added.left_out}
        found = discover([folder], spec.masks).cubes
        if new := [
            each for each in found if each not in seen and os.path.realpath(each) not in known
        ]:
            return spec, new
    return None
