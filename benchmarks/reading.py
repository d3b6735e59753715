"""A band and a spectrum of a 1920 × 1200 × 120 cube, in each layout, beside `spectral`.

python -m benchmarks.reading
"""

import itertools
import time

import spectral

import napari_skinseg as skinseg
from benchmarks.data import timed
from benchmarks.large import ORDERS, chill, full_cube
from napari_skinseg.workbench.band_cache import BandCache


def measure(interleave: str, references: str) -> dict[str, float]:
    path, turn = full_cube(interleave, references), itertools.count(3, 7)
    chill(path.parent)
    cube = skinseg.open_cube(path)
    figures = {
        "cold band": timed(lambda: cube.data[60]),
        "reading ahead": timed(BandCache(cube).warm),
    }
    figures["band"] = timed(lambda: cube.data[next(turn) % 120], 9)
    figures["spectrum"] = timed(lambda: cube.spectrum(next(turn), 900), 9)
    theirs = spectral.open_image(str(path))
    figures["spectral's band, uncalibrated"] = timed(lambda: theirs.read_band(next(turn) % 120), 9)
    return figures


if __name__ == "__main__":
    for interleave, references in itertools.product(ORDERS, ("none", "line", "frame")):
        print(
            f"{interleave}, references {references}:",
            {
                name: f"{1000 * seconds:.1f} ms"
                for name, seconds in measure(interleave, references).items()
            },
            flush=True,
        )
    absurd = full_cube().with_stem("absurd")
    absurd.with_suffix(".raw").write_bytes(b"0")
    absurd.write_text(full_cube().read_text().replace("lines = 1200", "lines = 999999999999"))
    began = time.perf_counter()
    try:
        skinseg.open_cube(absurd)
    except skinseg.SkinsegError:
        print(f"An absurd header is refused in {1000 * (time.perf_counter() - began):.1f} ms")
