"""When the window retrains by itself."""

import random
from dataclasses import dataclass
from enum import Enum, auto

from napari_skinseg.jobs.files import Job
from napari_skinseg.operations.operation import Change
from napari_skinseg.training.specs import TrainingSpec

PATIENCE = 3
"""It rests after this many rounds in a row that gave no better model."""


class Phase(Enum):
    OFF = auto()
    DUE = auto()
    TRAINING = auto()
    RESTING = auto()


@dataclass
class KeepLearning:
    """Rounds of Retrain that follow one another until they stop helping, or an approval comes.

    A round that is cancelled, to make way for another job, leaves it `TRAINING` and so runs again.
    """

    phase: Phase = Phase.OFF
    misses: int = 0

    @property
    def is_on(self) -> bool:
        return self.phase is not Phase.OFF

    @property
    def is_learning(self) -> bool:
        return self.phase in (Phase.DUE, Phase.TRAINING)

    def wake(self) -> None:
        """There is something new to learn. A round that is under way began without it."""
        if self.is_on:
            self.phase = Phase.DUE
            self.misses = 0

    def rest(self) -> None:
        if self.is_on:
            self.phase = Phase.RESTING

    def begin_round(self) -> TrainingSpec:
        self.phase = Phase.TRAINING
        # The seed picks the views that are trained on, so the same one would teach nothing new.
        return TrainingSpec(automatic=True, seed=random.randrange(2**31))

    def end_round(self, job: Job) -> None:
        if self.phase is not Phase.TRAINING or job.state == "cancelled":
            return
        self.misses = 0 if job.outcome.change is Change.MODEL else self.misses + 1
        can_improve = (
            job.state == "done"
            and job.outcome.summary["can_be_compared"]
            and self.misses < PATIENCE
        )
        self.phase = Phase.DUE if can_improve else Phase.RESTING
