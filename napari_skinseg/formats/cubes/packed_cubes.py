"""A pack's small copies of cubes, made from their digests. Their spectra are approximate."""

from pathlib import Path

import numpy as np

from napari_skinseg.errors import reading, refuse_newer
from napari_skinseg.formats.sources import (
    MAX_DECODED_BYTES,
    BlockSource,
    Unpacked,
    check_size,
    refusal,
)
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.flaws import EMPTY
from napari_skinseg.imaging.resizing import resize, resize_labels
from napari_skinseg.storage import atomically

SUFFIX = ".digest"
FORMAT = 1
_LEVELS = 4000


def write_packed_cube(path: Path, digest: Digest) -> None:
    # One step size for all components: the weak ones then hold little, and compress well.
    step = max(float(np.abs(digest.scores).max()) / 32000, digest.white / _LEVELS)
    with atomically(path) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(
            stream,
            format=FORMAT,
            scores=np.round(digest.scores / step).astype(np.int16),
            basis=digest.basis * step,
            mean=digest.mean,
            live=digest.flaws < EMPTY,
            shape=digest.shape,
            wavelengths=[] if digest.wavelengths is None else digest.wavelengths,
            scale=digest.scale,
        )


def open_packed_cube(path: Path) -> Cube:
    with reading(path), np.load(path) as stored:
        if sum(member.file_size for member in stored.zip.infolist()) > MAX_DECODED_BYTES:
            raise refusal(
                path, "too-large", "is too large to be a packed cube. Pack the study again."
            )
        refuse_newer(path, int(stored["format"]), FORMAT)
        basis = stored["basis"].astype(np.float32)
        mean = stored["mean"].astype(np.float32)
        size = tuple(stored["shape"].tolist())
        wavelengths = stored["wavelengths"]
        scale = stored["scale"].item()
    check_size(path, (len(mean), *size))

    def decode(_: int) -> np.ndarray:
        with np.load(path) as stored:
            scores = resize(stored["scores"].astype(np.float32), size)
            scores[0, ~resize_labels(stored["live"], size)] = np.nan
        return scores

    scores = Unpacked(path, decode).whole((len(basis), *size), "brc", np.dtype(np.float32))

    def fetch(window: tuple[slice, ...]) -> np.ndarray:
        bands, rows, columns = window
        block = scores.read(slice(0, len(basis)), rows, columns)
        return np.tensordot(basis.T[bands], block, 1) + mean[bands, None, None]

    source = BlockSource(fetch, (len(mean), *size), "brc", scores.release)
    return Cube(
        source, path, wavelengths if len(wavelengths) else None, stated_scale=scale, files=(path,)
    )
