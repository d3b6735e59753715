"""The open study's models and background jobs."""

import weakref
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from psygnal import Signal

from napari_skinseg.assist.network import Network
from napari_skinseg.editing.annotation import Origin
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.spec import Spec
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.jobs.files import Job
from napari_skinseg.jobs.launching import launch
from napari_skinseg.jobs.predictor import Predictor, Request
from napari_skinseg.jobs.standby import Standby
from napari_skinseg.methods.model import stored_marking_network
from napari_skinseg.study import predictions, versions
from napari_skinseg.study.folder import Study
from napari_skinseg.study.patients import roles_of
from napari_skinseg.study.records import Case
from napari_skinseg.training.specs import TrainingSpec
from napari_skinseg.workbench.background import Tasks
from napari_skinseg.workbench.keep_learning import KeepLearning, Phase
from napari_skinseg.workbench.preferences import load_preferences, remember_retraining


@dataclass(frozen=True, eq=False)
class ModelPrediction:
    """A prediction in the study's classes, with its `labels` and `parts` as tiles.

    `seen` says that the model trained on this patient. `network` answers the marks that correct
    it, if this model can.
    """

    prediction: Prediction
    labels: Tiles
    origin: Origin
    version: int
    seen: bool
    network: Network | None
    parts: Tiles | None = None


class Activity(Enum):
    """What is running: nothing, a job that someone asked for, or a round of Keep learning."""

    IDLE = auto()
    JOB = auto()
    ROUND = auto()


class Modelling:
    """Knows the study's model versions, starts its jobs and follows them.

    `predicted` carries a version, a case id and any refusal. `device` says in words what trains,
    once that is known.
    """

    job_changed = Signal()
    _device_found = Signal(str)
    predicted = Signal(int, str, object)

    def __init__(self, study: Study, tasks: Tasks) -> None:
        self._study = study
        # The predictor's thread must not keep this object alive, and a signal does not.
        announce = self.predicted.emit
        self._predictor = Predictor(
            study.folder, lambda request, problem: tasks.post(announce, *request, problem)
        )
        self._processes = ExitStack()
        self._processes.callback(self._predictor.close)
        self.close = weakref.finalize(self, self._processes.close)
        self._standby: Standby | None = None
        self._announce_device = partial(tasks.post, self._device_found.emit)
        self._device_found.connect(self._take_device)
        self.device = ""
        self.cards = versions.model_cards(study)
        self._token = self.token
        self.job: Job | None = next(reversed(Job.all_of(study)), None)
        if self.job is not None:
            self.job.refresh()  # One that ended before the study was opened is not announced.
        self.learning = KeepLearning()
        if load_preferences().retrains_after_approval:
            self.learning.phase = (
                Phase.TRAINING if self.activity is Activity.ROUND else Phase.RESTING
            )

    @property
    def current(self) -> int | None:
        version = self._study.manifest.current_model
        return version if version in self.cards else None

    @property
    def token(self) -> str | None:
        return self.cards[self.current].token if self.current else None

    @property
    def activity(self) -> Activity:
        if self.job is None or self.job.state != "running":
            return Activity.IDLE
        return Activity.ROUND if self.job.is_automatic else Activity.JOB

    @property
    def is_busy(self) -> bool:
        return self.activity is not Activity.IDLE

    @property
    def is_training(self) -> bool:
        return self.job is not None and self.is_busy and self.job.operation.spec is TrainingSpec

    @property
    def is_predicting(self) -> bool:
        return self._predictor.is_busy

    def reload(self) -> None:
        token = self._token
        self.cards = versions.model_cards(self._study)
        self._token = self.token
        if token != self._token:
            self._predictor.forget()

    def warm_up(self) -> None:
        """Start the processes that train and predict, so that Retrain need not wait for them."""
        if self._standby is None and not self.is_busy:
            self._standby = Standby(self._study.folder, self._announce_device)
            self._processes.callback(self._standby.close)
            self._predictor.start()

    def start(self, spec: Spec) -> None:
        self.job = launch(self._study, spec, self._standby)
        self._standby = None
        self.job_changed.emit()

    def keep_learning(self, is_on: bool) -> None:
        remember_retraining(is_on)
        self.learning = KeepLearning(Phase.RESTING if is_on else Phase.OFF)
        if any(self._study.annotators(case.id) for case in self._study.cases):
            self.learning.wake()
        if self.activity is Activity.ROUND and not is_on:
            self.cancel()
        self.job_changed.emit()

    @property
    def is_round_due(self) -> bool:
        return self.learning.is_learning and not self.is_busy

    def is_held_out_and_unfinished(self, case_id: str) -> bool:
        """Such a case is labelled without the study's models, so that it can score them."""
        return (
            case_id in self._study.manifest.held_out and self._study.status(case_id) != "approved"
        )

    def cancel(self) -> None:
        if self.job is not None and self.is_busy:
            self.job.cancel()

    def request(self, requests: Iterable[Request], urgent: bool = False) -> None:
        self._predictor.request(requests, urgent)

    def stored(self, version: int, case: Case) -> ModelPrediction | None:
        """A prediction that is ready. Safe on any thread."""
        card = self.cards.get(version)
        found = card and predictions.load_prediction(self._study, card.token, case)
        if not card or not found:
            return None
        seen = case.id in roles_of(self._study.manifest, card).seen
        found = predictions.in_study_values(self._study, card, found, IGNORE)
        origin = Origin.of_model(card.token, version, BACKGROUND not in card.classes)
        labels = Tiles.of(found.labels)
        network = None
        # The outline stands without the weights. Whatever needs them will say what is wrong.
        with suppress(SkinsegError):
            folder = versions.model_folder(self._study, version)
            network = stored_marking_network(folder, card.token)
        parts = None if found.parts is None else Tiles.of(found.parts)
        return ModelPrediction(found, labels, origin, version, seen, network, parts)

    def follow_job(self) -> Job | None:
        """Read the newest job's progress, whoever started it. Returns the job once, as it ends."""
        if not self.is_busy:
            newest = next(reversed(Job.all_of(self._study)), None)
            if newest is not None and (self.job is None or newest.folder != self.job.folder):
                self.job = newest
        job = self.job
        if job is None or not self.is_busy:
            return None
        events_before = len(job.progress)
        if job.refresh() != "running":
            if job.is_automatic:
                self.learning.end_round(job)
            self.job_changed.emit()
            return job
        if _is_nearly_trained(job):
            self._predictor.start()
        if len(job.progress) != events_before:
            self.job_changed.emit()
        return None

    def _take_device(self, device: str) -> None:
        self.device = device
        self.job_changed.emit()


def _is_nearly_trained(job: Job) -> bool:
    if job.operation.spec is not TrainingSpec or not job.progress:
        return False
    return bool(job.progress[-1].loss) and job.progress[-1].fraction > 0.8
