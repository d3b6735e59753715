"""The command that hands results to other programs."""

from typing import Annotated, Literal

from typer import Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.terminal import fail_if, progress_bar
from napari_skinseg.study.folder import Study


def export(
    study: p.StudyFolder,
    out: p.Out,
    mask_format: Annotated[
        Literal["png", "tiff", "envi"], Option("--format", help="Of the masks.")
    ] = "png",
    cubes: Annotated[
        bool, Option("--cubes", help="Also write the calibrated cubes, as ENVI.")
    ] = False,
    nnunet: Annotated[
        bool, Option("--nnunet", help="Also write the study and its folds for nnU-Net.")
    ] = False,
) -> None:
    """Write the approved masks, class spectra and lesion measurements."""
    from napari_skinseg.study.export import export

    with progress_bar() as on_progress:
        problems = export(Study(study), out, mask_format, cubes, nnunet, on_progress)
    print(f"Exported to {out}")
    fail_if(problems)
