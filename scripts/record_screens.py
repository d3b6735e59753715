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
from qtpy.QtWidgets import QApplication, QDialog

import napari_skinseg as skinseg
from benchmarks.real_window import canvas_of
from benchmarks.simulated_user import depth_in, strokes_for
from napari_skinseg.study.sample import DEFAULT_SHAPE, sample_cases
from napari_skinseg.widgets.intake_dialog import Intake, start_intake
from napari_skinseg.widgets.window import open_window

IMAGES = Path(__file__).parents[1] / "docs" / "images"

study = skinseg.make_sample(Path(tempfile.mkdtemp()) / "sample", 14, unlabelled=4)
truths = [sample.scene.labels for sample in sample_cases(14, DEFAULT_SHAPE, 0)]
viewer, panel = open_window(study.folder)
bench, window, frames = panel.bench, panel.window(), []
window.setGeometry(0, 0, 1366, 768)
canvas = canvas_of(panel)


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
    picture = ImageGrab.grab()
    if milliseconds:
        frames.append((picture.resize((1024, 576), Image.Resampling.LANCZOS), milliseconds))
    if name:
        picture.quantize(256, dither=Image.Dither.NONE).save(IMAGES / f"{name}.png", optimize=True)


wait(6)
for toast in window.findChildren(QDialog):
    toast.close()
window.activateWindow()
bench.scene.fit_view()
wait(1)
frame(900)
for value, key in ((3, "d"), (2, "s"), (1, "g")):
    region = np.where(truths[10] == value, value, 0).astype(np.uint8)
    stroke = np.argwhere(
        (strokes_for(region, np.random.default_rng(3)) == value) & (depth_in(region > 0) > 5)
    )
    act("key", key)
    point_at(stroke[0])
    act("mousedown", 1)
    for pixel in np.linspace(stroke[0], stroke[len(stroke) // 3 if value == 2 else -1], 4)[1:]:
        point_at(pixel)
        frame(120)
    act("mouseup", 1)
    frame(700)
act("key", "k")
for value in (3, 2):
    point_at(np.argwhere(depth_in(truths[10] == value) > 12)[200])
    act("click", 1)
frame(900, "label")
for key, milliseconds in (("a", 900), ("y", 900), ("F4", 900), ("c", 0)):
    act("key", key)
    frame(milliseconds)
point_at(np.argwhere(truths[11] == 3).mean(0))
act("click", 1)
frame(1000)
for key in ("F1", "a", "y", "r"):
    act("key", key)
    frame(600)
panel.tabs.setCurrentIndex(2)
for share in (0.2, 0.5, 0.9):
    wait(
        until=lambda share=share: any(
            each.loss and each.fraction > share for each in bench.sitting.modelling.job.progress
        )
    )
    frame(500, "train")
panel.tabs.setCurrentIndex(1)
wait(
    until=lambda: (
        bench.overlays.shown
        and all(row.doubt is not None for row in bench.sitting.review.rows.values())
    )
)
wait(1)
frame(1500)
bench.overlays.choose("Lesion probability")
wait()
frame(1500, "review")

skinseg.export(study, truth := study.folder.parent / "truth")
start_intake(
    panel,
    Intake(
        study.folder.parent / "new",
        [study.folder / "cubes"],
        truth / "masks",
        table=truth / "cases.csv",
    ),
)
wait(1)
next(each for each in panel.findChildren(QDialog) if each.isVisible()).grab().save(
    str(IMAGES / "add.png")
)
pictures, lengths = zip(*frames, strict=True)
pictures[0].save(
    IMAGES / "loop.webp", save_all=True, append_images=pictures[1:], duration=lengths, quality=70
)
