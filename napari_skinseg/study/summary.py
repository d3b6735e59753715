"""A study at a glance. Light to import, so that `skinseg status` answers at once."""

from typing import Any

from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import Case
from napari_skinseg.study.versions import model_cards, standing_of


def summarise(study: Study) -> dict[str, Any]:
    held_out = set(study.manifest.held_out)
    cases = [_case(study, case) | {"held_out": case.id in held_out} for case in study.cases]
    models = [
        card.model_dump(include={"method", "created", "steps", "synthetic"})
        | standing_of(study, version, card)._asdict()
        | {
            "version": version,
            "current": version == study.manifest.current_model,
            "training_cases": len(card.trained_on),
        }
        for version, card in model_cards(study).items()
    ]
    removed = [case.name for case in study.manifest.removed]
    return {
        "cases": cases,
        "models": models,
        "classes": study.classes,
        "parts": list(study.parts.values()),
        "removed": removed,
    }


def _case(study: Study, case: Case) -> dict[str, Any]:
    statuses = study.statuses(case.id)
    truth = study.truth_among(statuses)
    shown = {"date", "columns", "flag", "excluded", "pixel_mm", "synthetic"}
    return (
        {"id": case.name, "diagnosis": case.diagnosis, "patient": case.patient_id}
        | case.model_dump(mode="json", include=shown)
        | case.recording.model_dump(include={"shape", "scale", "calibration", "wavelength_range"})
        | {
            "status": statuses.get(truth, "unlabelled"),
            "split": "test" if case.test else "train",
            "lesions": [{"id": each.name, "diagnosis": each.diagnosis} for each in case.lesions],
            "annotators": sorted(map(study.annotator_name, statuses)),
            "readings": {study.annotator_name(each): status for each, status in statuses.items()},
            "assigned": [study.annotator_name(study.person(each)) for each in case.assigned],
            "truth": study.annotator_name(truth),
        }
    )
