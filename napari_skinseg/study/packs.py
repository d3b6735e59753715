"""A small copy of a study to work on elsewhere, and bringing that work back."""

import os
from itertools import count
from pathlib import Path

from napari_skinseg.errors import SkinsegError, WriteError
from napari_skinseg.formats.cubes import packed_cubes
from napari_skinseg.formats.model_cards import CARD, MODEL_FILES, WEIGHTS
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.storage import atomically
from napari_skinseg.study import versions
from napari_skinseg.study.annotations import (
    SaveRecord,
    read_save_record,
    read_version,
    save_annotation,
)
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import MaskVersion, Study
from napari_skinseg.study.mask_import import in_study_classes
from napari_skinseg.study.records import Case, Lesion, Recording, new_token
from napari_skinseg.study.splits import patient_groups

APPROXIMATE = "A pack's spectra are approximate: they are rebuilt from each cube's digest."

_RECORDED = {"fingerprint", "shape", "scale", "wavelength_range"}


def pack(
    study: Study,
    out: str | os.PathLike[str],
    identified: bool = False,
    annotator: str | None = None,
    watch: ProgressCallback = ignore_progress,
) -> Study:
    """Write a study that needs no cubes. It opens as `annotator`, if one is given.

    Unless `identified`, cases and patients are only numbered, and diagnoses are left behind.
    """
    out = Path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise SkinsegError(f"{out} exists already. Choose a new folder for the pack.")
    copies = _copies(study, identified)
    with atomically(out) as scratch:
        packed = Study.create(scratch, study.manifest.lead_annotator)
        with packed.editing() as manifest:
            manifest.cases = list(copies.values())
            manifest.annotators = study.manifest.annotators
            manifest.classes = study.manifest.classes
            manifest.held_out = [copies[case_id].id for case_id in study.manifest.held_out]
            manifest.risk_order = study.manifest.risk_order if identified else []
        if annotator:
            reader = packed.add_annotator(annotator)
            with packed.editing() as manifest:
                manifest.default_annotator = reader
        for case_id, copy in counting(list(copies.items()), "Packing", watch):
            _pack_case(study, study.case(case_id), packed, copy)
        if study.manifest.current_model:
            source = versions.model_folder(study, study.manifest.current_model)
            files = MODEL_FILES if identified else (CARD, WEIGHTS)
            versions.add_version(
                packed, lambda folder: versions.copy_model(source, folder, files), True
            )
        (scratch / "README.txt").write_text(
            f"{APPROXIMATE}\nOpen this folder with 'skinseg gui'.\n"
        )
    return Study(out)


def merge(study: Study, other: Study, watch: ProgressCallback = ignore_progress) -> list[str]:
    """Bring in another study's masks and models. Returns a line for each thing done or not done."""
    by_token = {case.token: case for case in study.cases}
    by_scene = {case.recording.fingerprint: case for case in reversed(study.cases)}
    done = []
    for theirs in counting(other.cases, "Merging", watch):
        ours = by_token.get(theirs.token) or by_scene.get(theirs.recording.fingerprint)
        if ours is None or ours.recording.shape != theirs.recording.shape:
            done.append(f"{theirs.id} matches no case here, and was left out.")
            continue
        for annotator in other.annotators(theirs.id):
            try:
                author = other.annotator_name(annotator)
                history = other.mask_versions(theirs.id, annotator)
                if history and (name := _merge_mask(study, ours, other, history, author)):
                    beside = "" if name == author else f", as '{name}', beside the one here"
                    done.append(f"{ours.name}: took the mask of {author}{beside}.")
            except WriteError:
                raise
            except SkinsegError as problem:
                done.append(str(problem))
        if theirs.flag and theirs.flag not in (ours.flag or ""):
            study.update_case(ours.id, flag="; ".join(filter(None, [ours.flag, theirs.flag])))
            done.append(f"{ours.id}: took the note '{theirs.flag}'.")
    for version in versions.model_cards(other):
        before = versions.model_versions(study)
        number = versions.import_model(study, versions.model_folder(other, version))
        if number not in before:
            done.append(f"Took model v{version} as v{number}.")
    study.announce_change()
    return done


def _copies(study: Study, identified: bool) -> dict[str, Case]:
    """What each case id becomes in the pack."""
    # Ordered by token, so that position says nothing about a case.
    cases = study.cases if identified else sorted(study.cases, key=lambda case: case.token)
    groups = patient_groups(cases)
    numbers = {group: at for at, group in enumerate(dict.fromkeys(groups.values()), 1)}
    copies = {}
    for number, case in enumerate(cases, 1):
        name = case.name if identified else f"case-{number:03d}"
        recording = Recording(
            paths=[f"digests/{name}{packed_cubes.SUFFIX}"],
            key=new_token(),
            digest_only=True,
            **case.recording.model_dump(include=_RECORDED),
        )
        copies[case.id] = (
            case.updated(recording=recording)
            if identified
            else Case(
                id=name,
                name=name,
                recording=recording,
                patient=f"group-{numbers[groups[case.id]]:03d}",
                lesions=[Lesion(id=lesion.id) for lesion in case.lesions],
                **case.model_dump(include={"token", "pixel_mm", "synthetic"}),
            )
        )
    return copies


def _pack_case(study: Study, case: Case, packed: Study, copy: Case) -> None:
    digest = digest_of(open_case(study, case), study.digest_folder)
    packed_cubes.write_packed_cube(packed.folder / copy.recording.paths[0], digest)
    for annotator in study.annotators(case.id):
        for version in study.mask_versions(case.id, annotator)[-1:]:
            record = read_save_record(version)
            save_annotation(packed, copy.id, annotator, read_version(version), record)


def _merge_mask(
    study: Study, ours: Case, other: Study, history: list[MaskVersion], author: str
) -> str | None:
    """The name under which the newest mask was stored, or None if it was here already."""
    newest = in_study_classes(study, read_version(history[-1]), other.classes)
    for attempt in count():
        name = author + ("", " (merged)", f" (merged {attempt})")[min(attempt, 2)]
        annotator = study.annotator_named(name)
        here = study.mask_versions(ours.id, annotator) if annotator else []
        if any(read_version(version).same_as(newest) for version in reversed(here)):
            return None
        if not here or _came_from(study, here[-1], other, history):
            break
    record = SaveRecord(saved_at=read_save_record(history[-1]).saved_at, arrived="merged")
    save_annotation(study, ours.id, study.add_annotator(name), newest, record)
    return name


def _came_from(study: Study, latest: MaskVersion, other: Study, history: list[MaskVersion]) -> bool:
    """Only a mask that came from them, and that nobody has touched since, is carried forward."""
    record = read_save_record(latest)
    if record.arrived != "merged":
        return False
    if not latest.approved and len(history) < history[-1].number:
        # Their copy of that draft may have been thinned out.
        return (
            read_save_record(history[0]).saved_at
            <= record.saved_at
            <= read_save_record(history[-1]).saved_at
        )
    ours = read_version(latest)
    return any(
        in_study_classes(study, read_version(each), other.classes).same_as(ours) for each in history
    )
