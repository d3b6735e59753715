"""TIVITA's SpecCube files."""

from pathlib import Path

import numpy as np

from napari_skinseg.formats.sources import RawFile, refusal
from napari_skinseg.imaging.cube import Cube

_WAVELENGTHS = np.arange(500.0, 1000, 5)


def is_tivita(path: Path) -> bool:
    """Whether the name says so, or the size that the file starts with accounts for its length."""
    if path.suffix.lower() != ".dat":
        return False
    size = np.fromfile(path, ">i4", 3).astype(float)
    return "speccube" in path.name.lower() or 12 + 4 * size.prod() == path.stat().st_size


def open_tivita(path: Path) -> Cube:
    shape = tuple(np.fromfile(path, ">i4", 3).tolist())
    if len(shape) < 3:
        raise refusal(path, "truncated", "is truncated: it has no size. Copy it again.")
    source = RawFile(path, 12, np.dtype(">f4"), shape).source("crb", bottom_up=True)
    return Cube(source, path, _WAVELENGTHS if shape[2] == 100 else None, files=(path,))
