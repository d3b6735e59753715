"""Masks saved as arrays: ENVI, MATLAB, NumPy, HDF5 and netCDF."""

import json
import re

from napari_skinseg.formats.cubes import envi
from napari_skinseg.formats.cubes.containers import variables_in
from napari_skinseg.formats.cubes.variables import Variable, is_plane
from napari_skinseg.formats.masks.naming import MASK_WORDS
from napari_skinseg.formats.masks.stored import (
    NOTES_KEY,
    MaskFile,
    Size,
    Stored,
    check_fit,
    plane_of,
)
from napari_skinseg.formats.text import words

_QUALITY_WORDS = {"valid", "validity", "invalid", "bad", "dead", "saturated", "saturation",
                  "quality", "nodata", "fov", "glare", "specular", "background"}  # fmt: skip


def read_envi(file: MaskFile, size: Size | None) -> Stored:
    header = envi.Header(envi.header_of(file.path) or file.path)
    cube = envi.open_counts(file.path, header)
    if cube.shape[0] != 1:
        raise file.refusal("not-a-mask", f"has {cube.shape[0]} bands, but a mask has one.")
    check_fit(file, cube.shape[1:], size)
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
        raise file.refusal("not-a-mask", f"holds {held}, where a mask is one. Save it by itself.")
    plane = plane_of(file, chosen[0].shape)
    check_fit(file, plane, size)
    return Stored(chosen[0].load().reshape(plane))
