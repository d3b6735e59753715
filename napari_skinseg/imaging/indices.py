"""Maps from an expression over wavelengths, such as (R800 - R660) / (R800 + R660)."""

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.band_arithmetic import group_means
from napari_skinseg.imaging.bands import band_axis, nearest_band
from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.digest_cache import valid_pixels
from napari_skinseg.imaging.expressions import Bands, Step, evaluate, parse
from napari_skinseg.imaging.named_maps import IndexMap
from napari_skinseg.imaging.resizing import resize_labels

MAP_COLOURS = "viridis"

_FURTHEST_NM = 20
_STRIP_PIXELS = 250_000


def index_map(cube: Cube, expression: str, valid_mask: np.ndarray | None = None) -> np.ndarray:
    """Work out an expression for every pixel, from the cube's real bands.

    Parameters
    ----------
    cube
        An open cube.
    expression
        `R800` is the band nearest to 800 nm, `R540:580` the mean over that range, and `A800` is
        -log10(R800). They combine with numbers, `+ - * / ^`, brackets, and the functions log10,
        ln, exp, sqrt and abs.
    valid_mask
        The pixels to keep. By default they are the cube's `valid_pixels`.

    Returns
    -------
    numpy.ndarray
        float32 (row, column), NaN where a pixel is not valid or has no finite answer.

    Examples
    --------
    >>> cube = skinseg.open_cube("study/cubes/sample_001.hdr")
    >>> skinseg.index_map(cube, "(R800 - R660) / (R800 + R660)").shape
    (48, 64)
    """
    steps = parse(expression)
    bands = _bands_of(cube, steps)
    values = np.empty(cube.shape[1:], np.float32)
    widest = max(each.stop - each.start for each in bands.values())
    height = max(1, _STRIP_PIXELS // (cube.shape[2] * widest))
    for top in range(0, len(values), height):
        rows = slice(top, top + height)
        planes = {term: _mean(cube.read(span, rows, ALL)) for term, span in bands.items()}
        with np.errstate(all="ignore"):
            values[rows] = evaluate(steps, planes)
        values[rows][np.isinf(values[rows])] = np.nan
    valid_mask = valid_pixels(cube) if valid_mask is None else np.asarray(valid_mask, bool)
    values[~resize_labels(valid_mask, values.shape)] = np.nan
    return values


def obstacle(index: IndexMap, cube: Cube) -> str | None:
    """Why a map cannot be made of that cube, if it cannot."""
    if index.source and cube.scale == "counts":
        return "This needs reflectance: calibrate the cube first."
    try:
        _bands_of(cube, parse(index.expression))
    except SkinsegError as refusal:
        return str(refusal)
    return None


def _bands_of(cube: Cube, steps: tuple[Step, ...]) -> dict[Bands, slice]:
    if cube.scale == "photograph":
        raise SkinsegError("A photograph has only red, green and blue.")
    axis = band_axis(cube, cube.shape[0])
    spans = {}
    for term in (step for step in steps if isinstance(step, Bands)):
        for wanted in (term.first, term.last):
            band = nearest_band(axis, wanted)
            if band is None or abs(axis[band] - wanted) > _FURTHEST_NM:
                unit = "" if cube.wavelengths is None else " nm"
                raise SkinsegError(
                    f"The cube has no band near {wanted:g}{unit}. Its {len(axis)} bands run from"
                    f" {axis[0]:g} to {axis[-1]:g}{unit}."
                )
        inside = np.flatnonzero((axis >= term.first) & (axis <= term.last)).tolist()
        inside = inside or [np.abs(axis - (term.first + term.last) / 2).argmin()]
        spans[term] = slice(int(inside[0]), int(inside[-1]) + 1)
    return spans


def _mean(block: np.ndarray) -> np.ndarray:
    return group_means(block, [np.arange(len(block))])[0]
