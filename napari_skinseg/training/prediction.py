"""Predicting files, and a study's own cases."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.assistant import Assistant
from napari_skinseg.editing.annotation import Origin
from napari_skinseg.errors import SkinsegError, WriteError
from napari_skinseg.formats.case_ids import case_ids
from napari_skinseg.formats.cubes.opening import open_with
from napari_skinseg.formats.discovery import as_paths, discover
from napari_skinseg.formats.export_record import ExportRecord
from napari_skinseg.formats.masks.files import Mask, write_mask
from napari_skinseg.formats.model_cards import CARD, read_card
from napari_skinseg.formats.outputs import guard_outputs
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.tables.files import write_table
from napari_skinseg.imaging.classes import BACKGROUND, NAMES
from napari_skinseg.imaging.digest_cache import digest_of, valid_pixels
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.imaging.progress import Progress, ProgressCallback, ignore_progress
from napari_skinseg.methods.model import Model
from napari_skinseg.scoring.doubt import doubt
from napari_skinseg.scoring.lesions import lesion_map, measure_regions
from napari_skinseg.scoring.metrics import lesion_dice
from napari_skinseg.study import predictions, versions
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.cubes import input_files, locate, open_case, reading_of
from napari_skinseg.study.export import MEASUREMENTS, measurements_header
from napari_skinseg.study.export_sources import predicted_mask
from napari_skinseg.study.folder import Study, StudyLike, as_study, is_study
from napari_skinseg.study.margins import check_pixel_size
from napari_skinseg.study.mask_import import origin_notes
from napari_skinseg.study.part_tables import with_part_sizes
from napari_skinseg.training.parallel import run_tasks
from napari_skinseg.training.starter_model import StarterModel, is_starter

_IMAGE_TABLE = "lesions.csv"
_LESION_TABLE = "each-lesion.csv"

Row = dict[str, Any]


@dataclass
class Predicted:
    masks: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _ImageResult:
    """An image's rows in each table, or the reason that it was refused."""

    measurements: Sequence[Row] = ()
    image_rows: Sequence[Row] = ()
    lesion_rows: Sequence[Row] = ()
    problem: str = ""


def predict(
    model: StudyLike,
    images: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    executor: Executor | None = None,
    watch: ProgressCallback = ignore_progress,
    pixel_mm: float | None = None,
    **options: Any,
) -> Predicted:
    """Write `out/<stem>.png` for each image, and the lesions' `measurements.csv`.

    A model that knows lesion types also writes `lesions.csv`.

    Parameters
    ----------
    model
        A model's folder, a study for its current model, or "starter" for the built-in one.
    images
        Cubes, photographs, or folders of them.
    out
        The folder to write to.
    executor
        A `concurrent.futures` executor, to predict several images at once.
    watch
        A function that is given each `Progress`.
    pixel_mm
        The size of a pixel in every image. By default it is what the study or the file states.
    **options
        How to read the cubes: the fields of `Reading`.

    Returns
    -------
    Predicted
        Its `masks` are the files that were written, and its `problems` say what was left out.

    Examples
    --------
    >>> found = skinseg.predict("study", ["study/cubes/sample_011.hdr"], "found")
    >>> [path.name for path in found.masks], found.problems
    (['sample_011.png'], [])
    """
    check_pixel_size(pixel_mm)
    folder, study = (None, None) if is_starter(model) else locate_model(model)
    found = discover(as_paths(images))
    readings = _readings(study, found.cubes, Reading(**options).with_absolute_paths())
    if not found.cubes and not found.problems:
        raise SkinsegError("There is no cube or photograph to predict among those paths.")
    paths = dict(zip(case_ids(found.cubes), found.cubes, strict=True))
    out = Path(out).absolute()
    targets = {name: out / f"{name}.png" for name in paths}
    _guard(out, targets.values(), {*found.cubes, *(input_files(study) if study else ())})
    classes = versions.present_classes(study, read_card(folder) if folder else starter.card())
    predict_file = partial(_predict_file, folder, study, classes, pixel_mm)
    tasks = {
        name: partial(predict_file, path, readings[path], targets[name])
        for name, path in paths.items()
    }
    results = dict(run_tasks(tasks, executor, watch))
    done = {name: results[name] for name in paths if not results[name].problem}
    if done:
        rows = [{"case": name} | row for name, each in done.items() for row in each.measurements]
        margin_mm = study.manifest.margin_mm if study else None
        parts = [classes.names[value] for value in classes.parts]
        write_table(out / MEASUREMENTS, measurements_header(margin_mm, parts), rows)
    _write_rows(out / _IMAGE_TABLE, {name: each.image_rows for name, each in done.items()})
    _write_rows(out / _LESION_TABLE, {name: each.lesion_rows for name, each in done.items()})
    problems = [each.problem for each in results.values() if each.problem]
    return Predicted([targets[name] for name in done], [*map(str, found.problems), *problems])


def _guard(out: Path, masks: Iterable[Path], inputs: set[Path]) -> None:
    tables = [out / name for name in (MEASUREMENTS, _IMAGE_TABLE, _LESION_TABLE)]
    # An export's measurements look like earlier predictions', and must not be replaced by them.
    exported = ExportRecord(out, ()).earlier([MEASUREMENTS])
    openings = ["case,lesion,unit", "image,type", "image,lesion"]
    guard_outputs([*tables, *masks], {*inputs, *exported}, openings)


def locate_model(source: StudyLike) -> tuple[Path, Study | None]:
    """The model's folder, and the study if `source` is one."""
    path = source.folder if isinstance(source, Study) else Path(source).absolute()
    if is_study(path):
        study = Study(path)
        return versions.model_folder(study, versions.current_version(study)), study
    folder = path.parent if path.is_file() else path
    if not (folder / CARD).is_file():
        raise SkinsegError(
            f"{path} is neither a study nor a model. Name a study's folder, or one such as"
            " models/v1, or say 'starter' for the built-in model."
        )
    return folder, None


def _loaded_model(folder: Path, study: Study | None) -> Model:
    """The model, with the study's risk order in place of the one that it was trained with."""
    model = _load(folder, read_card(folder).token)
    return replace(model, risk_order=study.manifest.risk_order) if study else model


def predict_case(study: Study, version: int, case_id: str) -> None:
    """Bring the stored prediction of a case, and the score on it, up to date."""
    case = study.case(case_id)
    is_trained = version != predictions.STARTER_VERSION
    folder = versions.model_folder(study, version) if is_trained else None
    card = read_card(folder) if folder else starter.card()
    truth = predictions.truth_name(study, case_id) if is_trained else ""
    prediction = predictions.load_prediction(study, card.token, case)
    if prediction is None:
        model = _loaded_model(folder, study) if folder else StarterModel(starter.card())
        prediction = model.predict(open_case(study, case), study.digest_folder)
        predictions.store_prediction(study, card.token, case, prediction)
    prediction = prediction.with_classes_as_parts(versions.present_classes(study, card).parts)
    dice = None
    if truth and (annotation := load_annotation(study, case_id)) is not None:
        valid_mask = valid_pixels(open_case(study, case), study.digest_folder)
        dice = lesion_dice(annotation.targets() * valid_mask, prediction.labels)
    score = predictions.Score(doubt(prediction.lesion_probability), dice, truth)
    predictions.store_score(study, card.token, case, score)


@lru_cache(maxsize=2)
def _load(folder: Path, token: str) -> Model:
    return Model.load(folder)


def _predict_file(
    folder: Path | None,
    study: Study | None,
    classes: versions.ModelClasses,
    pixel_mm: float | None,
    path: Path,
    reading: Reading,
    target: Path,
    on_progress: ProgressCallback,
) -> _ImageResult:
    """Write one image's mask to `target`. With no `folder`, the starter predicts."""
    on_progress(Progress("Predicting", 0))
    model = _loaded_model(folder, study) if folder else None
    try:
        cube = open_with(path, reading)
        cases = study.cases if study else []
        case = next((each for each in cases if each.recording.key == cube.key), None)
        cache = study.digest_folder if study and case else None
        digest = digest_of(cube, cache)
        if model is None:
            mask = _starter_mask(Assistant(cube, digest=digest).outline())
            result = _ImageResult()
        else:
            prediction = model.predict(cube, cache, digest=digest)
            origins = (Origin.of_model(model.card.token, None),)
            mask = predicted_mask(prediction, classes, origins)
            result = _type_rows(prediction) if prediction.types else _ImageResult()
        write_mask(target, mask)
        numbers = lesion_map(mask.labels)
        measurements = measure_regions(
            numbers,
            mask.labels,
            digest.painted_over().colour,
            pixel_mm or (case or cube).pixel_mm,
            study.manifest.margin_mm if study else None,
        )
    except WriteError:
        raise
    except SkinsegError as problem:
        return _ImageResult(problem=str(problem))
    return replace(result, measurements=with_part_sizes(measurements, numbers, mask))


def _type_rows(prediction: Prediction) -> _ImageResult:
    largest = {"type": prediction.lesion_type} | _probabilities(prediction.types)
    lesions = []
    for number, lesion in enumerate(prediction.lesions, 1):
        row, column = lesion.pixel
        cells = {"lesion": number, "row": row, "column": column, "type": lesion.lesion_type}
        lesions.append(cells | _probabilities(lesion.types))
    return _ImageResult(image_rows=[largest], lesion_rows=lesions)


def _write_rows(path: Path, by_image: Mapping[str, Sequence[Row]]) -> None:
    if rows := [{"image": name} | row for name, own in by_image.items() for row in own]:
        write_table(path, list(rows[0]), rows)


def _probabilities(types: dict[str, float]) -> dict[str, float]:
    return {f"p_{name}": probability for name, probability in types.items()}


def load_adaptation(study: StudyLike) -> Model | None:
    """Load the study's current model, which is the starter as Retrain has adapted it.

    Parameters
    ----------
    study
        The study.

    Returns
    -------
    Model or None
        For an `Assistant`. It is None if the study has no model.

    Examples
    --------
    >>> adaptation = skinseg.load_adaptation(skinseg.Study("study"))
    >>> cube = skinseg.open_cube("study/cubes/sample_011.hdr")
    >>> labels = skinseg.Assistant(cube, adaptation=adaptation).outline()
    """
    study = as_study(study)
    version = study.manifest.current_model
    return None if version is None else Model.load(versions.model_folder(study, version))


def _starter_mask(labels: np.ndarray) -> Mask:
    notes = origin_notes((Origin.of_model(starter.NAME, None),))
    return Mask(labels, BACKGROUND not in labels, dict(NAMES), notes)


def _readings(study: Study | None, paths: Iterable[Path], stated: Reading) -> dict[Path, Reading]:
    """How to read each image: a study's own case as it is read there, but for what is `stated`."""
    if study is None:
        return dict.fromkeys(paths, stated)
    located = ((case, locate(study, case)) for case in study.cases)
    own = {path.resolve(): reading_of(case, path) for case, path in located if path}
    return {path: own.get(path.resolve(), study.manifest.reading).updated(stated) for path in paths}
