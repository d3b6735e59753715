"""Plots and pictures as files for a paper: PNG, SVG or PDF, or their numbers as CSV."""

import math
import textwrap
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.tables.files import write_table
from napari_skinseg.storage import atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUFFIXES = (".png", ".svg", ".pdf", ".csv")
MOST_IN_LEGEND = 24
SYNTHETIC = "The data are synthetic."

_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # Classes and diagnoses are users' words.
    # Journals want text that stays text.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}
_DRAWING = threading.RLock()
_LINES = {"line": "-", "dashed": "--", "points": "o", "joined points": "o-"}


@dataclass(frozen=True, eq=False)
class Curve:
    """`low` and `high` bound the shading round it. NaN leaves a gap."""

    name: str
    x: np.ndarray
    y: np.ndarray
    colour: str
    low: np.ndarray | None = None
    high: np.ndarray | None = None
    style: Literal["line", "dashed", "points", "joined points"] = "line"


@dataclass(frozen=True, eq=False)
class Chart:
    """A plot, whatever draws it. `caption` says what the lines and the shading mean.

    `marked` lists the (first, last) stretches of the horizontal axis that are shaded, and `ticks`
    its only numbers, if it counts things.
    """

    curves: Sequence[Curve] = ()
    x_label: str = ""
    y_label: str = ""
    caption: str = ""
    marked: Sequence[tuple[float, float]] = ()
    ticks: Sequence[int] = ()

    def save(self, path: Path) -> None:
        if not self.curves:
            raise SkinsegError("The plot is empty, so there is nothing to save.")
        if path.suffix.lower() != ".csv":
            _save_figure(path, (6.7, 4.2), self._draw, self.caption)
            return
        titles = ["curve", self.x_label or "x", self.y_label or "y", "low", "high"]
        rows = []
        for curve in self.curves:
            ends = (np.nan * curve.y if end is None else end for end in (curve.low, curve.high))
            for numbers in np.array([curve.x, curve.y, *ends], float).T.tolist():
                if np.isfinite(numbers[1]):
                    rows.append(dict(zip(titles, [curve.name, *numbers], strict=True)))
        write_table(path, titles, rows)

    def _draw(self, axes: Axes) -> None:
        for first, last in self.marked:
            axes.axvspan(first, last, color="#f5b700", alpha=0.15, linewidth=0)
        lines = []
        for each in self.curves:
            lines += axes.plot(each.x, each.y, _LINES[each.style], color=each.colour, markersize=4)
            if each.low is not None and each.high is not None:
                axes.fill_between(each.x, each.low, each.high, color=each.colour, alpha=0.18, lw=0)
        axes.set(xlabel=_capital(self.x_label), ylabel=_capital(self.y_label))
        if self.ticks:
            axes.set_xticks(self.ticks)
        if 1 < len(lines) <= MOST_IN_LEGEND:
            _legend(axes, lines, [each.name for each in self.curves])


@dataclass(frozen=True, eq=False)
class PictureFigure:
    """A view of a case: uint8 (row, column, 3) colours, or a (row, column) map with a colour bar.

    `values` and the RGBA `marks` over it both cover `size` pixels of the cube, at any resolution.
    `legend` holds colours and their meanings, and `pixel_mm` gives it a scale bar.
    """

    values: np.ndarray
    size: tuple[int, int]
    title: str
    colormap: str = "gray"
    limits: tuple[float, float] = (0, 1)
    unit: str = ""
    marks: np.ndarray | None = None
    legend: Sequence[tuple[str, str]] = ()
    pixel_mm: float | None = None
    caption: str = ""

    def save(self, path: Path) -> None:
        if path.suffix.lower() != ".csv":
            height = np.clip(5.4 * self.size[0] / self.size[1], 2, 7) + 0.8
            _save_figure(path, (6.7, height), self._draw, self.caption)
        elif self.values.ndim == 3:
            raise SkinsegError("Only one band or a map has numbers for a CSV file. Choose PNG.")
        else:
            with atomically(path) as scratch:
                np.savetxt(scratch, self.values, "%.6g", ",")

    def _draw(self, axes: Axes) -> None:
        from matplotlib.lines import Line2D
        from matplotlib.patheffects import withStroke
        from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

        place: dict[str, Any] = {"extent": (0, self.size[1], self.size[0], 0)}
        if self.values.ndim == 3:
            axes.imshow(self.values, **place)
        else:
            low, high = self.limits
            shown = axes.imshow(self.values, self.colormap, vmin=low, vmax=high, **place)
            bar = axes.inset_axes((1.02, 0, 0.035, 1))
            axes.figure.colorbar(shown, bar, label=textwrap.fill(self.unit, 50))
        if self.marks is not None:
            axes.imshow(self.marks, **place)
        axes.set(title=self.title, xticks=[], yticks=[])
        axes.spines[:].set_visible(True)
        if self.pixel_mm:
            length = round_length(self.size[1] * self.pixel_mm / 4)
            scale_bar = AnchoredSizeBar(
                axes.transData,
                length / self.pixel_mm,
                f"{length:g} mm",
                "lower left",
                pad=0.4,
                borderpad=0.5,
                size_vertical=self.size[0] / 150,
            )
            axes.add_artist(scale_bar)
        if self.legend:
            edge = [withStroke(linewidth=3, foreground="black")]  # As in the picture.
            lines = [Line2D([], [], color=colour, path_effects=edge) for colour, _ in self.legend]
            _legend(axes, lines, [words for _, words in self.legend])


def round_length(most: float) -> float:
    """For a scale bar: the longest of 1, 2 and 5 times a power of ten that is within `most`."""
    power = 10.0 ** math.floor(math.log10(most))
    return max(step * power for step in (1, 2, 5) if step * power <= most * 1.00001)


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise SkinsegError(f"{path} cannot be written. End its name in {', '.join(SUFFIXES)}.")


@contextmanager
def paper_style() -> Iterator[None]:
    """Our style in place of the user's own, for drawing and rendering. Matplotlib has one style
    for all threads, so they take turns."""
    from matplotlib import style  # Slow to import, and the window seldom needs it.

    with _DRAWING, style.context(_STYLE, after_reset=True):
        yield


def _save_figure(
    path: Path, inches: tuple[float, float], draw: Callable[[Axes], None], caption: str
) -> None:
    from matplotlib.figure import Figure

    check_suffix(path)
    with paper_style():
        figure = Figure(inches, layout="constrained")
        draw(figure.subplots())
        if caption:
            figure.supxlabel(textwrap.fill(caption, 125), x=0.01, ha="left", size=7, color="#444")
        with atomically(path) as scratch:
            figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=300, bbox_inches="tight")


def _legend(axes: Axes, lines: Sequence[Any], names: Sequence[str]) -> None:
    across = max(1, min(4, 90 // (8 + max(map(len, names)))))
    axes.figure.legend(lines, names, loc="outside upper center", ncols=across)


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]
