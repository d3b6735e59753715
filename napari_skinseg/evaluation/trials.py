"""A search's trials, kept by Optuna in a journal file."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from napari_skinseg.errors import reading
from napari_skinseg.methods.options import Options
from napari_skinseg.methods.whale_sampler import Space, WhaleSampler
from napari_skinseg.storage import write_text, writing

Settings = dict[str, Any]

_BATCH = 4
_ROUNDS = 8


class Trials:
    """Draws the trials of one search, and stores their scores.

    The first trial has the `defaults`, and the settings named in `fixed` keep theirs. Trials are
    drawn in batches, each from the finished batches before it. So a search gives the same trials
    whether it runs on a cluster, runs here, or is stopped and resumed.
    """

    def __init__(
        self,
        path: Path,
        defaults: Options,
        fixed: Collection[str],
        search: str,
        seed: int,
    ) -> None:
        self._path = path
        self._search = search
        self._seed = seed
        self._defaults = {name: getattr(defaults, name) for name in defaults.searched}
        self._space: Space = {
            name: IntDistribution(round(low), round(high), log=True)
            if type(defaults).model_fields[name].annotation is int
            else FloatDistribution(low, high, log=True)
            for name, (low, high) in defaults.searched.items()
            if name not in fixed
        }
        self._study = _open(path)
        if not self._study.trials:
            first = {
                name: min(max(self._defaults[name], each.low), each.high)
                for name, each in self._space.items()
            }
            with writing(path):
                self._study.enqueue_trial(first)

    def finished(self) -> list[dict[str, Any]]:
        """Each finished trial's number, settings and Dice."""
        return [
            {"trial": trial.number, "settings": self._settings(trial), "dice": trial.value}
            for trial in self._study.get_trials(states=[TrialState.COMPLETE])
        ]

    def pending(self) -> dict[int, Settings]:
        """By number, the trials of the current batch that have not finished."""
        with writing(self._path):
            while self._study.get_trials(False, [TrialState.WAITING]) or self._batch_is_short():
                self._study.sampler = self._sampler(len(self._study.get_trials(False)))
                self._study.ask(dict(self._space))
        running = self._study.get_trials(states=[TrialState.RUNNING])
        return {trial.number: self._settings(trial) for trial in running}

    def finish(self, number: int, dice: float) -> None:
        with writing(self._path):
            self._study.tell(number, dice)

    def _batch_is_short(self) -> bool:
        trials = self._study.get_trials(deepcopy=False)
        return bool(len(trials) % _BATCH) or all(trial.state.is_finished() for trial in trials)

    def _sampler(self, number: int) -> BaseSampler:
        if self._search == "whale":
            return WhaleSampler(self._space, _BATCH, _ROUNDS, self._seed)
        seed = (self._seed * 100_003 + number) % 2**32
        if self._search == "parzen":
            return TPESampler(n_startup_trials=_BATCH, seed=seed)
        return RandomSampler(seed)

    def _settings(self, trial: optuna.trial.FrozenTrial) -> Settings:
        rounded = {
            name: value if isinstance(value, int) else float(f"{value:.3g}")
            for name, value in trial.params.items()
        }
        return self._defaults | (rounded if trial.number else {})


def _open(path: Path) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with reading(path):
        # A search that was killed may have left half a line, or its lock.
        whole, end, _ = (path.read_text(encoding="utf-8") if path.exists() else "").rpartition("\n")
        write_text(path, whole + end)
        Path(f"{path}.lock").unlink(missing_ok=True)
        storage = JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path))))
        return optuna.create_study(
            storage=storage, study_name="tuning", direction="maximize", load_if_exists=True
        )
