"""One or two maps as a picture and a plot, and the pixels that are selected in them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import ImageColor

from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.formats.figures import Chart, Curve
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.spectra.curves import COLOURS, axis_label
from napari_skinseg.workbench.explored_maps import CLUSTERS, ExploredMaps

_PLOTTED_PIXELS = 6000
_LASSO_GRID = 2048


@dataclass(frozen=True, eq=False)
class ExploredView:
    """The values of one or two maps, with the least and the greatest of the first.

    `picture` takes the place of the cube's, and `chart` that of its spectra.
    """

    planes: list[np.ndarray]
    extent: tuple[float, float]
    pixels: int
    picture: np.ndarray | None
    chart: Chart | None = None

    @classmethod
    def of(cls, maps: ExploredMaps, names: list[str]) -> ExploredView:
        planes = [maps.values(name) for name in names]
        counted = np.logical_and.reduce([np.isfinite(plane) for plane in planes])
        low, high = (float(end.reduce(planes[0], None)) for end in (np.fmin, np.fmax))
        view = cls(planes, (low, high), int(np.count_nonzero(counted)), planes[0])
        if len(names) == 2:
            return replace(view, picture=None, chart=_scatter(planes, counted, names))
        if names == [CLUSTERS]:
            palette = np.array([(0, 0, 0), *map(ImageColor.getrgb, COLOURS)], np.uint8)
            return replace(view, picture=palette.take(maps.clusters[0], 0), chart=_means(maps))
        return view


@dataclass(frozen=True)
class Threshold:
    low: float
    high: float

    def holds(self, planes: list[np.ndarray]) -> np.ndarray:
        return (planes[0] >= self.low) & (planes[0] <= self.high)


@dataclass(frozen=True)
class ChosenClusters:
    numbers: frozenset[int]

    def holds(self, planes: list[np.ndarray]) -> np.ndarray:
        return np.isin(planes[0], np.array(list(self.numbers), np.float32))


@dataclass(frozen=True, eq=False)
class PlotLasso:
    """`corners` are (x, y) in the scatter plot. It takes every pixel, plotted or not."""

    corners: np.ndarray

    def holds(self, planes: list[np.ndarray]) -> np.ndarray:
        # The loop is drawn on a grid finer than the screen, whose edge stays empty.
        step = np.maximum(np.ptp(self.corners, axis=0), 1e-30) / (_LASSO_GRID - 5)
        start = self.corners.min(0) - 2 * step
        grid = np.zeros((_LASSO_GRID, _LASSO_GRID), np.uint8)
        cv2.fillPoly(grid, [np.rint((self.corners - start) / step).astype(np.int32)], 1)
        with np.errstate(over="ignore"):
            x, y = (
                np.fmin(np.fmax((plane - first) / size + 0.5, 0), _LASSO_GRID - 1).astype(np.int32)
                for plane, first, size in zip(planes, start.tolist(), step.tolist(), strict=True)
            )
        return grid.take(y * _LASSO_GRID + x).view(bool)


Selector = Threshold | ChosenClusters | PlotLasso


@dataclass(frozen=True, eq=False)
class Selection:
    footprint: Tiles
    pixels: int

    @classmethod
    def of(cls, view: ExploredView, selector: Selector) -> Selection:
        chosen = selector.holds(view.planes)
        return cls(Tiles.of(chosen.view(np.uint8)), int(np.count_nonzero(chosen)))


def with_lasso(chart: Chart, lasso: PlotLasso) -> Chart:
    x, y = np.vstack([lasso.corners, lasso.corners[:1]]).T
    return replace(chart, curves=[*chart.curves, Curve("lasso", x, y, COLOURS[0])])


def _scatter(planes: list[np.ndarray], counted: np.ndarray, names: list[str]) -> Chart:
    pixels = np.flatnonzero(counted)
    shown = np.random.default_rng(0).choice(pixels, min(len(pixels), _PLOTTED_PIXELS), False)
    x, y = (plane.ravel()[shown] for plane in planes)
    caption = f"The plot shows {len(shown):,} of {len(pixels):,} pixels."
    curves = [Curve("pixels", x, y, COLOURS[2], style="points")] if len(shown) else []
    return Chart(curves, names[0], names[1], caption)


def _means(maps: ExploredMaps) -> Chart:
    cube = maps.cube
    numbers, means = maps.clusters
    axis = band_axis(cube, cube.shape[0])
    curves = [
        Curve(f"{at} ({np.count_nonzero(numbers == at):,} pixels)", axis, mean, COLOURS[at - 1])
        for at, mean in enumerate(means, 1)
    ]
    caption = "Each line is the mean of all of a cluster's pixels, unprepared."
    return Chart(curves, axis_label(cube.wavelengths is not None), cube.scale, caption)
