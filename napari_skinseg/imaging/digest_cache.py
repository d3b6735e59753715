"""Digests on disk. The cache can be deleted, damaged or unwritable at any time."""

import contextlib
import os
from pathlib import Path

import numpy as np
import platformdirs

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest, make_digest
from napari_skinseg.imaging.resizing import resize_labels
from napari_skinseg.storage import atomically

_LAYOUT = 3
_WORTH_CACHING = 1_000_000
_USER_CACHE_BYTES = 4 << 30


def user_cache() -> Path:
    return Path(os.environ.get("SKINSEG_CACHE") or platformdirs.user_cache_path("napari-skinseg"))


def digest_of(cube: Cube, folder: Path | None = None) -> Digest:
    """The cube's digest, cached in `folder`, else in the user's own cache."""
    if not cube.key or cube.data.size < _WORTH_CACHING:
        return make_digest(cube)
    path = _path(cube, folder)
    with contextlib.suppress(SkinsegError), reading(path), np.load(path) as stored:
        return _unpack(stored, cube)
    packed = _pack(make_digest(cube))
    with contextlib.suppress(SkinsegError, OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomically(path, durable=False) as scratch, scratch.open("wb") as stream:
            np.savez(stream, allow_pickle=False, **packed)
        if folder is None:
            _trim(path.parent)
    # Unpacked, so that a result never depends on whether the cache was warm.
    return _unpack(packed, cube)


def valid_pixels(cube: Cube, cache: str | os.PathLike[str] | None = None) -> np.ndarray:
    """Find the pixels that count in training, scores, spectra and maps.

    Parameters
    ----------
    cube
        An open cube or photograph.
    cache
        A folder for the cube's digest. By default it is the user's own cache.

    Returns
    -------
    numpy.ndarray
        Boolean (row, column), False where a pixel is saturated, empty or glaring.

    Examples
    --------
    >>> values = np.full((8, 40, 40), 0.4)
    >>> values[:, :5, :5] = np.nan
    >>> int((~skinseg.valid_pixels(skinseg.Cube.from_array(values))).sum())
    25
    """
    folder = Path(cache) if cache else None
    path = _path(cube, folder)
    # The flaws alone are a small part of a cached digest.
    with contextlib.suppress(SkinsegError), reading(path), np.load(path) as stored:
        return resize_labels(stored["flaws"] == 0, cube.shape[1:])
    return digest_of(cube, folder).valid_at(cube.shape[1:])


def _path(cube: Cube, folder: Path | None) -> Path:
    return (folder or user_cache() / "digests") / f"{cube.key}.{_LAYOUT}.npz"


def _pack(digest: Digest) -> dict[str, np.ndarray]:
    reach = np.maximum(digest.scores.max((1, 2)), -digest.scores.min((1, 2)))
    unit = np.maximum(reach, 1e-20)[:, None, None] / 1000
    return {
        "scores": np.divide(digest.scores, unit, out=np.empty(digest.scores.shape, np.float16)),
        "unit": unit,
        "basis": digest.basis,
        "mean": digest.mean,
        "colour": digest.colour,
        "flaws": digest.flaws,
        "white": np.array(digest.white),
        "scale": np.array(digest.scale),
    }


def _unpack(stored: dict[str, np.ndarray], cube: Cube) -> Digest:
    return Digest(
        scores=np.multiply(stored["scores"], stored["unit"], dtype=np.float32),
        basis=stored["basis"],
        mean=stored["mean"],
        colour=stored["colour"],
        flaws=stored["flaws"],
        white=float(stored["white"]),
        shape=cube.shape[1:],
        wavelengths=cube.wavelengths,
        scale=stored["scale"].item(),
    )


def _trim(folder: Path) -> None:
    kept = 0
    for path in sorted(folder.glob("*.npz"), key=lambda path: -path.stat().st_mtime):
        kept += path.stat().st_size
        if kept > _USER_CACHE_BYTES:
            path.unlink()
