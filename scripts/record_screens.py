"""Record the manual's screenshots and the README's animation from the real window.

    xvfb-run -s "-screen 0 1366x768x24" .venv/bin/python -m scripts.record_screens

It needs xdotool, and takes about two minutes, as it really trains.
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageGrab
from qtpy.QtCore import QPoint
from qtpy.QtWidgets import QApplication, QDialog, QPushButton

import napari_skinseg as skinseg
from napari_skinseg.editing.borders import borders_of
from napari_skinseg.study.sample import DEFAULT_SHAPE, sample_cases
from napari_skinseg.widgets.canvas import canvas_of
from napari_skinseg.widgets.intake_dialog import start_intake
from napari_skinseg.widgets.window import open_window
from napari_skinseg.workbench.explored_views import PlotLasso
from tests.simulated_user import depth_in

IMAGES = Path(__file__).parents[1] / "docs" / "images"
LABEL, CASES, REVIEW, TRAIN, BANDS = range(5)

study = skinseg.make_sample(Path(tempfile.mkdtemp()) / "sample", 19, unlabelled=9)
truths = [sample.scene.labels for sample in sample_cases(19, DEFAULT_SHAPE, 0)]
viewer, panel = open_window(study.folder)
bench, window, frames = panel.bench, panel.window(), []
canvas = canvas_of(window)


def wait(seconds: float = 0.2, until: Callable[[], object] = lambda: True) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end or bench.background.is_busy() or not until():
        QApplication.processEvents()
        time.sleep(0.02)


def act(*command: object) -> None:
    subprocess.run(["xdotool", *map(str, command)], check=True)
    wait()


def point_at(pixel: np.ndarray) -> None:
    camera = viewer.scene.camera
    down, right = (np.array(pixel) - camera.center[-2:]) * camera.zoom
    place = canvas.mapToGlobal(canvas.rect().center() + QPoint(int(right), int(down)))
    act("mousemove", place.x(), place.y())


def frame(milliseconds: int, name: str = "") -> None:
    wait()
    picture = ImageGrab.grab()
    if milliseconds:
        frames.append((picture.resize((1024, 576), Image.Resampling.LANCZOS), milliseconds))
    if name:
        picture.quantize(256, dither=Image.Dither.NONE).save(IMAGES / f"{name}.png", optimize=True)


def drag(*pixels: np.ndarray) -> None:
    point_at(pixels[0])
    frame(400)
    act("mousedown", 1)
    for pixel in pixels[1:]:
        point_at(pixel)
        frame(120)
    act("mouseup", 1)
    frame(700)


wait(3)
bench.session.work_as(study.annotator_name(study.manifest.lead_annotator), blind=False)
for dialog in window.findChildren(QDialog):
    dialog.close()
window.activateWindow()
wait(1)
frame(1200)
act("key", "k")
for value in (3, 2):
    point_at(np.argwhere(depth_in(truths[10] == value) > 12)[200])
    act("click", 1)
act("key", "c")
frame(1200, "label")
for key in ("y", "F4"):
    act("key", key)
    wait(0.6)  # Y approves only what has been on screen for a moment.
    frame(900)
point_at(np.argwhere(truths[11] == 3).mean(0))
act("click", 1)
frame(1000)
act("key", "b")
border = borders_of(bench.case.state.on_screen.labels)[0].points
drag(*np.linspace(border[0], border[0] + (border[0] - border.mean(0)) / 3, 5))
for key in ("ctrl+z", "F1", "y", "r"):
    act("key", key)
    wait(0.6)  # Y approves only what has been on screen for a moment.
    frame(600)
panel.tabs.setCurrentIndex(TRAIN)
modelling = bench.session.modelling
for share in (0.2, 0.5, 0.9):
    wait(
        until=lambda share=share: any(
            each.loss and each.fraction > share for each in modelling.job.progress
        )
    )
    frame(500)
wait(1, until=lambda: modelling.current)
frame(1000, "train")
panel.tabs.setCurrentIndex(REVIEW)
wait(until=lambda: all(row.doubt is not None for row in bench.session.cases.rows.values()))
bench.session.review_doubtful()
wait(1)
frame(1200)
act("key", "n")
wait(2)
frame(2000, "review")

bench.session.open_case("sample_002")
panel.tabs.setCurrentIndex(BANDS)
panel.bands_tab.findChild(QPushButton, "Explore").click()
bench.explorer.ask(name="Melanin index", against="Erythema index")
wait(1)
lesion = np.column_stack([plane[truths[1] == 3] for plane in bench.explorer.view.planes])
low, high = np.nanpercentile(lesion, [3, 97], axis=0)
turn = np.linspace(0, 2 * np.pi, 24)
circle = np.column_stack([np.cos(turn), np.sin(turn)])
bench.explorer.select(PlotLasso((low + high) / 2 + 0.7 * (high - low) * circle))
wait(1)
frame(0, "explore")

skinseg.export(study, truth := study.folder.parent / "truth")
masks, table = truth / "masks", truth / "cases.csv"
start_intake(panel, truth.parent / "new", images=[study.folder / "cubes"], masks=masks, table=table)
wait(2)
dialog = next(each for each in panel.findChildren(QDialog) if each.isVisible())
dialog.grab().save(str(IMAGES / "add.png"))
pictures, lengths = zip(*frames, strict=True)
pictures[0].save(
    IMAGES / "loop.webp", save_all=True, append_images=pictures[1:], duration=lengths, quality=70
)
viewer.close()
