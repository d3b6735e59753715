"""A study at a glance. Light to import, so that `skinseg status` answers at once."""

from typing import Any

from napari_skinseg.study.folder import Study
from napari_skinseg.study.versions import model_cards


def summarise(study: Study) -> dict[str, Any]:
    held_out = set(study.manifest.held_out)
    shown = {"id", "patient", "diagnosis", "columns", "shape", "scale", "calibration", "flag"}
    cases = [
        case.model_dump(include=shown | {"wavelength_range", "pixel_mm", "synthetic"})
        | {
            "status": study.status(case.id),
            "annotators": study.annotators(case.id),
            "truth": study.truth_annotator(case.id),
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
