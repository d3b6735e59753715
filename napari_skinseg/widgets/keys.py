"""Every key of the panel, and the sheet that lists them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from qtpy.QtWidgets import QGridLayout, QWidget

from napari_skinseg.editing.commands import Accept
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, SKIN
from napari_skinseg.imaging.views import VIEWS
from napari_skinseg.widgets.controls import Action, View, text
from napari_skinseg.workbench import tools
from napari_skinseg.workbench.bench import Workbench

CLASS_KEYS = {LESION: "D", SKIN: "S", BACKGROUND: "G", IGNORE: "I", 4: "8", 5: "9", 6: "0"}


@dataclass(frozen=True)
class ToolHelp:
    key: str
    use: str


TOOLS = {
    tools.CLICK: ToolHelp("C", "Click to outline the chosen class. Right-click what it is not."),
    tools.BORDER: ToolHelp("B", "Drag the outline. What is within the ring follows."),
    tools.LASSO: ToolHelp("L", "Redraw a stretch of the outline, or draw a whole one."),
    tools.BRUSH: ToolHelp("P", "Paint with the chosen class."),
    tools.ERASE: ToolHelp("E", "Rub out the lesion or the chosen added class, or a stroke."),
    tools.SPECTRUM: ToolHelp("K", "Click a pixel, or drag round a region, to plot its spectrum."),
    tools.FILL: ToolHelp("F", "Click a region to give all of it the chosen class."),
    tools.POLYGON: ToolHelp("3", "Click the corners, then double-click or press Enter."),
}

_SHEET = {
    "Y": "Approve, and go to the next unfinished case",
    "A": "Accept the dashed outline and stay",
    ",  .": "Previous case, next case",
    "Ctrl+Z": "Undo; with Shift, redo",
    "−  +  M": "Shrink, grow or smooth the outline",
    "Esc": "Drop a preview or a line being drawn",
    "D  S  G  I": "Paint lesion, skin, background or ignore",
    "8  9  0": "Choose the first, second or third added class or part",
    "[  ]": "Smaller or larger brush or reach",
    "H (hold)": "Hide everything drawn on the picture",
    "O": "Fill the classes, or outline them",
    "Space (hold)": "Drag the picture; the wheel zooms",
    "Home": "Show the whole picture",
    "F1 to F9": "True colour, one band, and the maps",
    "W  Q  N": "Correct the outline, flag the case, skip it",
    "R": "Retrain",
    "T": "Show or hide napari's layer list",
}


def bind_keys(view: View, own: Mapping[str, Action]) -> None:
    """`own` holds the keys whose actions are the panel's."""
    bench = view.bench
    repeating: dict[str, Action] = {
        "[": partial(bench.tools.resize, -1),
        "]": partial(bench.tools.resize, 1),
    }
    keys: dict[str, Action] = {
        "A": partial(accept, bench),
        "O": lambda: setattr(bench.settings, "filled", not bench.settings.filled),
        "Ctrl+Z": bench.undo,
        "Ctrl+Shift+Z": bench.redo,
        ",": lambda: bench.require_study().step(-1),
        ".": lambda: bench.require_study().step(1),
        "N": lambda: bench.require_study().skip(),
        "-": partial(bench.adjust, growth=-1),
        "+": partial(bench.adjust, growth=1),
        "=": partial(bench.adjust, growth=1),
        "M": partial(bench.adjust, smoothing=1),
        "Esc": bench.escape,
        "Return": bench.tools.close_polygon,
        "Home": bench.cube_display.fit_view,
        "?": partial(show_key_sheet, view),
    }
    keys |= {key: partial(bench.tools.choose_class, value) for value, key in CLASS_KEYS.items()}
    keys |= {each.key: partial(bench.tools.use, tool) for tool, each in TOOLS.items()}
    keys |= {
        f"F{at}": partial(bench.cube_display.set_view, name) for at, name in enumerate(VIEWS, 1)
    }
    for key, action in (keys | repeating | dict(own)).items():
        view.key(key, action, repeats=key in repeating)


def accept(bench: Workbench) -> None:
    bench.require_case().apply(Accept())


def show_key_sheet(view: View) -> None:
    sheet = QWidget()
    grid = QGridLayout(sheet)
    grid.setHorizontalSpacing(14)
    rows = [(each.key, f"{tool}: {each.use}") for tool, each in TOOLS.items()]
    for at, (key, use) in enumerate([*rows, *_SHEET.items()]):
        label = text(key, wrap=False)
        label.setStyleSheet("font-weight: bold;")
        grid.addWidget(label, at, 0)
        grid.addWidget(text(use, wrap=False), at, 1)
    view.ask("Keys", [sheet], {}, "Close")
