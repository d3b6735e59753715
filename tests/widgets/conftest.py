import gc
import os

import pytest
from qtpy.QtWidgets import QFileDialog

from napari_skinseg.widgets import job_bar
from tests.widgets.driver import Driver

# No test reads the canvas's pixels, so Mesa's software OpenGL takes every call but fills none in.
os.environ.setdefault("LP_NO_RAST", "1")


@pytest.fixture
def driver(make_napari_viewer_proxy, qtbot, monkeypatch, tmp_path):
    """A real window with the panel. File dialogs answer from `driver.answers`.

    It asks for `tmp_path` so that the study is closed before its folder is removed.
    """
    # Loading torch ahead in two processes would double each test's time. The Train tab still does.
    monkeypatch.setattr(job_bar, "_WARM_UP_MS", 3_600_000)
    # napari collects garbage for each layer that it removes, which takes a second beside torch.
    gc.collect()
    gc.freeze()
    viewer = make_napari_viewer_proxy(show=True)
    driver = Driver(viewer, qtbot)

    def answer(*_):
        return str(driver.answers.pop(0))

    monkeypatch.setattr(QFileDialog, "getExistingDirectory", answer)
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (answer(), ""))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (answer(), ""))
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([answer()], ""))
    yield driver
    if driver.bench.session is not None:
        driver.bench.session.modelling.cancel()
    with monkeypatch.context() as patch:
        patch.setattr(gc, "collect", lambda *_: 0)  # napari's fixture collects afterwards.
        driver.bench.close_study()
