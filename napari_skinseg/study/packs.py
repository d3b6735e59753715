"""A small copy of a study to work on elsewhere."""

import getpass
import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from napari_skinseg.errors import SkinsegError, WriteError
from napari_skinseg.formats.cubes import packed_cubes
from napari_skinseg.formats.model_cards import CARD, MODEL_FILES, WEIGHTS
from napari_skinseg.formats.reading_options import REFERENCE_FIELDS
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.storage import atomically
from napari_skinseg.study import versions
from napari_skinseg.study.annotations import (
    read_save_record,
    read_version,
    save_annotation,
)
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.duplicates import link_copies
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.records import CONSENSUS, Annotator, Case, Lesion, Recording, new_token
from napari_skinseg.study.splits import patient_groups, reserved_for_testing

APPROXIMATE = "A pack's spectra are approximate: they are rebuilt from each cube's digest."

_UNNAMED = "Unnamed annotator"
_RECORDED = {
    "fingerprint",
    "shape",
    "scale",
    "wavelength_range",
    "references",
    "picture_hash",
    "resembles",
}


def pack(
    study: StudyLike,
    out: str | os.PathLike[str],
    identified: bool = False,
    annotator: str | None = None,
    watch: ProgressCallback = ignore_progress,
    blind: bool = False,
) -> Study:
    """Write a small copy of a study, which can be labelled and trained on without the cubes.

    Parameters
    ----------
    study
        The study to pack.
    out
        A new or empty folder.
    identified
        Whether to keep names and diagnoses. Otherwise cases and patients are only numbered.
    annotator
        The person as whom the pack opens.
    watch
        A function that is given each `Progress`.
    blind
        Whether it opens blind for that person, with no suggestions and nobody else's outlines.

    Returns
    -------
    Study
        The pack. `merge` brings its masks back.

    Examples
    --------
    >>> skinseg.pack(skinseg.Study("study"), "for-the-clinic").cases[0].name
    'case-001'
    """
    study = as_study(study)
    out = Path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise SkinsegError(f"{out} exists already. Choose a new folder for the pack.")
    if blind and not annotator:
        raise SkinsegError("A blind pack opens as one person. Give the annotator's name.")
    reader = study.annotator_named(annotator) if annotator else None
    if reader == CONSENSUS:
        raise SkinsegError("A pack opens as a person. Give the annotator's name.")
    with suppress(WriteError):  # A study that can only be read can still be packed.
        link_copies(study, watch)
    people = _people(study, identified)
    copies = _copies(study, identified, people)
    with atomically(out) as scratch:
        packed = Study.create(scratch, "pack")
        _copy_manifest(study, packed, copies, people, identified)
        if annotator:
            reader = people[reader].id if reader else packed.add_annotator(annotator)
            with packed.editing() as manifest:
                manifest.default_annotator = reader
                manifest.default_blind = blind
        for case_id, copy in counting(list(copies.items()), "Packing", watch):
            _pack_case(study, study.case(case_id), packed, copy, people)
        if study.manifest.current_model:
            source = versions.model_folder(study, study.manifest.current_model)
            files = MODEL_FILES if identified else (CARD, WEIGHTS)
            versions.add_version(
                packed, lambda folder: versions.copy_model(source, folder, files), True
            )
        (scratch / "README.txt").write_text(
            f"{APPROXIMATE}\nOpen this folder with 'skinseg gui'.\n", "utf-8"
        )
    return Study(out)


def alias(study: Study, annotator: str, name: str) -> str:
    """An annotator's id in a pack that calls them `name`. Only the study can tell whose it is."""
    digest = hashlib.sha256(f"{study.manifest.id}/{annotator}/{name}".encode()).hexdigest()
    return f"annotator-{digest[:8]}"


def _people(study: Study, identified: bool) -> dict[str, Annotator]:
    """What each annotator's id becomes in the pack."""
    if identified:
        return {each.id: each for each in study.manifest.annotators}
    # An id is a person's first name in the study, which for the lead is often the login.
    login = re.compile(rf"^{re.escape(getpass.getuser())}(?= \(merged|$)")
    people = {}
    for each in study.people:
        name = login.sub(_UNNAMED, each.name)
        is_plain = each.id == name == each.name
        people[each.id] = Annotator(id=name if is_plain else alias(study, each.id, name), name=name)
    return {each.id: people[study.person(each.id)] for each in study.manifest.annotators}


def _packed_id(people: dict[str, Annotator], annotator: str) -> str:
    return people[annotator].id if annotator in people else annotator


def _copy_manifest(
    study: Study,
    packed: Study,
    copies: dict[str, Case],
    people: dict[str, Annotator],
    identified: bool,
) -> None:
    with packed.editing() as manifest:
        manifest.cases = list(copies.values())
        manifest.annotators = list({each.id: each for each in people.values()}.values())
        manifest.lead_annotator = _packed_id(people, study.manifest.lead_annotator)
        manifest.classes = study.manifest.classes
        manifest.preparation = study.manifest.preparation
        manifest.maps = study.manifest.maps
        manifest.held_out = [
            copies[case_id].id for case_id in study.manifest.held_out if case_id in copies
        ]
        manifest.risk_order = study.manifest.risk_order if identified else []


def _copies(study: Study, identified: bool, people: dict[str, Annotator]) -> dict[str, Case]:
    """What each case id becomes in the pack."""
    # Ordered by token, so that position says nothing about a case.
    cases = study.cases if identified else sorted(study.cases, key=lambda case: case.token)
    groups = patient_groups(study.known_cases)
    reserved = reserved_for_testing(study.known_cases)
    numbers = {
        group: at for at, group in enumerate(dict.fromkeys(groups[case.id] for case in cases), 1)
    }
    copies = {}
    for number, case in enumerate(cases, 1):
        name = case.name if identified else f"case-{number:03d}"
        copy = case.updated(recording=_packed_recording(case, name), test=case.id in reserved)
        patient = f"group-{numbers[groups[case.id]]:03d}"
        copies[case.id] = copy if identified else _anonymised(copy, name, patient, people)
    return copies


def _packed_recording(case: Case, name: str) -> Recording:
    return Recording(
        paths=[f"digests/{name}{packed_cubes.SUFFIX}"],
        # References are found again by their fingerprints, as their names may tell too much.
        options=case.recording.options.model_copy(update=dict.fromkeys(REFERENCE_FIELDS)),
        key=new_token(),
        digest_only=True,
        **case.recording.model_dump(include=_RECORDED),
    )


def _anonymised(case: Case, name: str, patient: str, people: dict[str, Annotator]) -> Case:
    """A new case with only the fields that are named here, so that no later field leaks."""
    regions = []
    for at, region in enumerate(case.regions, 1):
        author = region.annotator and _packed_id(people, region.annotator)
        regions.append(region.model_copy(update={"name": f"Region {at}", "annotator": author}))
    return Case(
        id=name,
        name=name,
        recording=case.recording,
        patient=patient,
        lesions=[Lesion(id=lesion.id, pixel=lesion.pixel) for lesion in case.lesions],
        regions=regions,
        assigned=[_packed_id(people, each) for each in case.assigned],
        excluded=case.excluded and "excluded in the study",
        **case.model_dump(include={"token", "test", "pixel_mm", "synthetic"}),
    )


def _pack_case(
    study: Study, case: Case, packed: Study, copy: Case, people: dict[str, Annotator]
) -> None:
    digest = digest_of(open_case(study, case), study.digest_folder)
    packed_cubes.write_packed_cube(packed.folder / copy.recording.paths[0], digest)
    for annotator in study.annotators(case.id):
        for version in study.mask_versions(case.id, annotator)[-1:]:
            record = read_save_record(version)
            author = _packed_id(people, annotator)
            save_annotation(packed, copy.id, author, read_version(version), record)
