"""Searching a method's settings within a time budget."""

import math
import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from napari_skinseg.errors import SkinsegError
from napari_skinseg.evaluation.specs import TuningSpec
from napari_skinseg.evaluation.trials import Settings, Trials
from napari_skinseg.imaging.progress import Progress, ProgressCallback, ignore_progress
from napari_skinseg.methods.contract import Budget, Example, Fit, split_by_patient
from napari_skinseg.methods.fitting import fit_model
from napari_skinseg.methods.options import Options
from napari_skinseg.methods.planning import model_spec
from napari_skinseg.methods.registry import find_method
from napari_skinseg.methods.trainer import DivergedError
from napari_skinseg.methods.weights import stage_weights
from napari_skinseg.study.choices import record_choice
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.training.examples import (
    data_hash,
    fingerprint_of,
    preparation_for,
    snapshot,
    study_examples,
)
from napari_skinseg.training.held_out import held_out, mean_score, score_cases
from napari_skinseg.training.parallel import run_tasks
from napari_skinseg.training.starter_model import SeenByStarterError, seen_by_starter

_STEPS = 100
_MINUTES = 10


@dataclass(frozen=True)
class Tuned:
    """The best settings that `tune` found.

    Parameters
    ----------
    method
        The method that was tuned.
    settings
        The best trial's settings, which can be given to `TrainingSpec` as `options`.
    dice, default_dice
        The lesion Dice of those settings, and of the defaults. It chose them, so it is optimistic.
    trials
        How many trials have finished.
    history
        Each trial's number, settings and Dice, which `table` gives as a DataFrame.
    notice
        Says if the study's smoothing or derivative could not be applied to the chosen bands.
    """

    method: str
    settings: dict[str, Any]
    dice: float
    default_dice: float
    trials: int
    history: list[dict[str, Any]] = field(default_factory=list, repr=False)
    notice: str = ""

    @property
    def message(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.settings.items())
        return (
            f"Best of {self.trials} trials: {self.method} with {settings}.\nDice {self.dice:.3f} on"
            f" the patients that chose it, against {self.default_dice:.3f} for the defaults. Tune"
            f" again to search further. {self.notice}"
        ).rstrip()

    def table(self) -> pd.DataFrame:
        """One row for each trial, with its settings and its Dice."""
        return pd.DataFrame(
            {"trial": each["trial"], **each["settings"], "dice": each["dice"]}
            for each in self.history
        )


def tune(
    study: StudyLike,
    spec: TuningSpec | None = None,
    executor: Executor | None = None,
    watch: ProgressCallback = ignore_progress,
) -> Tuned:
    """Search a method's settings for the best validation Dice.

    Held-out and test patients take no part. Every trial is stored, and running it again continues
    the search.

    Parameters
    ----------
    study
        The study to tune on. A quarter of its training patients score the trials.
    spec
        The method, the kind of search and its length. By default, the study's method for ten
        minutes.
    executor
        Runs four trials at a time, such as Dask's `client.get_executor()`.
    watch
        A function that is given each `Progress`.

    Returns
    -------
    Tuned
        The best settings, and every trial.

    Examples
    --------
    >>> spec = skinseg.TuningSpec(method="svm", trials=2, steps=1)
    >>> sorted(skinseg.tune(skinseg.Study("study"), spec).settings)
    ['spectra', 'window']
    """
    study = as_study(study)
    spec = spec or TuningSpec()
    with study.exclusively("tuning"):
        study.reload()
        return _Tuner(study, spec, executor, watch).run()


class _Tuner:
    def __init__(
        self,
        study: Study,
        spec: TuningSpec,
        executor: Executor | None,
        on_progress: ProgressCallback,
    ) -> None:
        self.study = study
        self.spec = spec
        self.executor = executor
        self.on_progress = on_progress
        self.start_time = time.perf_counter()
        minutes = spec.minutes or (math.inf if spec.trials else _MINUTES)
        self.limit = Budget(60 * minutes, spec.trials)
        self.recipe = spec.recipe(study.manifest.recipe)
        self.method = find_method(self.recipe.method)
        # The recipe's values of the searched settings are what the search is to replace.
        searched = self.method.options_type.searched.keys() - spec.options.keys()
        stated = self.method.options(self.recipe.options)
        self.fixed = stated.model_dump(include=self.recipe.options.keys() - searched)
        self.defaults = self.method.options(self.fixed | {"lesion_types": False})
        self.method.require_weights(self.defaults)
        if not searched:
            raise SkinsegError(f"No setting of {self.method.name} is left to search. Fix fewer.")
        masks = spec.masks or snapshot(study)
        examples, _ = study_examples(study, masks, on_progress)
        held = held_out(study, examples)
        free = {key: each for key, each in examples.items() if key not in held}
        seen = seen_by_starter(study, on_progress) if self.defaults.starts_from_starter else set()
        self.training, self.validation = _split(free, seen, spec.seed)
        record_choice(study, self.method.name, free)
        self.preparation = preparation_for(study, self.recipe)
        path = self._trials_file([data_hash(study, masks, examples), list(free)])
        self.trials = Trials(path, self.defaults, self.fixed, spec.search, spec.seed)
        self.resumed = self.done = len(self.trials.finished())

    def run(self) -> Tuned:
        while self._spent() < 1 and (pending := self._allowed(self.trials.pending())):
            for number, dice in self._run_trials(pending):
                self.trials.finish(int(number), dice)
                self.done += 1
        history = self.trials.finished()
        best = max(history, key=lambda trial: trial["dice"])
        if self.spec.remember:
            found = {"method": self.method.name, "options": self.fixed | best["settings"]}
            self.study.update_recipe(**self.recipe.model_dump(exclude={"all"}) | found)
        return Tuned(
            method=self.method.name,
            settings=best["settings"],
            dice=best["dice"],
            default_dice=history[0]["dice"],
            trials=self.done,
            history=history,
            notice=self.preparation.skipped_filter(),
        )

    def _trials_file(self, data: list[Any]) -> Path:
        """Named by everything that the trials depend on."""
        settings = self.spec.model_dump(include={"search", "steps", "seed"}) | {
            "options": self.fixed
        }
        name = fingerprint_of([*data, settings, self.preparation.model_dump()])
        return self.study.inside("tuning", f"{self.method.name}-{name}.jsonl")

    def _allowed(self, pending: Mapping[int, Settings]) -> dict[int, Settings]:
        return {at: each for at, each in pending.items() if at < (self.spec.trials or math.inf)}

    def _spent(self) -> float:
        """The share of the budget used, counting one more trial so that the search ends in time."""
        elapsed = time.perf_counter() - self.start_time
        elapsed *= 1 + 1 / max(1, self.done - self.resumed)
        return self.limit.spent(self.done, elapsed) if self.done else 0.0

    def _run_trials(self, pending: Mapping[int, Settings]) -> Iterator[tuple[str, float]]:
        budget = Budget(steps=self.spec.steps or _STEPS, seed=self.spec.seed)
        weights = self.study.inside("cache", "weights")
        fit = Fit(
            self.training, budget, cache=self.study.digest_folder, preparation=self.preparation
        )
        trial = partial(_trial, self.study, self.method.name, fit, self.validation)
        tasks = {
            str(number): partial(trial, self.defaults.model_copy(update=settings))
            for number, settings in pending.items()
        }
        if self.executor is not None:
            stage_weights(self.method.weights_for(self.defaults), False, weights)

        def report_trial(progress: Progress) -> None:
            spent = min(1.0, self._spent())
            self.on_progress(Progress(f"Trial {self.done + 1}", spent, None, progress.loss))

        for result in run_tasks(tasks, self.executor, report_trial, weights):
            yield result
            if self.executor is None and self._spent() >= 1:
                return


def _split(
    examples: Mapping[str, Example], seen: Collection[str], seed: int
) -> tuple[list[Example], dict[str, Example]]:
    """The examples that trials train on, and by case id the approved ones that score them.

    Cases that the starter has `seen` only train.
    """
    fair = [key for key in examples if key not in seen]
    _, chosen = split_by_patient([examples[key] for key in fair], 0.25, seed) if fair else ([], [])
    validation = {fair[at]: examples[fair[at]] for at in chosen}
    scored = {key: each for key, each in validation.items() if each.complete}
    if not scored and seen:
        raise SeenByStarterError()
    if not scored:
        raise SkinsegError(
            "Tuning needs two patients with approved masks, besides the held-out ones. Approve"
            " more."
        )
    return [each for key, each in examples.items() if key not in validation], scored


def _trial(
    study: Study,
    method: str,
    fit: Fit,
    validation: dict[str, Example],
    options: Options,
    on_progress: ProgressCallback,
) -> float:
    fit = replace(fit, on_progress=on_progress)
    try:
        model = fit_model(model_spec(method, options.model_dump(), fit, study.flat_classes), fit)
    except DivergedError:
        return 0.0
    return mean_score(score_cases(model, study, validation, on_progress), validation)
