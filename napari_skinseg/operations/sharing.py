"""Handing a study's work to other programs and people, and taking theirs back."""

from pathlib import Path
from typing import Literal

from napari_skinseg.errors import Problem, SkinsegError
from napari_skinseg.formats.spec import Spec, option
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.operations.estimates import duration, export_seconds, pack_seconds
from napari_skinseg.operations.operation import Change, Choices, Outcome, Runner, operation
from napari_skinseg.study.folder import Study

_FORMATS = {
    "png": "PNG of label values (2 skin, 3 lesion; looks black)",
    "binary": "Black and white PNG",
    "overlay": "Pictures with their outlines",
    "geojson": "GeoJSON, for QuPath",
    "imagej": "ROIs, for ImageJ and Fiji",
    "coco": "COCO",
    "tiff": "TIFF of label values",
    "envi": "ENVI classification",
}


class ExportSpec(Spec):
    out: Path = option(..., "The folder to write to.", "DIR", folder="Choose a folder to export to")
    annotator: str | None = option(
        None, "That person's approved masks, and not the truth.", "NAME", title="masks of"
    )
    model: str | None = option(
        None, "That model's predictions; or 'current'.", "VERSION", title="or predicted by"
    )
    mask_format: Literal[*_FORMATS] = option(  # type: ignore[valid-type]
        "png", "The format of the masks.", flag="format", title="masks as"
    )
    cubes: bool = option(
        False, "Also write the calibrated cubes, as ENVI.", title="calibrated cubes, as ENVI"
    )
    nnunet: bool = option(
        False,
        "Also write the study and its folds for nnU-Net.",
        title="the truth and its folds for nnU-Net",
    )
    anonymous: bool = option(
        False,
        "Leave out names, dates, columns and rare diagnoses.",
        title="anonymous: no names, dates, columns or rare diagnoses",
    )


def _export_choices(study: Study) -> dict[str, Choices]:
    from napari_skinseg.study.versions import model_versions

    people = {each.name: f"{each.name}, where approved" for each in study.people}
    models = {str(each): f"Model v{each}" for each in reversed(model_versions(study))}
    return {
        "annotator": Choices({None: "The approved truth"} | people),
        "model": Choices({None: "No model"} | models if models else {}),
        "mask_format": Choices(_FORMATS),
    }


def _check_export(study: Study, spec: ExportSpec) -> None:
    if spec.annotator and spec.model:
        raise SkinsegError("An export holds one set of masks. Choose an annotator or a model.")


@operation(
    ExportSpec,
    "Exporting",
    runner=lambda spec: Runner.JOB if spec.model else Runner.TASK,
    reveals="the diagnoses and the others' masks, which an export would show",
    check=_check_export,
    choices=_export_choices,
    forecast=duration(export_seconds),
    is_read_only=True,
)
def export(study: Study, spec: ExportSpec, on_progress: ProgressCallback) -> Outcome:
    """Write the approved masks, class spectra, lesion measurements and margins.

    Excluded cases are at most listed by name. Outlined pictures, cubes and nnU-Net's files show the
    skin, even in an anonymous export.
    """
    from napari_skinseg.study.margins import without_margin
    from napari_skinseg.training.exporting import export

    problems = export(study, watch=on_progress, **dict(spec))
    return Outcome(
        f"Exported to {spec.out}",
        notes=without_margin(study),
        left_out=tuple(map(Problem, problems)),
        path=str(spec.out),
    )


class PackSpec(Spec):
    out: Path = option(
        ..., "The folder to write to.", "DIR", folder="Name the pack's folder", new_name="pack"
    )
    annotator: str | None = option(None, "Who will label in the pack.", "NAME", title="for")
    blind: bool = option(
        False,
        "Show that person no suggestions and nobody else's outlines.",
        title="blind: they see no suggestions or other people's outlines",
    )
    identified: bool = option(
        False,
        "Keep case names, patient ids and diagnoses.",
        title="keep case names, patient ids and diagnoses",
    )


def _check_pack(study: Study, spec: PackSpec) -> None:
    if spec.blind and not spec.annotator:
        raise SkinsegError("A blind pack opens as one person. Give the annotator's name.")


@operation(
    PackSpec,
    "Packing",
    runner=Runner.TASK,
    reveals="the others' masks, which a pack would show",
    check=_check_pack,
    forecast=duration(pack_seconds),
)
def pack(study: Study, spec: PackSpec, on_progress: ProgressCallback) -> Outcome:
    """Make a small copy to annotate or train on elsewhere, without the cubes.

    Its spectra are approximate.
    """
    from napari_skinseg.study import packs

    cases = pluralise(len(packs.pack(study, watch=on_progress, **dict(spec)).cases), "case")
    return Outcome(f"Packed {cases} into {spec.out}. {packs.APPROXIMATE}", path=str(spec.out))


class MergeSpec(Spec):
    other: Path = option(
        ..., "A pack, or a copy of the study.", "PACK", is_argument=True, folder="Choose the pack"
    )


@operation(
    MergeSpec, "Merging", runner=Runner.TASK, reveals="the diagnoses, which merging would compare"
)
def merge(study: Study, spec: MergeSpec, on_progress: ProgressCallback) -> Outcome:
    """Bring back masks and models, overwriting nobody's work."""
    from napari_skinseg.study.merging import merge

    lines = merge(study, Study(spec.other), on_progress)
    return Outcome("\n".join(lines) or "There was nothing new to merge.", change=Change.STUDY)


class RelinkSpec(Spec):
    folder: Path = option(
        ..., "Where the cubes are now.", "DIR", is_argument=True, folder="Where are the cubes now?"
    )


@operation(RelinkSpec, "Relinking", runner=Runner.TASK)
def relink(study: Study, spec: RelinkSpec, on_progress: ProgressCallback) -> Outcome:
    """Find cubes that have moved, by their content."""
    from napari_skinseg.study.relinking import relink

    found, lost = relink(study, spec.folder, on_progress)
    missing = (
        Problem(f"{name} was not found in {spec.folder}.", code="not-found", subject=name)
        for name in lost
    )
    message = f"Relinked {pluralise(len(found), 'case')}."
    return Outcome(message, left_out=tuple(missing), change=Change.STUDY)
