"""Masks saved as arrays: ENVI, MATLAB, NumPy, HDF5, NRRD and NIfTI."""

import json
import re
from pathlib import Path

import nrrd
import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes import envi
from napari_skinseg.formats.cubes.containers import variables_in
from napari_skinseg.formats.cubes.sources import check_size
from napari_skinseg.formats.cubes.variables import Variable, is_plane
from napari_skinseg.formats.masks.naming import MASK_WORDS
from napari_skinseg.formats.masks.stored import NOTES_KEY, Layers, MaskFile, Size, Stored
from napari_skinseg.formats.text import words

_QUALITY_WORDS = {"valid", "validity", "invalid", "bad", "dead", "saturated", "saturation",
                  "quality", "nodata", "fov", "glare", "specular", "background"}  # fmt: skip


def read_envi(file: MaskFile, size: Size | None) -> Stored:
    header = envi.Header(envi.header_of(file.path) or file.path)
    cube = envi.open_counts(file.path, header)
    if cube.shape[0] != 1:
        raise SkinsegError(f"{file} has {cube.shape[0]} bands, but a mask has one.")
    notes = json.loads(bytes.fromhex(header.text(NOTES_KEY)) or b"{}")
    return Stored(cube.stored()[0], class_names(header), notes)


def class_names(header: envi.Header) -> dict[float, str]:
    """The classes in ENVI's own list, or in lines such as `Class ID (1) = Normal tissue`."""
    names: dict[float, str] = dict(enumerate(header.names("class names")))
    for key, name in header.entries.items():
        if match := re.fullmatch(r"(?:class|label)(?: id| name)? ?\(?(\d+)\)?", key):
            names[int(match[1])] = name
    return names


def named_as_masks(variables: list[Variable]) -> list[Variable]:
    """The arrays whose names say that they may outline a lesion, and not mark valid pixels."""
    named = [(each, set(words(each.name.rpartition("/")[2]))) for each in variables]
    return [
        each
        for each, name in named
        if is_plane(each) and name & MASK_WORDS - {"map", "image"} and not name & _QUALITY_WORDS
    ]


def read_container(file: MaskFile, size: Size | None) -> Stored:
    variables = variables_in(file.path)
    planes = [each for each in variables if is_plane(each) and file.part in (None, each.name)]
    if len(variables) == 1 and not planes:
        planes = variables
    chosen = named_as_masks(planes) or planes
    if len(chosen) != 1:
        held = f"the arrays {', '.join(each.name for each in chosen)}" if chosen else "no 2-D array"
        raise SkinsegError(f"{file} holds {held}, where a mask is one. Save the mask by itself.")
    check_size(file.path, (1, 1, int(np.prod(chosen[0].shape))))
    return Stored(one_plane(file.path, chosen[0].load()))


def read_nrrd(file: MaskFile, size: Size | None) -> Stored:
    header = nrrd.read_header(str(file.path))
    check_size(file.path, (1, 1, int(np.prod(header["sizes"]))))
    array, _ = nrrd.read(str(file.path))
    segments = [key.removesuffix("Name") for key in header if re.fullmatch(r"Segment\d+_Name", key)]
    if not segments:
        return Stored(_upright(file.path, array, size))
    # 3D Slicer puts segments that overlap in layers, along a first axis.
    planes = [_upright(file.path, each, size) for each in (array if array.ndim == 4 else [array])]
    layers = Layers(file.path, planes[0].shape)
    for key in segments:
        plane = planes[int(header.get(f"{key}Layer", 0))]
        layers.add(header[f"{key}Name"], plane == int(header.get(f"{key}LabelValue", 1)))
    return layers.stored()


def read_nifti(file: MaskFile, size: Size | None) -> Stored:
    import nibabel  # Slow to import, and few masks are NIfTI.

    volume = nibabel.Nifti1Image.from_filename(file.path, mmap=False)
    check_size(file.path, (1, 1, int(np.prod(volume.shape))))
    return Stored(_upright(file.path, np.asarray(volume.dataobj), size))


def one_plane(path: Path, array: np.ndarray) -> np.ndarray:
    plane = array if array.ndim == 2 else array.squeeze()
    if plane.ndim != 2:
        raise SkinsegError(
            f"{path} has the shape {array.shape}, but a mask has rows and columns only."
        )
    check_size(path, (1, *plane.shape))
    return plane


def _upright(path: Path, array: np.ndarray, size: Size | None) -> np.ndarray:
    """The array as (row, column). Medical formats put x first, unless only rows first fits."""
    plane = one_plane(path, array)
    return plane if plane.shape == size != plane.T.shape else np.ascontiguousarray(plane.T)
