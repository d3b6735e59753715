"""A folder that holds one grey image per band."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.cubes import photographs, tiff
from napari_skinseg.formats.listing import names_in
from napari_skinseg.formats.sources import Unpacked, refusal
from napari_skinseg.formats.text import natural_order, words
from napari_skinseg.formats.wavelengths import in_names
from napari_skinseg.imaging.cube import Cube

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_MASK_WORDS = {"mask", "masks", "segmentation", "label", "labels", "gt", "groundtruth"}
_FEWEST_BANDS = 4


def band_files(folder: Path) -> list[Path]:
    """The folder's bands in order: its only run of numbered grey images. Empty if it has none."""
    runs = defaultdict(list)
    for name in sorted(names_in(folder), key=natural_order):
        path = folder / name
        is_image = path.suffix.lower() in (*photographs.SUFFIXES, *tiff.SUFFIXES)
        if is_image and not set(words(name)) & _MASK_WORDS:
            runs[_NUMBER.sub("#", name.casefold())].append(path)
    long = [run for run in runs.values() if len(run) >= _FEWEST_BANDS]
    grey = [run for run in long if _holds_bands(run)]
    if len(grey) > 1:
        raise refusal(
            folder,
            "several-runs",
            f"holds more than one run of bands, such as {grey[0][0].name} and "
            f"{grey[1][0].name}. Give each cube a folder of its own.",
        )
    return grey[0] if grey else []


def _holds_bands(run: list[Path]) -> bool:
    """Whether a run is of grey images. A second file is tried, in case the first is damaged."""
    for file in (run[len(run) // 2], run[0]):
        with suppress(SkinsegError):
            return _plane(file) is not None and not _has_mask_values(file)
    return False


def open_band_folder(folder: Path, files: list[Path]) -> Cube:
    return replace(stack_bands(folder, files), stored_wavelengths=_wavelengths(folder, files))


def stack_bands(path: Path, files: list[Path]) -> Cube:
    plane = _plane(files[0])
    if plane is None:
        raise refusal(
            files[0],
            "not-a-band",
            "is not one grey image, so it cannot be a band. Export it again.",
        )
    for file in files:
        if _plane(file) != plane:
            raise refusal(
                file,
                "not-a-band",
                f"differs in size or type from {files[0].name}, so they are not bands of "
                "one cube. Move it out of the folder.",
            )
    shape, dtype = plane
    bands = Unpacked(path, lambda band: _decode(files[band]))
    source = bands.by_band((len(files), *shape), dtype)
    return Cube(source, path, files=tuple(files))


def _wavelengths(folder: Path, files: list[Path]) -> np.ndarray | None:
    numbers = np.array([_NUMBER.findall(file.stem) for file in files], float).T
    varying = [column for column in numbers if len(set(column)) > 1]
    if not any(len(set(column)) == len(files) for column in varying):
        raise refusal(
            folder,
            "several-runs",
            "has names that repeat a band number, so it holds more than one cube. "
            "Give each cube a folder of its own.",
        )
    named = in_names(folder, [file.stem for file in files])
    if named is not None and len(set(named)) == len(files):
        return named
    for column in varying:
        if 300 <= column.min() <= column.max() <= 2600 and np.diff(np.sort(column)).min() > 1:
            return column
    index = varying[-1]
    steps = np.diff(index)
    if np.median(steps) == 1 and steps.max() > 1:
        missing = index[:-1][steps > 1][0] + 1
        raise refusal(
            folder,
            "truncated",
            f"is incomplete. Band {missing:.0f} is missing: copy the folder again.",
        )
    return None


def _plane(path: Path) -> tuple[tuple[int, ...], np.dtype] | None:
    """The shape and type of a single grey image; None for anything else."""
    with reading(path):
        if tiff.is_tiff(path):
            with tifffile.TiffFile(path) as file:
                shape = file.series[0].shape
                dtype = file.series[0].dtype
                return (shape, dtype) if len(shape) == 2 and len(file.pages) == 1 else None
        with photographs.open_image(path) as image:
            dtype = {"L": "u1", "I;16": "u2", "I": "i4"}.get(image.mode)
            return (image.size[::-1], np.dtype(dtype)) if dtype else None


def _has_mask_values(path: Path) -> bool:
    """Whether it has only a few values. Nothing else tells numbered masks from bands."""
    values = np.unique(_decode(path)[::3, ::3])
    return len(values) <= 4 and values[0] in (0, 1, 2)


def _decode(path: Path) -> np.ndarray:
    with reading(path):
        if tiff.is_tiff(path):
            return tifffile.imread(path)
        with photographs.open_image(path) as image:
            return np.asarray(image)
