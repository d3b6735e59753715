"""Each feature through the panel's own menus and dialogs, on a small study and a large one.

xvfb-run -s "-screen 0 1366x768x24" python -m benchmarks.panel
"""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from qtpy.QtWidgets import QAction, QComboBox, QDialog, QFileDialog, QPushButton, QWidget

import napari_skinseg as skinseg
from benchmarks.data import FULL_SIZE, SCRATCH, synthetic_study, timed
from benchmarks.large import forget_digests
from benchmarks.real_window import new_window, until
from napari_skinseg.workbench.messages import Message


class User:
    """Names what to press, and answers every file dialog with `answer`."""

    def __init__(self) -> None:
        self.viewer, self.panel = new_window()
        self.bench, self.answer = self.panel.bench, Path()
        self.bench.said.connect(_fail_on_problem)
        patch.object(QFileDialog, "getExistingDirectory", lambda *_: str(self.answer)).start()
        patch.object(QFileDialog, "getSaveFileName", lambda *_: (str(self.answer), "")).start()

    def do(self, *steps: str | Path | dict[str, object]) -> float:
        """Press titles, take paths as answers and fill in forms. Returns the longest stall."""
        stalls = []
        for step in steps:
            if isinstance(step, Path):
                self.answer = step
            elif isinstance(step, dict):
                for name, value in step.items():
                    field = self._front().findChild(QWidget, name)
                    (field.setChecked if isinstance(value, bool) else field.setValue)(value)
            else:
                stalls += [timed(self._control(step)), until(self._is_idle)]
        return max(stalls)

    def _front(self) -> QWidget:
        dialogs = [each for each in self.panel.findChildren(QDialog) if each.isVisible()]
        return dialogs[-1] if dialogs else self.panel

    def _control(self, title: str) -> Callable[[], None]:
        entries = {each.text(): each for each in self.panel.findChildren(QAction)}
        return (
            entries[title].trigger
            if title in entries
            else self._front().findChild(QPushButton, title).click
        )

    def _is_idle(self) -> bool:
        modelling = self.bench.session and self.bench.session.modelling
        training = modelling and (
            modelling.is_busy or (modelling.current and not self.bench.case.comparisons.prediction)
        )
        return not training and not self.bench.background.is_busy()


def _fail_on_problem(message: Message) -> None:
    """An exception would only be shown by Qt, and the wait would go on."""
    if message.is_problem:
        print(message.text, flush=True)
        os._exit(1)


def each_feature(user: User, title: str, source: skinseg.Study) -> None:
    out, cubes = SCRATCH / title, source.folder / "cubes"
    skinseg.export(source, out / "truth")
    forget_digests()
    user.do(out / "study", "New study…")
    user.panel.findChild(QComboBox, "name").setCurrentText("lead")
    user.do("Start")
    features = {
        "add": [cubes, "Add a folder…", out / "truth" / "masks", "Masks…", "Add"],
        "train, 10 steps, to an overlay": [{"steps": 10}, "Retrain"],
        "measure": ["Measure…"],
        "export": ["Export…", out / "export", "Choose a folder…"],
        "evaluate, 2 folds of 2 steps": [
            "Cross-validate…",
            {"folds": 2, "steps": 2, "rgb": False},
            "Start",
        ],
        "report": ["Report…", out / "report", "Choose a folder…"],
        "tune, 2 trials of 2 steps": ["Tune…", {"trials": 2, "steps": 2}, "Start"],
        "pack": ["Pack…", out / "pack", "Choose a folder…"],
        "merge": [out / "pack", "Merge a pack…"],
        "relink": [cubes, "Relink moved cubes…"],
    }
    for name, steps in features.items():
        began = time.perf_counter()
        stall = user.do(*steps)
        print(
            f"{title}, {name}: {time.perf_counter() - began:.2f} s, longest stall"
            f" {1000 * stall:.0f} ms",
            flush=True,
        )
        for dialog in user.panel.findChildren(QDialog):
            dialog.close()
    user.bench.close_study()


if __name__ == "__main__":
    shutil.rmtree(SCRATCH, ignore_errors=True)
    user = User()
    each_feature(user, "small", synthetic_study(6, 0, (96, 128, 24)))
    each_feature(user, "large", synthetic_study(6, 41, FULL_SIZE))
    shutil.rmtree(SCRATCH)
