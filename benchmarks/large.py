"""Full-size files for the speed benchmarks, made once, and a gauge of private memory."""

import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from benchmarks.data import FULL_SIZE, WORK
from napari_skinseg.study.sample import SampleCase, sample_cases

ORDERS = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}


@cache
def full_sample() -> SampleCase:
    return next(sample_cases(1, FULL_SIZE, seed=21))


def write(path: Path, cube: np.ndarray, interleave: str, extra: str = "") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.ascontiguousarray(cube.transpose(ORDERS[interleave])).tofile(path.with_suffix(".raw"))
    wavelengths = ", ".join(map(str, np.linspace(450, 850, len(cube)).round(2)))
    path.write_text(
        f"ENVI\nsamples = {cube.shape[2]}\nlines = {cube.shape[1]}\nbands = {len(cube)}\nheader"
        " offset = 0\nbyte order = 0\ndata type ="
        f" {4 if cube.dtype.kind == 'f' else 12}\ninterleave = {interleave}\nwavelength ="
        f" {{{wavelengths}}}\n{extra}"
    )


def full_cube(interleave: str = "bsq", references: str = "none") -> Path:
    """Float32 reflectance, or 16-bit counts with "line" or "frame" references."""
    path = WORK / "large" / f"{interleave}-{references}" / "scan.hdr"
    if not path.exists():
        reflectance = full_sample().reflectance
        np.save(WORK / "large-truth.npy", full_sample().scene.labels)
        if references == "none":
            write(path, reflectance, interleave)
        else:
            shape = reflectance.shape if references == "frame" else (FULL_SIZE[2], 8, FULL_SIZE[1])
            for name, level in (("white", 3300), ("dark", 100)):
                write(path.with_stem(name), np.full(shape, level, np.uint16), interleave)
            write(path, (reflectance * 3200 + 100).astype(np.uint16), interleave)
    return path


def forget_digests() -> None:
    shutil.rmtree(Path(os.environ["SKINSEG_CACHE"]), ignore_errors=True)


def chill(folder: Path) -> None:
    """Drop a folder's files from Linux's page cache."""
    for file in folder.glob("*.raw"):
        with file.open("rb") as stream:
            os.fdatasync(stream.fileno())
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def private_megabytes() -> float:
    """Of this process and its children, without mapped files."""
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - memory.shared
    return total / 1e6


@contextmanager
def peak_memory(every: float = 0.02) -> Iterator[list[float]]:
    """Yields a list whose one item is the highest `private_megabytes` so far."""
    peak, done = [private_megabytes()], threading.Event()

    def watch() -> None:
        while not done.is_set():
            peak[0] = max(peak[0], private_megabytes())
            time.sleep(every)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()
