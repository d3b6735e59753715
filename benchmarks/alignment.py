"""How well and how quickly bands are registered, on real lesions that are lifted to cubes.

python -m benchmarks.alignment [--validation] [--full-size]
"""

import sys

import numpy as np
from scipy import ndimage

import napari_skinseg as skinseg
from benchmarks.data import timed
from benchmarks.lifting import WAVELENGTHS, lifted
from benchmarks.real_skin import photographs
from napari_skinseg.imaging.alignment import band_shifts, drift

_MARGIN = 20
_CASES = 8


def movement(bands: int, random: np.random.Generator) -> np.ndarray:
    """(band, 2): a drift with a tremor and one jerk, of up to 15 px."""
    path = np.cumsum(random.normal(random.normal(0, 0.2, 2), 0.15, (bands, 2)), 0)
    path[random.integers(bands) :] += random.normal(0, 3, 2)
    return path * 15 / np.linalg.norm(path, axis=1).max()


def errors(picture: np.ndarray, seed: int) -> tuple[float, ...]:
    """The worst band's error in pixels, if the patient moved and if not, and each one's `drift`."""
    random = np.random.default_rng(seed)
    cube = lifted(picture, seed)
    moves = movement(len(WAVELENGTHS), random)
    values = np.array(
        [ndimage.shift(band, move) for band, move in zip(cube.read(), moves, strict=True)]
    )
    moved = skinseg.Cube.from_array(values[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN], WAVELENGTHS)
    wrong = band_shifts(moved) - moves
    worst = np.linalg.norm(wrong - np.median(wrong, 0), axis=1).max()
    return worst, np.abs(band_shifts(cube)).max(), drift(moved), drift(cube)


def main() -> None:
    part = "validation" if "--validation" in sys.argv else "test"
    for source in ("pad-ufes", "isic-2017", "foot-ulcers"):
        cases = photographs(f"{source}/{part}")[:_CASES]
        found = np.transpose([errors(case.picture(), at) for at, case in enumerate(cases)])
        for title, values in zip(("moved", "still", "drift", "still drift"), found, strict=True):
            print(source, title, values.round(2), flush=True)
    if "--full-size" in sys.argv:
        from benchmarks.large import full_cube

        cube = skinseg.open_cube(full_cube())
        print(f"A full-size cube takes {timed(lambda: skinseg.align_bands(cube), 3):.1f} s")


if __name__ == "__main__":
    main()
