"""A small copy of a study to work on elsewhere."""

import getpass
import hashlib
import os
import re
from collections import defaultdict
from functools import partial
from pathlib import Path

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes import packed_cubes
from napari_skinseg.formats.model_cards import (
    MODEL_FILES,
    PARTS_WEIGHTS,
    WEIGHTS,
    checksums,
    read_layout,
    write_card,
)
from napari_skinseg.formats.reading_options import REFERENCE_FIELDS
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.storage import atomically
from napari_skinseg.study import disclosure, versions
from napari_skinseg.study.annotations import (
    DrawnOn,
    SaveRecord,
    read_save_record,
    read_version,
    save_annotation,
)
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.duplicates import linked_manifest
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.pack_edits import record_as_packed
from napari_skinseg.study.patients import roles_of, with_links
from napari_skinseg.study.records import CONSENSUS, Annotator, Case, Manifest, Recording, new_token

APPROXIMATE = "A pack's spectra are approximate: they are rebuilt from each cube's digest."

_UNNAMED = "Unnamed annotator"
_RECORDED = {"fingerprint", "shape", "scale", "wavelength_range", "references", "picture_hash"}


def pack(
    study: StudyLike,
    out: str | os.PathLike[str],
    identified: bool = False,
    annotator: str | None = None,
    watch: ProgressCallback = ignore_progress,
    blind: bool = False,
) -> Study:
    """Write a small copy of a study, which can be labelled and trained on without the cubes.

    Excluded and removed cases stay behind.

    Parameters
    ----------
    study
        The study to pack.
    out
        A new or empty folder.
    identified
        Whether to keep names, dates and diagnoses.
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
    invited = study.annotator_named(annotator) if annotator else None
    if invited == CONSENSUS:
        raise SkinsegError("A pack opens as a person. Give the annotator's name.")
    manifest = linked_manifest(study, watch)
    people = _people(study, identified)
    copies = _copies(manifest, identified, people)
    with atomically(out) as scratch:
        packed = Study.create(scratch, "pack")
        _copy_manifest(manifest, packed, copies, people, identified)
        if annotator:
            invited = people[invited].id if invited else packed.add_annotator(annotator)
            with packed.editing() as changed:
                changed.default_annotator = invited
                changed.default_blind = blind
        for case_id, copy in counting(list(copies.items()), "Packing", watch):
            _pack_case(study, study.case(case_id), packed, copy, people, identified)
        record_as_packed(packed)
        if manifest.current_model:
            save = partial(_pack_model, study, manifest, packed, copies, identified)
            versions.add_version(packed, save, True)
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
    source: Manifest,
    packed: Study,
    copies: dict[str, Case],
    people: dict[str, Annotator],
    identified: bool,
) -> None:
    held_out = roles_of(source).with_patients_of(source.held_out)
    with packed.editing() as manifest:
        manifest.cases = list(copies.values())
        manifest.annotators = list({each.id: each for each in people.values()}.values())
        manifest.lead_annotator = _packed_id(people, source.lead_annotator)
        manifest.classes = [
            each if identified else disclosure.anonymous_class(each) for each in source.classes
        ]
        manifest.preparation = source.preparation
        manifest.recipe = source.recipe
        manifest.maps = source.maps
        manifest.margin_mm = source.margin_mm
        manifest.held_out = [copy.id for case_id, copy in copies.items() if case_id in held_out]
        manifest.risk_order = source.risk_order if identified else []


def _copies(manifest: Manifest, identified: bool, people: dict[str, Annotator]) -> dict[str, Case]:
    """What each case id becomes in the pack. Excluded cases stay behind."""
    cases = [case for case in manifest.cases if not case.excluded]
    if not identified:
        cases.sort(key=lambda case: case.token)  # So that position says nothing about a case.
    roles = roles_of(manifest)
    aliases = disclosure.patient_aliases(manifest, roles)
    # A link may run through what stays behind, so a patient's cases all point to the same pictures.
    packed = {case.id for case in cases}
    links = defaultdict(set)
    for case in manifest.known_cases:
        if case.id not in packed or case.id == roles.patient[case.id]:
            links[roles.patient[case.id]].add(case.recording.fingerprint)
    copies = {}
    for number, case in enumerate(cases, 1):
        name = case.name if identified else f"case-{number:03d}"
        copy = case.updated(
            recording=_packed_recording(case, name),
            patient=case.patient_id,
            test=case.id in roles.reserved,
            links=sorted(links[roles.patient[case.id]]),
        )
        if not identified:
            copy = _anonymised(copy, name, aliases.get(case.id), people)
        copies[case.id] = copy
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


def _anonymised(case: Case, name: str, patient: str | None, people: dict[str, Annotator]) -> Case:
    copy = disclosure.anonymous_case(case, name, patient)
    copy.id = name
    copy.assigned = [_packed_id(people, each) for each in case.assigned]
    for region in copy.regions:
        region.annotator = region.annotator and _packed_id(people, region.annotator)
    return copy


def _pack_case(
    study: Study,
    case: Case,
    packed: Study,
    copy: Case,
    people: dict[str, Annotator],
    identified: bool,
) -> None:
    digest = digest_of(open_case(study, case), study.digest_folder)
    packed_cubes.write_packed_cube(packed.folder / copy.recording.paths[0], digest)
    for annotator in study.annotators(case.id):
        for version in study.mask_versions(case.id, annotator)[-1:]:
            record = read_save_record(version)
            if not identified:  # A mask is often drawn on the day of the visit.
                record = SaveRecord(arrived=record.arrived)
            author = _packed_id(people, annotator)
            drawn_on = DrawnOn.of_copy(packed, copy.id, version.plain_classes)
            save_annotation(packed, copy.id, author, read_version(version), record, drawn_on)


def _pack_model(
    study: Study,
    manifest: Manifest,
    packed: Study,
    copies: dict[str, Case],
    identified: bool,
    folder: Path,
) -> None:
    """Copy the current model, with a card that knows its patients as the pack names them."""
    source = versions.model_folder(study, versions.current_version(study))
    card = versions.checked_card(study, versions.current_version(study))
    layout = read_layout(source)
    seen = {copies[key].id for key in roles_of(manifest, card).seen if key in copies}
    if not identified:
        names = versions.present_classes(study, card, anonymous=True).names
        card = disclosure.anonymous_card(card, names)
        layout = disclosure.anonymous_layout(layout)
    versions.copy_model(source, folder, MODEL_FILES if identified else (WEIGHTS, PARTS_WEIGHTS))
    card = card.model_copy(update={"files": checksums(folder)})
    write_card(folder, with_links(packed.manifest, card, seen), layout)
