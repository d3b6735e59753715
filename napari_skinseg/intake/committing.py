"""Storing a checked table in its study."""

from collections.abc import Container

from napari_skinseg.errors import SkinsegError, WriteError
from napari_skinseg.formats.listing import cached_listings
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.intake.arrivals import remember_folders
from napari_skinseg.intake.fields import with_fields
from napari_skinseg.intake.images import GAP_FIELDS
from napari_skinseg.intake.plan import BANDS, Difference, Plan
from napari_skinseg.intake.remarks import lead_of
from napari_skinseg.intake.table import reading_in
from napari_skinseg.study.cubes import paths_to_record, record_checksums
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_import import import_mask
from napari_skinseg.study.names import name_key
from napari_skinseg.study.records import Manifest


@cached_listings()
def commit(plan: Plan, on_progress: ProgressCallback = ignore_progress) -> Study:
    """Store what `check` accepted. A value that has changed in the study since is not replaced."""
    assert not any(entry.is_unread for entry in plan.entries)
    replacing = set(plan.changes if plan.spec.replace else ())
    study = Study.create(plan.folder, lead_of(plan))
    with study.editing() as manifest:
        _store_cases(plan, manifest, replacing)
        _remember_inputs(plan, manifest)
        remember_folders(plan, manifest)
    _store_masks(plan, study, replacing, on_progress)
    return study


def _store_cases(plan: Plan, manifest: Manifest, replacing: Container[Difference]) -> None:
    cases = {case.id: case for case in manifest.cases}
    taken = {name_key(name) for case in manifest.known_cases for name in (case.id, case.name)}
    for entry in plan.entries:
        if not (image := entry.image):
            continue
        key = image.case.id
        if name_key(key) in taken if image.is_new else key not in cases:
            raise SkinsegError(f"{key} has just been changed by another program. Add again.")
        case = cases.get(key, image.case)
        is_unasked = any(each.field == BANDS and each not in replacing for each in entry.changes)
        if image.is_reread and not is_unasked:
            case = case.updated(recording=image.case.recording)
        cases[key], _ = with_fields(case, entry.row, replacing, image.is_new)
    manifest.cases = list(cases.values())


def _remember_inputs(plan: Plan, manifest: Manifest) -> None:
    """The reading options that all rows share hold for later files too."""
    readings = {reading_in(entry.row) for entry in plan.entries if entry.image}
    stated = {name: {getattr(each, name) for each in readings} for name in GAP_FIELDS}
    shared = Reading(**{name: values.pop() for name, values in stated.items() if len(values) == 1})
    manifest.reading = manifest.reading.updated(shared)
    read = [
        plan.spec.table,
        plan.spec.plan,
        *(each.mask.file.path for each in plan.entries if each.mask),
    ]
    inputs = [paths_to_record(plan.folder, path)[0] for path in dict.fromkeys(read) if path]
    manifest.inputs = list(dict.fromkeys([*manifest.inputs, *inputs]))


def _store_masks(
    plan: Plan, study: Study, replacing: Container[Difference], on_progress: ProgressCallback
) -> None:
    planned = [
        (entry, entry.image.case, entry.mask)
        for entry in plan.entries
        if entry.image and entry.mask
        if entry.mask.displaces is None or entry.mask.displaces in replacing
    ]
    for entry, case, mask in counting(planned, "Storing masks", on_progress):
        name = entry.row.get("annotator")
        try:
            owner = study.add_annotator(name) if name else study.manifest.lead_annotator
            versions = study.mask_versions(case.id, owner)
            if versions and versions[-1].number != mask.newest:
                raise SkinsegError(
                    f"{case.name} has just been given another mask, which stays. Add again."
                )
            import_mask(study, case.id, owner, mask.unpacked(), mask.file.path, mask.use == "draft")
        except WriteError:
            raise
        except SkinsegError as problem:
            plan.problems.append(problem)
            entry.mask = None
    if planned:
        record_checksums(study, [case.id for _, case, _ in planned], on_progress)
        study.announce_change()
