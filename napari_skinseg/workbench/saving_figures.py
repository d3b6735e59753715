"""What the window shows, as a figure in a file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from napari_skinseg.formats.figures import SYNTHETIC, PictureFigure
from napari_skinseg.study.export import check_figure_name
from napari_skinseg.workbench.bench import Workbench

_MARKS_WIDTH = 760


def save_figure(bench: Workbench, save: Callable[[Path], object], path: Path) -> None:
    """Save in the background, and never over an input."""
    study = bench.session.study if bench.session else None
    inputs = bench.cube.cube.files if bench.cube else ()

    def write() -> None:
        check_figure_name(study, path, inputs)
        save(path)

    bench.tasks.enqueue("figure", write, lambda _: bench.say(f"Saved {path}.", result=path))


def shown_picture(bench: Workbench) -> PictureFigure:
    """The whole picture in the view that is on screen, with what is drawn on it."""
    display = bench.cube_display
    heat = bench.layers.get("heat")
    values = display.shown_values()
    bar = display.colour_bar
    title = display.caption
    if heat is not None and bench.mask_display.colour_bar is not None:
        values = heat.data
        bar = bench.mask_display.colour_bar
        title = f"The model's {bar.unit}"
    assert display.session is not None
    size = display.session.size
    marks, legend = bench.mask_display.whole_marks(_MARKS_WIDTH * size[1] // max(size) + 2)
    picture = PictureFigure(values, size, title, marks=marks, legend=legend)
    if bench.session is not None and (case := bench.session.case) is not None:
        picture = replace(
            picture, pixel_mm=case.pixel_mm, caption=SYNTHETIC if case.synthetic else ""
        )
    if bar is not None and values.ndim == 2:
        picture = replace(picture, colormap=bar.colormap, limits=bar.limits, unit=bar.unit)
    return picture
