"""Exporting from a script or the command line, where a model may predict in this process."""

import os
from functools import partial
from pathlib import Path

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.progress import ProgressCallback, ignore_progress
from napari_skinseg.study.export import MaskFormat, export_study
from napari_skinseg.study.export_sources import AnnotatorMasks, MaskSource, ModelMasks
from napari_skinseg.study.folder import StudyLike, as_study


def export(
    study: StudyLike,
    out: str | os.PathLike[str],
    mask_format: MaskFormat = "png",
    cubes: bool = False,
    nnunet: bool = False,
    watch: ProgressCallback = ignore_progress,
    *,
    annotator: str | None = None,
    model: int | str | None = None,
    anonymous: bool = False,
) -> list[str]:
    """Write a study's masks and tables into a folder.

    Parameters
    ----------
    study
        The study to export.
    out
        The folder to write to. Nobody else's file in it is overwritten.
    mask_format
        The format of the masks.
    cubes
        Also write the calibrated cubes.
    nnunet
        Also write a data set for nnU-Net.
    watch
        A function that is given each `Progress`.
    annotator
        Export this person's approved masks instead of the truth.
    model
        Export the predictions of this model instead: a version's number, or "current".
    anonymous
        Give cases, patients and lesion ids random names, pool rare diagnoses, and leave out
        excluded cases, dates, annotators and the case table's columns.

    Returns
    -------
    list of str
        What had to be left out, and why.

    Examples
    --------
    >>> skinseg.export(skinseg.Study("study"), "exported")
    []
    """
    study = as_study(study)
    source: MaskSource = AnnotatorMasks.by(study, annotator)
    if model is not None:
        if annotator:
            raise SkinsegError("An export holds one set of masks. Choose an annotator or a model.")
        from napari_skinseg.training.prediction import predict_case  # This loads torch.

        source = ModelMasks(study, model, partial(predict_case, study))
    return export_study(study, Path(out), source, mask_format, cubes, nnunet, watch, anonymous)
