"""Previewing a large data set in the real window, and adding many cubes from one folder."""

import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

import napari_skinseg as skinseg
from benchmarks.data import ISIC, SCRATCH, isic_images, timed
from napari_skinseg.formats.cubes.envi import write_envi

PHOTOGRAPHS = 10_000


def many_photographs(folder: Path) -> None:
    """The ISIC training images and their masks, linked under new names, with a table."""
    originals = shutil.copytree(ISIC / "train", folder / "originals")
    stems = [image.stem for image in isic_images("train")]
    for part in ("images", "masks"):
        (folder / part).mkdir()
    for number in range(PHOTOGRAPHS):
        stem, name = stems[number % len(stems)], f"ISIC_{number:07d}"
        for pattern in ("images/{}.jpg", "masks/{}_segmentation.png"):
            os.link(originals / pattern.format(stem), folder / pattern.format(name))
    rows = (f"ISIC_{number:07d},L{number // 2},nv\n" for number in range(PHOTOGRAPHS))
    (folder / "cases.csv").write_text("image_id,lesion_id,dx\n" + "".join(rows))


def preview(folder: Path) -> None:
    from benchmarks.real_window import new_window, until
    from napari_skinseg.widgets.intake_dialog import start_intake
    from napari_skinseg.widgets.plan_table import PlanTable

    many_photographs(folder)
    viewer, panel = new_window()
    began = time.perf_counter()
    sources = {"masks": folder / "masks", "table": folder / "cases.csv"}
    start_intake(panel, folder / "study", images=[folder / "images"], **sources)
    table = panel.findChild(PlanTable)
    stall = until(lambda: table.model().rowCount() == PHOTOGRAPHS)
    print(
        f"Preview of {PHOTOGRAPHS:,} photographs, masks and rows:"
        f" {time.perf_counter() - began:.1f} s; longest stall {1000 * stall:.0f} ms"
    )
    viewer.close()


def cubes(folder: Path) -> None:
    random = np.random.default_rng(0)
    for count in (1000, 4000):
        scans = folder / str(count)
        for number in range(count):
            values = random.integers(100, 4000, (8, 24, 32), np.uint16)
            write_envi(scans / f"scan{number}.hdr", [values], {})
        alone = adding(scans, "alone")
        for number in range(count):
            Image.fromarray(np.pad(np.ones((8, 16), bool), 8)).save(scans / f"scan{number}_gt.png")
        print(f"Adding {count:,} cubes: {alone}; with their masks {adding(scans, 'masked')}")


def adding(scans: Path, name: str) -> str:
    """Processor time too, which other work on the computer does not lengthen."""
    began = time.process_time()
    seconds = timed(lambda: skinseg.add(f"{scans}-{name}", [scans]))
    return f"{seconds:.1f} s ({time.process_time() - began:.1f} s of processor time)"


if __name__ == "__main__":
    shutil.rmtree(SCRATCH, ignore_errors=True)
    for part in sys.argv[1:] or ["preview", "cubes"]:
        {"preview": preview, "cubes": cubes}[part](SCRATCH / part)
