"""A study's labelled cases, as methods take them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.editing.annotation import Origin
from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.imaging.progress import ProgressCallback, ignore_progress
from napari_skinseg.methods.contract import Budget, Example
from napari_skinseg.methods.options import Options
from napari_skinseg.scoring.risk import usual_spellings
from napari_skinseg.study.annotations import keep_version, read_origins, read_version
from napari_skinseg.study.cubes import open_case, record_checksums
from napari_skinseg.study.duplicates import link_copies
from napari_skinseg.study.folder import Study
from napari_skinseg.study.lesion_matching import following
from napari_skinseg.study.mask_files import MaskVersion
from napari_skinseg.study.patients import roles_of
from napari_skinseg.study.preparing import as_applied
from napari_skinseg.study.records import Case, Recipe
from napari_skinseg.training.specs import FitSpec, Snapshot


def newest_truths(study: Study) -> Snapshot:
    truths = {case.id: study.truth_annotator(case.id) for case in study.cases if not case.excluded}
    return {
        key: (last.annotator, last.number)
        for key, name in truths.items()
        for last in study.mask_versions(key, name)[-1:]
    }


def snapshot(study: Study) -> Snapshot:
    """Freeze the labels. Masks are never rewritten, so it is enough to keep these versions."""
    with study.locked():
        masks = newest_truths(study)
        for version in frozen_versions(study, masks).values():
            keep_version(version)
    return masks


def frozen_versions(study: Study, masks: Snapshot) -> dict[str, MaskVersion]:
    return {
        case_id: version
        for case_id, (annotator, number) in masks.items()
        for version in study.mask_versions(case_id, annotator)
        if (version.annotator, version.number) == (annotator, number)
    }


def study_examples(
    study: Study,
    masks: Snapshot,
    on_progress: ProgressCallback = ignore_progress,
    *,
    with_checksums: bool = True,
) -> tuple[dict[str, Example], dict[str, Example]]:
    """By case id, the examples that models may learn from, and the test set's approved ones.

    Excluded cases are in neither, nor are drafts with no strokes or a test patient's other cases.
    Unless `with_checksums` is off, large cubes get their checksums, which reads them whole.
    """
    if with_checksums:
        record_checksums(study, masks, on_progress)
    link_copies(study, on_progress)
    roles = roles_of(study.manifest)
    spelling = usual_spellings(each.diagnosis for case in study.cases for each in case.lesions)
    examples = {}
    tests = {}
    for case_id, version in frozen_versions(study, masks).items():
        case = study.case(case_id)
        example = partial(_example, study, case, version, roles.patient[case_id], spelling)
        if case_id in roles.trainable and (version.approved or _targets(version).any()):
            examples[case_id] = example()
        elif case_id in roles.tests and version.approved:
            tests[case_id] = example()
    if examples or tests:
        return examples, tests
    if masks and len(roles.trainable) < len(study.cases):
        raise SkinsegError(
            f"Every labelled case of {study.folder} is excluded, or is of a test patient. Label"
            " others."
        )
    raise _nothing_labelled(study)


def _nothing_labelled(study: Study) -> SkinsegError:
    lead = study.manifest.lead_annotator
    whose = ""
    if any(name != lead for case in study.cases for name in study.annotators(case.id)):
        whose = f" by the lead annotator, {study.annotator_name(lead)},"
    return SkinsegError(
        f"Nothing is labelled{whose} in {study.folder} yet. Paint some lesion and some skin, or"
        " add masks."
    )


def _example(
    study: Study, case: Case, version: MaskVersion, group: str, spelling: Mapping[str, str]
) -> Example:
    if version.approved and any(each.pixel for each in (*case.lesions, *case.erased_lesions)):
        case = following(case, np.asarray(read_version(version).labels))
    lesions = tuple((each.pixel, spelling.get(each.diagnosis or "")) for each in case.lesions)
    diagnoses = {diagnosis for _, diagnosis in lesions}
    origins = read_origins(version)
    mask_key = hashlib.sha256(case.recording.key.encode() + version.content())
    return Example(
        open=partial(open_case, study, case),
        targets=partial(_targets, version),
        parts=partial(_parts, version),
        patient=group,
        fingerprint=case.recording.fingerprint,
        diagnosis=diagnoses.pop() if len(diagnoses) == 1 else None,
        complete=version.approved,
        synthetic=case.synthetic,
        lesions=lesions if len(lesions) > 1 or lesions[0][0] else (),
        name=case.name,
        cube_key=case.recording.key,
        mask_key=mask_key.hexdigest()[:16],
        drawn_by=_drawn_by(origins),
        is_corrected=any(
            origin.kind != "model" or origin.model == starter.NAME for origin in origins
        ),
    )


def _drawn_by(origins: Sequence[Origin]) -> Literal["person", "assistant", "model"]:
    models = {origin.model for origin in origins if origin.model}
    if models - {starter.NAME}:
        return "model"
    if models or any(origin.kind == "assistant" for origin in origins):
        return "assistant"
    return "person"


def stated_budget(spec: FitSpec) -> Budget | None:
    if spec.minutes or spec.steps:
        return Budget(spec.minutes and spec.minutes * 60, spec.steps, spec.seed)
    return None


def budget_for(spec: FitSpec, options: Options, cases: int, warm: bool = False) -> Budget:
    """With neither minutes nor steps, a length that suits the method and the number of cases."""
    usual = options.usual_length(cases, warm)
    return stated_budget(spec) or Budget(usual.seconds, usual.steps, spec.seed)


def preparation_for(study: Study, recipe: Recipe) -> Preparation:
    """The study's preparation, on the recipe's bands if it names any."""
    if recipe.band_width and not recipe.bands:
        raise SkinsegError(
            "A band width needs the bands that it applies to.",
            Remedy("Give them", "bands", "NM,NM,..."),
        )
    usual = as_applied(study, study.manifest.preparation)
    return usual.updated(bands=recipe.bands, width=recipe.band_width) if recipe.bands else usual


def _targets(version: MaskVersion) -> np.ndarray:
    return read_version(version).targets()


def _parts(version: MaskVersion) -> dict[int, np.ndarray]:
    mask = read_version(version)
    return {value: np.asarray(mask.parts) == value for value in sorted(mask.checked_parts)}


def data_hash(study: Study, masks: Snapshot, examples: Mapping[str, Example]) -> str:
    """A hash that changes with any cube, calibration, mask, patient, diagnosis or class."""
    files = frozen_versions(study, masks)
    described = [
        [
            key,
            each.fingerprint,
            each.patient,
            each.diagnosis,
            each.lesions,
            study.case(key).recording.key,
            hashlib.sha256(files[key].content()).hexdigest(),
        ]
        for key, each in sorted(examples.items())
    ]
    return fingerprint_of([described, study.classes, study.manifest.risk_order])


def fingerprint_of(anything: object) -> str:
    return hashlib.sha256(json.dumps(anything, sort_keys=True).encode()).hexdigest()[:16]
