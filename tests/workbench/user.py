"""A user at a workbench with no window, whose clock and background work the test controls."""

from concurrent.futures import Future
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
from napari.components import ViewerModel
from napari.utils import interactions
from napari.utils._proxies import ReadOnlyWrapper

import napari_skinseg as skinseg
from napari_skinseg.editing.commands import Accept
from napari_skinseg.formats.model_cards import CARD, WEIGHTS, ModelCard
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.study import predictions, versions
from napari_skinseg.workbench.background import Background
from napari_skinseg.workbench.bench import Workbench

COLOURS = {1: (0x4C, 0x8D, 0xFF), 2: (0x2F, 0xC9, 0x8E), 3: (0xFF, 0x4F, 0x6D), 255: (0xB8,) * 3}


class HeldBackground(Background):
    """Work counts as begun at once, so that cancelling cannot stop its result from coming late."""

    def __init__(self):
        super().__init__()
        self.held = []

    def submit(self, key, work):
        future = Future()
        future.set_running_or_notify_cancel()
        self.held.append((key, work, future))
        return future

    def finish(self, at=0, error=None):
        _, work, future = self.held.pop(at)
        try:
            if error:
                raise error
            future.set_result(work())
        except Exception as problem:
            future.set_exception(problem)


class User:
    def __init__(self, study, name=None, canvas=(250, 330)):
        self.now, self.viewer, self.background = 0.0, ViewerModel(), HeldBackground()
        self.viewer.canvas.size = canvas
        self.bench = Workbench(self.viewer, self.background, lambda: self.now)
        self.messages = []
        self.bench.said.connect(lambda message: self.messages.append(message.text))
        self.bench.open_study(study)
        if name:
            self.session.work_as(name, blind=False, as_lead=True)
        self.look()

    @property
    def session(self):
        return self.bench.session

    @property
    def legend(self):
        return [words for _, words in self.bench.mask_display.legend]

    @property
    def mask(self):
        return np.array(self.viewer.layers["labels"].data)

    def settle(self):
        self.bench.poll()
        while self.background.held or self.background.is_busy():
            while self.background.held:
                self.background.finish()
            self.bench.poll()

    def look(self):
        """Wait for everything, and then for a second."""
        for _ in range(2):
            self.settle()
            self.now += 1
        self.settle()

    @contextmanager
    def refusals(self):
        try:
            yield
        except skinseg.SkinsegError as refusal:
            self.bench.complain(refusal)

    def accept(self):
        with self.refusals():
            self.bench.require_case().apply(Accept())

    def approve(self):
        with self.refusals():
            self.bench.approve_and_next()

    def mouse(self, kind, pixel, button=1):
        event = SimpleNamespace(
            type=f"mouse_{kind}",
            position=pixel,
            pos=np.multiply(pixel, self.viewer.scene.camera.zoom),
            button=button,
            modifiers=(),
            is_dragging=True,
        )
        send = getattr(interactions, f"mouse_{kind}_callbacks")
        send(self.viewer, ReadOnlyWrapper(event))

    def drag(self, *pixels, button=1):
        self.mouse("press", pixels[0], button)
        for pixel in pixels[1:]:
            self.mouse("move", pixel, button)
        self.mouse("release", pixels[-1], button)

    def paint(self, value, *pixels):
        self.bench.tools.choose_class(value)
        self.bench.tools.use("Brush")
        self.drag(*pixels)

    def click(self, pixel, inside=True):
        self.bench.tools.use("Click")
        self.drag(pixel, button=1 if inside else 2)

    def screen(self):
        """The class that each pixel is washed with, read off the drawn image near its corner."""
        layer, size = self.bench.layers.get("outlines"), self.bench.cube.size
        rows, columns = (
            np.rint((np.arange(side) + 0.34 - start) / step).astype(int)
            for side, start, step in zip(size, layer.translate, layer.scale, strict=True)
        )
        colours = layer.data[np.ix_(rows, columns)][..., :3]
        return sum(value * (colours == colour).all(-1) for value, colour in COLOURS.items())


def add_model(study, labels_by_case, classes=None, parts_by_case=None, **fields):
    """A model that is only a card, with its predictions already stored."""
    classes = classes or {1: "background", 2: "skin", 3: "lesion"}
    card = ModelCard(
        method="auto",
        options={},
        classes=classes,
        wavelengths=None,
        bands=3,
        scale="photograph",
        **fields,
    )

    def save(folder):
        (folder / CARD).write_text(card.model_dump_json())
        (folder / WEIGHTS).touch()

    versions.add_version(study, save, True)
    for case_id, labels in labels_by_case.items():
        probabilities = np.stack([labels == value for value in classes]).astype("f4")
        parts = (parts_by_case or {}).get(case_id)
        prediction = Prediction(labels.astype("u1"), probabilities, tuple(classes), parts=parts)
        predictions.store_prediction(study, card.token, study.case(case_id), prediction)
