"""Labelling the open case: its mask, the live proposal, and what turns one into the other."""

from collections.abc import Callable
from functools import partial

import numpy as np
from napari.layers import Labels
from psygnal import Signal

from napari_skinseg.assist import finishing
from napari_skinseg.assist.assistant import Assistant
from napari_skinseg.errors import IncompleteMaskError, NotReadyError, SkinsegError
from napari_skinseg.imaging.classes import LESION, NAMES, SKIN, class_colour
from napari_skinseg.study.annotations import Annotation
from napari_skinseg.workbench.background import Background
from napari_skinseg.workbench.layers import Layers, class_colours
from napari_skinseg.workbench.mask_editor import MaskEditor
from napari_skinseg.workbench.mask_layer import MaskLayer
from napari_skinseg.workbench.offers import Offer, show_offer
from napari_skinseg.workbench.scene import Scene

FINISHES = ("Snap border", "Fill holes", "Drop specks", "Rest is skin")


class Labelling:
    """`edited` carries each new annotation, to be saved. `changed` is for views."""

    edited = Signal(object)
    changed = Signal()

    def __init__(self, scene: Scene, layers: Layers, background: Background) -> None:
        self._scene, self._layers, self._background = scene, layers, background
        self._mask = MaskLayer(layers, self.undo, self.redo)
        self.assistant: Assistant | None = None
        self.proposal: Offer | None = None
        self.prediction: Offer | None = None
        self.clicks: list[tuple[tuple[int, int], bool]] = []
        self.classes, self.annotator = dict(NAMES), ""
        self.live, self.filled, self.from_prediction = True, False, True
        self._wanted = False
        self._waiting: list[Callable[[], object]] = []
        scene.digested.connect(self._prepare)

    @property
    def editor(self) -> MaskEditor | None:
        return self._mask.editor

    @property
    def offer(self) -> Offer | None:
        return self.proposal or self.prediction

    def open(self, annotation: Annotation, classes: dict[int, str], annotator: str) -> None:
        self.close(keep_layer=True)
        self.classes, self.annotator = classes, annotator
        self._mask.show(MaskEditor(annotation, self._take_edit), classes)
        self._wanted = not annotation.labels.all()
        self._prepare()
        self.changed.emit()

    def close(self, keep_layer: bool = False) -> None:
        self._mask.close()
        self._background.drop("assistant", "proposal")
        self.assistant = self.proposal = self.prediction = None
        self.clicks, self._waiting = [], []
        self._layers.blank("proposal", "marks", "earlier")
        if not keep_layer:
            self._layers.remove("mask")
            self.changed.emit()

    def mask_layer(self) -> Labels:
        """Brought back if the user deleted it."""
        editor = self._editing()
        return self._layers.get("mask") or self._mask.show(editor, self.classes)

    def absorb(self, finished: bool = True) -> None:
        self._mask.absorb(finished)

    def undo(self) -> None:
        """A click that is still waiting to be accepted goes first."""
        if self.clicks:
            self.clicks.pop()
            self._show_clicks()
        elif self.editor is not None:
            self._change(self.editor.undo)

    def redo(self) -> None:
        if self.editor is not None:
            self._change(self.editor.redo)

    def click(self, pixel: tuple[int, int], inside: bool) -> None:
        self._editing()
        self.clicks = [*(click for click in self.clicks if click[0] != pixel), (pixel, inside)]
        self._show_clicks()

    def accept(self) -> None:
        """A proposal that is still on its way is waited for, so that a stale one is never taken."""
        self._editing()
        self.when_settled(self._accept)

    def when_settled(self, step: Callable[[], object]) -> None:
        """Do `step` once the proposal has caught up with the marks, unless the case closes
        first."""
        self._waiting.append(step)
        self._run_waiting()

    def _run_waiting(self) -> None:
        unprepared = self.assistant is None and self._wanted and self._has_marks()
        while self._waiting and not (unprepared or self._background.is_busy("proposal")):
            self._waiting.pop(0)()

    def _accept(self) -> None:
        editor = self._editing()
        if (offer := self.offer) is None:
            raise SkinsegError(
                "There is nothing to accept yet. Paint strokes, click in the lesion, or train a"
                " model."
            )
        if editor.annotation.painted.all():
            raise SkinsegError(
                "Every pixel was painted, and accepting never replaces those. Erase some first."
            )
        self.clicks = []
        self._change(partial(editor.accept, offer.labels, offer.source))
        self._settle()

    def finish(self, name: str) -> None:
        """On the proposal if there is one, else on the mask."""
        editor, offer = self._editing(), self.proposal
        self.absorb()
        before = editor.annotation
        if name == "Rest is skin":
            self._change(partial(editor.accept, finishing.fill_rest(before.labels), "fill"))
            self._settle()
            return
        if self.assistant is None:
            raise NotReadyError
        offer = offer or (None if (before.labels == LESION).any() else self.prediction)
        snap = partial(finishing.snap_border, features=self.assistant.features)
        work = {"Fill holes": finishing.fill_holes, "Drop specks": finishing.drop_specks}.get(
            name, snap
        )

        def take(labels: np.ndarray) -> None:
            if offer is not None:
                self._take_proposal(
                    Offer(np.where(before.painted, before.labels, labels), offer.source)
                )
            elif editor.annotation is before:
                self._change(partial(editor.rework, labels))
                self._settle()

        self._background.run("proposal", partial(work, (offer or before).labels), take)

    def approve(self) -> None:
        editor = self._editing()
        self.absorb()
        if not editor.annotation.labels.all():
            raise IncompleteMaskError(
                "Some pixels are still unlabelled, so the mask cannot be approved yet."
            )
        editor.approve()
        self._settle()

    def preview(self, earlier: Annotation | None) -> None:
        """Show an earlier version in the mask's place, or with None go back."""
        self._layers.show("mask", earlier is None)
        if earlier is None:
            self._layers.remove("earlier")
        else:
            self._layers.labels(
                "earlier",
                f"version {earlier.version}",
                earlier.labels,
                class_colours(self.classes),
                opacity=0.4,
            )

    def restore(self, earlier: Annotation) -> None:
        self._change(partial(self._editing().restore, earlier))

    def set_prediction(self, prediction: Offer | None) -> None:
        self.prediction = prediction
        self.propose()
        self.changed.emit()

    def configure(self, **switches: bool) -> None:
        """Set `live`, `filled` or `from_prediction`."""
        for name, value in switches.items():
            setattr(self, name, value)
        self._take_proposal(self.proposal)
        self.propose()

    def set_classes(self, classes: dict[int, str]) -> None:
        self.classes = classes
        if self.editor is not None:
            self._mask.show(self.editor, classes)

    def propose(self) -> None:
        if self.editor is None or self.assistant is None or not self._wanted:
            return
        annotation = self.editor.annotation
        if not self._has_marks():
            self._background.drop("proposal")
            self._take_proposal(None)
            return
        start = self.prediction if self.from_prediction else None
        if annotation.labels.all():
            start = Offer(annotation.labels, f"proposal for {self.annotator}")
        self._background.run(
            "proposal",
            partial(self._proposed, self.assistant, annotation, list(self.clicks), start),
            self._take_proposal,
        )

    def _proposed(
        self,
        assistant: Assistant,
        annotation: Annotation,
        clicks: list[tuple[tuple[int, int], bool]],
        start: Offer | None,
    ) -> Offer | None:
        inside, outside = (
            [pixel for pixel, side in clicks if side == wanted] for wanted in (True, False)
        )
        labels = assistant.propose(
            annotation.labels * annotation.painted, inside, outside, start.labels if start else None
        )
        source = start.source if start else f"proposal for {self.annotator}"
        return None if np.array_equal(labels, annotation.labels) else Offer(labels, source)

    def _has_marks(self) -> bool:
        if self.editor is None or self.editor.annotation.painted.all():
            return False
        return bool(self.clicks or (self.live and self.editor.annotation.painted.any()))

    def _take_proposal(self, proposal: Offer | None) -> None:
        self.proposal = proposal
        if proposal is None:
            self._layers.blank("proposal")
        else:
            show_offer(
                self._layers, "proposal", "proposal", proposal.labels, self.classes, self.filled
            )
        if self._waiting:
            self._background.post(self._run_waiting)
        self.changed.emit()

    def _settle(self) -> None:
        """Nothing more is proposed until the next stroke or click."""
        self._wanted, self.clicks = False, []
        self._layers.blank("marks")
        self._background.drop("proposal")
        self._take_proposal(None)

    def _prepare(self) -> None:
        if self.editor is not None and self._scene.digest is not None and self.assistant is None:
            self._background.run(
                "assistant", partial(Assistant, self._scene.digest), self._take_assistant
            )

    def _take_assistant(self, assistant: Assistant) -> None:
        self.assistant = assistant
        self.propose()

    def _take_edit(self, annotation: Annotation) -> None:
        self._wanted = True
        self.edited.emit(annotation)
        self.propose()
        self.changed.emit()

    def _change(self, edit: Callable[[], None]) -> None:
        self.absorb()
        edit()
        self.mask_layer().refresh()

    def _editing(self) -> MaskEditor:
        if self.editor is None:
            raise SkinsegError(
                "Labelling needs a study, so that every stroke is saved. Start or open one first."
            )
        return self.editor

    def _show_clicks(self) -> None:
        colours = [class_colour(LESION if inside else SKIN) for _, inside in self.clicks]
        self._layers.points("marks", [pixel for pixel, _ in self.clicks], colours, "diamond")
        self._wanted = True
        self.propose()
