"""Exporting from the window, where a model predicts in another process."""

from contextlib import closing
from pathlib import Path
from queue import SimpleQueue

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.jobs.predictor import Predictor
from napari_skinseg.study.export import MaskFormat, export_study
from napari_skinseg.study.export_sources import AnnotatorMasks, ModelMasks
from napari_skinseg.study.folder import Study


def export_masks(
    study: Study,
    out: Path,
    whose: str | int | None,
    mask_format: MaskFormat,
    cubes: bool,
    nnunet: bool,
    anonymous: bool,
    on_progress: ProgressCallback,
) -> list[str]:
    """`whose` is an annotator's id, a model's version, or None for the truth."""
    answers: SimpleQueue[str | None] = SimpleQueue()
    predictor = Predictor(study.folder, lambda _, problem: answers.put(problem))

    def predict(version: int, case_id: str) -> None:
        predictor.request([(version, case_id)])
        if problem := answers.get():
            raise SkinsegError(problem)

    with closing(predictor):
        source = (
            ModelMasks(study, whose, predict)
            if isinstance(whose, int)
            else AnnotatorMasks(study, whose)
        )
        return export_study(study, out, source, mask_format, cubes, nnunet, on_progress, anonymous)
