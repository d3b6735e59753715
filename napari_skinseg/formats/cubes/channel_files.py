"""nnU-Net's layout, in which a case is one file for each channel: x_0000, x_0001 and so on."""

import json
import re
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from napari_skinseg.errors import reading
from napari_skinseg.formats.cubes.band_folders import stack_bands
from napari_skinseg.formats.listing import remembered
from napari_skinseg.formats.sources import refusal
from napari_skinseg.formats.wavelengths import in_names
from napari_skinseg.imaging.cube import Cube

DESCRIPTION = "dataset.json"
COLOURS = ["red", "green", "blue"]

_CHANNEL = re.compile(r"(.+)_(\d{4})")


def holds_channels(folder: Path) -> bool:
    return folder.name in ("imagesTr", "imagesTs")


def case_and_channel(path: Path) -> tuple[str, int] | None:
    match = _CHANNEL.fullmatch(path.stem)
    return (match[1], int(match[2])) if match and holds_channels(path.parent) else None


def channels_of(first: Path) -> list[Path]:
    """The files of the case whose first channel this is. Empty for any other file."""
    found = case_and_channel(first)
    if found is None or found[1] != 0:
        return []
    files = (first.with_stem(f"{found[0]}_{channel:04d}") for channel in count())
    return list(takewhile(Path.exists, files))


@remembered
def description_in(dataset: Path) -> dict[str, Any]:
    path = dataset / DESCRIPTION
    with reading(path):
        return json.loads(path.read_bytes()) if path.is_file() else {}


def open_channels(files: list[Path]) -> Cube:
    first = files[0]
    names = list(description_in(first.parents[1]).get("channel_names", {}).values())
    if len(names) > len(files):
        raise refusal(
            first,
            "truncated",
            f"is incomplete. Channel {len(files)} is missing: copy the folder again.",
        )
    cube = stack_bands(first, files)
    if [name.lower() for name in names] in (COLOURS, ["r", "g", "b"]):
        dtype = cube.stored(slice(1), slice(1)).dtype
        full = 1 if dtype.kind == "f" else 256**dtype.itemsize - 1
        return replace(cube, gain=1 / full, stated_scale="photograph")
    return replace(cube, stored_wavelengths=in_names(first, names) if names else None)
