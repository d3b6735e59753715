"""Editing the mask of a large photograph in the real window, and the size of its history.

xvfb-run -s "-screen 0 1366x768x24" python -m benchmarks.editing window MEGAPIXELS
python -m benchmarks.editing history
"""

import os
import shutil
import sys
import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

import napari_skinseg as skinseg
from benchmarks.data import SCRATCH, timed
from napari_skinseg.editing import borders, commands, footprints
from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.editing.document import Document
from napari_skinseg.imaging.colour import colour_matrix, encode_srgb
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.study.sample import sample_cases


def large_study(megapixels: int) -> tuple[Any, np.ndarray]:
    """One synthetic photograph, enlarged to 4 : 3, and its labels."""
    sample = next(sample_cases(1, (300, 400, 24), seed=3))
    linear = np.tensordot(colour_matrix(sample.wavelengths, 24), sample.reflectance, 1)
    rows = round((megapixels * 0.75e6) ** 0.5)
    size = round(rows * 4 / 3), rows
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)
    os.environ["SKINSEG_HOME"] = str(SCRATCH)
    cv2.imwrite(
        str(SCRATCH / "large.jpg"), cv2.resize(cv2.merge(list(encode_srgb(linear)[::-1])), size)
    )
    skinseg.add(SCRATCH / "study", [SCRATCH / "large.jpg"], annotator="lead")
    lesion = cv2.resize((sample.scene.labels == 3) * np.uint8(255), size) > 127
    return skinseg.Study(SCRATCH / "study"), lesion + np.uint8(2)


def in_the_window(megapixels: int) -> None:
    from benchmarks.real_window import drawn, until
    from napari_skinseg.widgets.window import open_window
    from tests.widgets.mouse import dragging

    study, labels = large_study(megapixels)
    _, panel = open_window(None, welcome=True)
    bench = panel.bench

    def idle() -> bool:
        return not bench.background.is_busy() and bench.session.autosave.is_clean

    def report(
        name: str, action: Callable[[], Any], after: Callable[[], Any] = lambda: None
    ) -> None:
        """The action with the frame that it draws, any later stall, and the time to its answer."""
        rows = []
        for _ in range(7):
            began, held = time.perf_counter(), drawn(action)
            stall = until(lambda: not bench.case.state.awaiting) if bench.case.state.awaiting else 0
            answered = time.perf_counter() - began
            rows.append([held, max(stall, until(idle)), answered, time.perf_counter() - began])
            after()
            until(idle)
        held, stall, answered, saved = 1000 * np.median(rows, 0)
        print(
            f"{name}: holds the window {held:.0f} ms (worst {1000 * np.max(rows, 0)[0]:.0f}), later"
            f" stalls {stall:.0f} ms, answer on screen {answered:.0f} ms, saved {saved:.0f} ms",
            flush=True,
        )

    def drag(name: str, tool: str, path: np.ndarray) -> None:
        """The longest that any one event of the mouse takes, with its frame."""
        longest = []
        bench.tools.use(tool)
        for _ in range(7):
            events = dragging(panel, path)
            longest.append(
                [drawn(lambda events=events: next(events)) for _ in range(len(path) + 2)]
            )
            until(idle)
            bench.case.undo()
            until(idle)
        each = 1000 * np.median(longest, 0)
        print(
            f"{name}: press {each[1]:.0f} ms, move {np.median(each[2:-1]):.0f} ms,"
            f" release {each[-1]:.0f} ms",
            flush=True,
        )

    until(lambda: not bench.background.is_busy())
    bench.open_study(study)
    next(each for each in panel.children() if each.inherits("QDialog")).close()
    began = time.perf_counter()
    bench.session.work_as("lead", blind=False)
    stall = until(lambda: bench.cube.pictures)
    print(
        f"Picture after {time.perf_counter() - began:.2f} s; longest stall"
        f" {1000 * max(stall, until(idle)):.0f} ms"
    )
    print(f"An empty frame: {1000 * drawn(bench.layers.get('outlines').refresh, 7):.0f} ms")
    case, middle = bench.case, np.argwhere(labels[::8, ::8] == 3).mean(0) * 8
    radius = np.sqrt(np.count_nonzero(labels == 3) / np.pi)
    across = middle + np.linspace(-0.5, 0.5, 12)[:, None] * radius
    drag("A stroke on an empty mask", "Brush", across)
    report(
        "A click", lambda: case.apply(commands.AddClick(tuple(map(int, middle)), True)), case.undo
    )
    case.redo()
    until(idle)
    report("Accept", lambda: case.apply(commands.Accept()), case.undo)
    case.redo()
    report("Undo", case.undo, case.redo)
    drag("A stroke on a whole mask", "Brush", middle + (across - middle) * 3)
    drag("Erasing", "Erase", across)
    edge = max(
        borders.borders_of(case.state.on_screen.labels), key=lambda each: len(each.points)
    ).points
    drag("Dragging the border", "Border", np.linspace(edge[0], edge[0] - radius / 4, 8))
    piece = edge[: len(edge) // 4 : len(edge) // 80]
    bulge = 1 + 0.2 * np.sin(np.linspace(0, np.pi, len(piece)))[:, None]
    for bench.tools.cling in (False, True):
        snap_path_to_edges = ", snap_path_to_edges" * bench.tools.cling
        drag(f"A lasso's piece{snap_path_to_edges}", "Lasso", middle + (piece - middle) * bulge)
        drag(
            f"A closed lasso{snap_path_to_edges}",
            "Lasso",
            middle + (edge[:: len(edge) // 40] - middle) * 0.9,
        )
    for name, steps in (("Grow", (1, 0)), ("Shrink", (-1, 0)), ("Smooth", (0, 1))):
        report(name, lambda steps=steps: bench.adjust(*steps), bench.escape)
    bench.close_study()


def history(strokes: int = 1000) -> None:
    study, labels = large_study(24)
    document = Document(Annotation.of(labels, Origin("assistant")), study.classes)
    random, seconds = np.random.default_rng(0), []
    for number in range(1, strokes + 1):
        path = random.uniform(0, labels.shape) + random.normal(0, 60, (6, 2)).cumsum(0)
        document.apply(
            commands.Stroke(footprints.brush(labels.shape, path, 60), int(random.integers(1, 4)))
        )
        if number % 100 == 0:
            document.apply(commands.Approve())
        seconds.append(
            timed(lambda: save_annotation(study, "large", "lead", document.state.annotation))
        )
    versions = study.mask_versions("large", "lead")
    print(
        f"{strokes} strokes: {sum(each.path.stat().st_size for each in versions) / 1e6:.1f} MB in"
        f" {len(versions)} versions, {sum(each.approved for each in versions)} of them approved; a"
        f" save takes {np.median(seconds):.2f} s"
    )


if __name__ == "__main__":
    arguments = [sys.argv.pop(1) for _ in sys.argv[1:]]
    {"window": in_the_window, "history": history}[arguments[0]](*map(int, arguments[1:]))
    shutil.rmtree(SCRATCH)
