"""Hashes by which a study recognises a cube, whatever its file's name or layout.

Studies and models store them, so the same cube must always give the same hashes.
"""

import hashlib
import zlib

import numpy as np

from napari_skinseg.imaging.cube import ALL, Cube


def fingerprint_of(cube: Cube) -> str:
    """A quick hash of the cube's shape and a sample of its stored values."""
    digest = hashlib.sha256(str(cube.shape).encode())
    for row in cube.sampled_rows():
        digest.update(np.ascontiguousarray(cube.stored(ALL, row), np.float32).data)
    return digest.hexdigest()[:32]


def checksum_of(cube: Cube) -> str:
    """A checksum of every stored value. It reads the whole cube."""
    total = 0
    for strip in cube.strips():
        by_row = cube.stored(ALL, strip).transpose(1, 0, 2)
        total = zlib.crc32(np.ascontiguousarray(by_row, np.float32).data, total)
    return f"{total:08x}"


def header_hash_of(cube: Cube) -> str:
    """A hash of what turns stored values into spectra: scaling, wavelengths and no-data value."""
    gains = cube.per_band(cube.gain).ravel()
    offsets = cube.per_band(cube.offset).ravel()
    wavelengths = np.array([] if cube.wavelengths is None else cube.wavelengths, np.float32)
    numbers = np.concatenate([gains, offsets, wavelengths.round(2)])
    return hashlib.sha256(numbers.tobytes() + repr(cube.no_data).encode()).hexdigest()[:16]
