"""A study at a glance. Light to import, so that `skinseg status` answers at once."""

from typing import Any

from napari_skinseg.study.folder import Study
from napari_skinseg.study.versions import model_cards


def summarise(study: Study) -> dict[str, Any]:
    held_out = set(study.manifest.held_out)
    shown = {"id", "name", "patient", "columns", "flag", "pixel_mm", "synthetic"}
    cases = [
        case.model_dump(include=shown)
        | case.recording.model_dump(include={"shape", "scale", "calibration", "wavelength_range"})
        | {
            "diagnosis": case.diagnosis,
            "status": study.status(case.id),
            "annotators": sorted(map(study.annotator_name, study.annotators(case.id))),
            "truth": study.annotator_name(study.truth_annotator(case.id)),
            "held_out": case.id in held_out,
        }
        for case in study.cases
    ]
    models = [
        card.model_dump(include={"method", "created", "steps", "synthetic", "verdict"})
        | {
            "version": version,
            "current": version == study.manifest.current_model,
            "training_cases": len(card.trained_on),
            "dice": card.dice,
        }
        for version, card in model_cards(study).items()
    ]
    return {"cases": cases, "models": models, "classes": study.classes}
