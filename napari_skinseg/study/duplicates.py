"""Photographs that are resized or recompressed copies of each other."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from PIL import Image
from scipy.fft import dctn

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.pictures import full_picture
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study

# Lesions look so alike that the usual 64 bits confuse them. Of 256, copies of the ISIC images
# differ from their originals in at most 24, and two different images in at least 28.
_SIDE = 16
_MOST_DIFFERENT = 24
_ROWS_AT_ONCE = 1000


def picture_hash(cube: Cube) -> str:
    """The perceptual hash: which of the lowest spatial frequencies lie above their median."""
    grey = Image.fromarray(full_picture(cube)).convert("L")
    small = grey.resize((4 * _SIDE, 4 * _SIDE), Image.Resampling.LANCZOS)
    lowest = dctn(np.asarray(small, float))[:_SIDE, :_SIDE]
    return np.packbits(lowest > np.median(lowest)).tobytes().hex()


def link_copies(study: Study, on_progress: ProgressCallback) -> None:
    """Record which photographs are copies of which, before patients are split."""
    hashes = {case.id: case.recording.picture_hash for case in study.known_cases}
    new = [
        case
        for case in study.known_cases
        if case.recording.scale == "photograph" and not hashes[case.id]
    ]
    if not new:
        return
    for case in counting(new, "Looking for copies", on_progress):
        with suppress(SkinsegError):
            hashes[case.id] = picture_hash(open_case(study, case))
    known = {case_id: each for case_id, each in hashes.items() if each}
    if not any(case.id in known for case in new):
        return
    ids = list(known)
    resembles: dict[str, set[str]] = {case_id: set() for case_id in ids}
    for later, earlier in _alike(list(known.values())):
        resembles[ids[later]].add(known[ids[earlier]])
    with study.editing() as manifest:
        changes = {}
        for case in map(study.case, ids):
            found = {"picture_hash": known[case.id], "resembles": sorted(resembles[case.id])}
            changes[case.id] = {"recording": case.recording.model_copy(update=found)}
        manifest.update_cases(changes)


def _alike(hashes: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The pairs of positions whose hashes are close."""
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("".join(hashes)), np.uint8))
    signs = 2 * bits.reshape(len(hashes), -1).astype(np.float32) - 1
    for top in range(0, len(signs), _ROWS_AT_ONCE):
        agreement = signs[top : top + _ROWS_AT_ONCE] @ signs[: top + _ROWS_AT_ONCE].T
        for row, column in np.argwhere(agreement >= _SIDE**2 - 2 * _MOST_DIFFERENT).tolist():
            if column < top + row:
                yield top + row, column
