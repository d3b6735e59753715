"""A study's labelled cases, as methods take them."""

import hashlib
import json
from collections.abc import Mapping
from functools import partial

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.experiments.specs import FitSpec, Snapshot
from napari_skinseg.methods.contract import Budget, Example
from napari_skinseg.scoring.risk import usual_spellings
from napari_skinseg.study.annotations import keep_version, read_version
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import MaskVersion, Study
from napari_skinseg.study.splits import patient_groups


def newest_truths(study: Study) -> Snapshot:
    truths = {case.id: study.truth_annotator(case.id) for case in study.cases}
    return {
        key: (name, last.number)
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
        if version.number == number
    }


def study_examples(study: Study, masks: Snapshot) -> dict[str, Example]:
    """By case id, without drafts that have no strokes."""
    groups = patient_groups(study.cases)
    spelling = usual_spellings(case.diagnosis for case in study.cases)
    examples = {}
    for case_id, version in frozen_versions(study, masks).items():
        case = study.case(case_id)
        if version.approved or _targets(version).any():
            examples[case_id] = Example(
                partial(open_case, study, case),
                partial(_targets, version),
                groups[case_id],
                case.recording.fingerprint,
                spelling.get(case.diagnosis or ""),
                version.approved,
                case.synthetic,
            )
    if not examples:
        others = {name for case in study.cases for name in study.annotators(case.id)} - {
            study.manifest.lead_annotator
        }
        lead = study.annotator_name(study.manifest.lead_annotator)
        whose = f" by the lead annotator, {lead}," if others else ""
        raise SkinsegError(
            f"Nothing is labelled{whose} in {study.folder} yet. Paint some lesion and some skin, or"
            " add masks."
        )
    return examples


def stated_budget(spec: FitSpec) -> Budget | None:
    if spec.minutes or spec.steps:
        return Budget(spec.minutes and spec.minutes * 60, spec.steps, spec.seed)
    return None


def budget_for(spec: FitSpec, cases: int, warm: bool = False) -> Budget:
    """With neither minutes nor steps, a length that suits the number of cases and a laptop."""
    if stated := stated_budget(spec):
        return stated
    if warm:
        return Budget(max(25, cases / 4), 150 + 3 * cases, spec.seed)
    return Budget(max(120, cases * 0.75), 200 + 15 * cases, spec.seed)


def _targets(version: MaskVersion) -> np.ndarray:
    return read_version(version).targets()


def data_hash(study: Study, masks: Snapshot, examples: Mapping[str, Example]) -> str:
    """Changes with any cube, calibration, mask, patient, diagnosis or class."""
    files = frozen_versions(study, masks)
    described = [
        [
            key,
            each.fingerprint,
            each.patient,
            each.diagnosis,
            study.case(key).recording.key,
            hashlib.sha256(files[key].path.read_bytes()).hexdigest(),
        ]
        for key, each in sorted(examples.items())
    ]
    return fingerprint_of([described, study.classes, study.manifest.risk_order])


def fingerprint_of(anything: object) -> str:
    return hashlib.sha256(json.dumps(anything, sort_keys=True).encode()).hexdigest()[:16]
