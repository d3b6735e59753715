"""Which few bands would be enough, and which the model uses."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QRadioButton

from napari_skinseg.errors import SkinsegError
from napari_skinseg.jobs.files import Job
from napari_skinseg.study.choices import BandChoice
from napari_skinseg.training.specs import TrainingSpec
from napari_skinseg.widgets.controls import View, column
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.widgets.operation_dialog import ask_for
from napari_skinseg.workbench import requests
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.camera_plots import BY_JOB

_JOBS = {
    "bands": (
        "Which few bands would do?",
        "Choose bands…",
        "Find the few wavelengths that best tell lesion from skin",
    ),
    "curve": (
        "How many bands are enough?",
        "Dice against bands…",
        "Cross-validate each number of bands, beside RGB and all bands",
    ),
    "reliance": (
        "Which bands does the model rely on?",
        "What the model uses…",
        "See how far the model's Dice falls without each range of wavelengths",
    ),
}


class CameraPage(View):
    """Choosing a question plots its last answer, and shows the button that works it out."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._kind = "bands"
        self.questions: dict[str, QRadioButton] = {}
        self._starters = {}
        for kind, (question, title, tip) in _JOBS.items():
            self.questions[kind] = QRadioButton(question, toolTip=tip)
            self.questions[kind].setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self.questions[kind].clicked.connect(self.guarded(partial(self.show_result, kind)))
            self._starters[kind] = self.button(title, tip, partial(ask_for, self, kind))
        self.words = FittedText(8)
        self.train = self.button(
            "Train on the chosen bands", "From now on, models see no other band", self._train
        )
        parts = *self.questions.values(), *self._starters.values(), self.words, self.train
        column(self, *parts).addStretch()
        self.follow(self._show, bench.study_plots.changed, bench.study_changed)
        self.follow(self._take_job, bench.job_finished)
        self._show()

    def show_result(self, kind: str | None = None) -> None:
        self._kind = kind or self._kind
        self.questions[self._kind].setChecked(True)
        for name, button in self._starters.items():
            button.setVisible(name == self._kind)
        self.train.hide()
        self.bench.study_plots.show(BY_JOB[self._kind])

    def _take_job(self, job: Job) -> None:
        if job.operation.name in BY_JOB:
            self._kind = job.operation.name
            if self.isVisible():
                self.show_result()

    def _show(self) -> None:
        shown = self.bench.study_plots.plot
        self.setEnabled(self.bench.session is not None)
        self.words.setText(shown.words if shown else "")
        is_usable = bool(shown and shown.chart.curves and not shown.is_outdated)
        self.train.setVisible(self._kind == "bands" and is_usable)

    def _train(self) -> None:
        session = self.bench.require_study()
        if (choice := BandChoice.latest(session.study)) is None:
            raise SkinsegError("Choose bands first.")
        session.change_recipe(bands=choice.wavelengths, band_width=choice.width)
        requests.run(self.bench, TrainingSpec())
