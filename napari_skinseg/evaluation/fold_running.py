"""Training and scoring each method on each fold, with every finished fold stored."""

import platform
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from itertools import compress, product
from pathlib import Path

from napari_skinseg.assist import starter
from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.evaluation.case_scores import score_model
from napari_skinseg.evaluation.fold_results import FoldResult, MethodResult
from napari_skinseg.evaluation.results import CaseFacts, Evaluation
from napari_skinseg.formats.model_cards import SeenCases, now
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.methods.contract import Budget, Example, Fit
from napari_skinseg.methods.fitting import fit_model
from napari_skinseg.methods.lesion_types import examples_with_types
from napari_skinseg.methods.options import Options
from napari_skinseg.methods.planning import model_spec
from napari_skinseg.methods.registry import find_method
from napari_skinseg.methods.weights import stage_weights
from napari_skinseg.scoring.splitting import split_patients
from napari_skinseg.spectra.band_choice import BandChooser
from napari_skinseg.storage import write_text
from napari_skinseg.study.annotations import read_version
from napari_skinseg.study.choices import BANDS, tuned_settings
from napari_skinseg.study.folder import Study
from napari_skinseg.study.patients import roles_of
from napari_skinseg.study.splits import make_folds
from napari_skinseg.training.examples import (
    budget_for,
    data_hash,
    fingerprint_of,
    frozen_versions,
    snapshot,
    study_examples,
)
from napari_skinseg.training.parallel import run_tasks
from napari_skinseg.training.specs import FitSpec
from napari_skinseg.training.starter_model import SeenByStarterError, seen_by_starter, starter_for

_PACKAGES = ("napari-skinseg", "torch", "timm", "scikit-learn", "numpy")


class FoldRunner:
    """Runs folds on a study's frozen labels.

    `examples` may be trained on, and `tests` is the test set.
    """

    def __init__(
        self, study: Study, spec: FitSpec, executor: Executor | None, on_progress: ProgressCallback
    ) -> None:
        study.reload()
        self._study = study
        self._spec = spec
        self._executor = executor
        self._on_progress = on_progress
        self.masks = spec.masks or snapshot(study)
        self.examples, self.tests = study_examples(study, self.masks, on_progress)
        self._everything = self.examples | self.tests
        self._data = data_hash(study, self.masks, self._everything)

    def scorable(self, examples: Mapping[str, Example], rows: list[MethodResult]) -> list[str]:
        seen = self._seen_by_starter(rows)
        return [key for key, each in examples.items() if each.complete and key not in seen]

    def folds(self, count: int, rows: list[MethodResult]) -> list[list[str]]:
        """Cases that are in no fold train in all of them."""
        groups = {key: self.examples[key].patient for key in self.scorable(self.examples, rows)}
        if self._seen_by_starter(rows) and len(set(groups.values())) < count:
            raise SeenByStarterError()
        return make_folds(list(map(self._study.case, groups)), groups, count, self._spec.seed)

    def run(
        self,
        folds: list[list[str]],
        rows: list[MethodResult],
        chooser: BandChooser | None = None,
        with_baseline: bool = False,
    ) -> Evaluation:
        """Score each row on each fold, taking the folds that are stored and running the rest."""
        starter_seen = starter_for(self._study, self._on_progress).card.seen_cases
        why_not = self._against_baseline(folds, starter_seen) if with_baseline else ""
        baseline = [MethodResult(method=starter.NAME)] if with_baseline and not why_not else []
        paths = {}
        tasks = {}
        results = {}
        for row, (number, fold) in product([*rows, *baseline], enumerate(folds)):
            name = _title(row, number)
            training = self._training_for(fold, row.share)
            if chooser and row.band_count:
                bands = chooser.choose(training, row.band_count)
                row = row.model_copy(update={"preparation": row.preparation.updated(bands=bands)})
            path = paths[name] = self._fold_path(row, fold)
            with suppress(SkinsegError), reading(path):
                results[name] = FoldResult.model_validate_json(path.read_bytes())
                continue
            tests = {key: self._everything[key] for key in fold}
            if row in baseline:
                tasks[name] = partial(_score_starter, self._study, tests)
                continue
            budget = budget_for(self._spec, _options(row), len(training))
            tasks[name] = partial(_run_fold, self._study, row, [*training.values()], tests, budget)
        weights = self._staged_weights(rows)
        for name, result in run_tasks(tasks, self._executor, self._on_progress, weights):
            write_text(paths[name], result.model_dump_json())
            results[name] = result
        evaluation = self.evaluation(
            folds,
            [_with_folds(row, results, len(folds)) for row in rows],
            [self._seen_by(fold, rows, starter_seen) for fold in folds],
        )
        evaluation.seen_by_starter = len(self._seen_by_starter(rows))
        evaluation.baseline = _with_folds(baseline[0], results, len(folds)) if baseline else None
        evaluation.baseline_seen = starter_seen
        evaluation.why_no_baseline = why_not
        return evaluation

    def evaluation(
        self, folds: list[list[str]], rows: list[MethodResult], seen: list[SeenCases]
    ) -> Evaluation:
        scored = [key for fold in folds for key in fold]
        for row in rows:
            row.tuned = tuned_settings(self._study.manifest, row.chosen_on, scored)
        return Evaluation(
            created=now(),
            data_hash=self._data,
            synthetic=any(self._everything[key].synthetic for key in scored),
            cross_validated=len(folds) > 1,
            classes=list(self._study.flat_classes.values()),
            parts=list(self._study.parts.values()),
            software={"Python": platform.python_version()}
            | {name: version(name) for name in _PACKAGES},
            folds=folds,
            drafts=sum(not each.complete for each in self.examples.values()),
            facts=self._facts(scored),
            rows=rows,
            seen=seen,
            **self._spec.model_dump(include={"seed", "minutes", "steps"}),
        )

    def _against_baseline(self, folds: list[list[str]], starter_seen: SeenCases) -> str:
        """Why the starter cannot be compared with the methods on these cases, or nothing."""
        scored = {key for fold in folds for key in fold}
        if roles_of(self._study.manifest, starter_seen).seen & scored:
            return "The starter is no baseline here, as it trained on some of these pictures."
        if any(self._everything[key].drawn_by != "person" for key in scored):
            return "The starter is no baseline here, as some masks began as a suggestion."
        return ""

    def _seen_by(
        self, fold: list[str], rows: list[MethodResult], starter_seen: SeenCases
    ) -> SeenCases:
        fingerprints = {each.fingerprint for each in self._training_for(fold, 1).values()}
        if any(_options(row).starts_from_starter for row in rows):
            fingerprints.update(starter_seen.trained_on)
        return SeenCases(trained_on=sorted(fingerprints))

    def _seen_by_starter(self, rows: list[MethodResult]) -> set[str]:
        """The approved cases that cannot score these rows, as one builds on the starter."""
        if not any(_options(row).starts_from_starter for row in rows):
            return set()
        approved = {key for key, each in self._everything.items() if each.complete}
        return approved & seen_by_starter(self._study, self._on_progress)

    def _training_for(self, fold: Sequence[str], share: float) -> dict[str, Example]:
        scored = {self._everything[key].patient for key in fold}
        others = {key: each for key, each in self.examples.items() if each.patient not in scored}
        if share == 1:
            return others
        # Patients with and without a lesion are sampled apart, so that some lesion always stays.
        with_lesion = {each.patient for each in others.values() if LESION in each.targets()}
        kept = set(with_lesion if len(with_lesion) == 1 else ())
        for group in (with_lesion, {each.patient for each in others.values()} - with_lesion):
            names = sorted(group)
            kept.update(compress(names, split_patients(names, share, self._spec.seed)))
        return {key: each for key, each in others.items() if each.patient in kept}

    def _fold_path(self, row: MethodResult, fold: list[str]) -> Path:
        """Named by everything that its result depends on."""
        method = row.model_dump(exclude={"folds", "changed", "tuned", "chosen_on"})
        length = [self._spec.minutes, self._spec.steps]
        inputs = [self._data, sorted(self.tests), fold, method, *length, self._spec.seed]
        pixels = [self._study.case(key).pixel_mm for key in fold]
        name = fingerprint_of([*inputs, pixels, version("napari-skinseg"), starter.checksum()])
        return self._study.inside("evaluations", "folds", f"{name}.json")

    def _staged_weights(self, rows: list[MethodResult]) -> Path:
        """The folder in which workers, who may have no network, find the pretrained weights."""
        folder = self._study.inside("cache", "weights")
        for row in rows if self._executor else ():
            options = _options(row)
            has_types = bool(examples_with_types(list(self.examples.values())))
            textures = has_types and options.uses_texture(holds_photographs(self._study))
            stage_weights(find_method(row.method).weights_for(options), textures, folder)
        return folder

    def _facts(self, cases: Sequence[str]) -> dict[str, CaseFacts]:
        versions = frozen_versions(self._study, {key: self.masks[key] for key in cases})
        with_id = roles_of(self._study.manifest).with_id
        return {
            key: CaseFacts(
                name=self._study.case(key).name,
                diagnoses=[diagnosis for _, diagnosis in self._everything[key].lesions],
                patient=self._everything[key].patient,
                diagnosis=self._everything[key].diagnosis,
                annotator=self.masks[key][0],
                version=stored.number,
                began_as_prediction=bool(read_version(stored).models),
                pixel_mm=self._study.case(key).pixel_mm,
                has_id=key in with_id,
                size=self._study.case(key).size,
            )
            for key, stored in versions.items()
        }


def holds_photographs(study: Study) -> bool:
    """Whether its labelled cases are photographs, and so have no other bands than colour."""
    labelled = (case for case in study.cases if not case.excluded and study.annotators(case.id))
    return all(case.recording.scale == "photograph" for case in labelled)


def colour_row(row: MethodResult) -> MethodResult:
    """The same method on the true-colour picture, whichever bands were chosen for it."""
    return MethodResult(
        method=row.method,
        options=row.options | {"colour_only": True},
        preparation=Preparation(dropped=row.preparation.dropped),
        colour_only=True,
        chosen_on={name: cases for name, cases in row.chosen_on.items() if name != BANDS},
    )


def _options(row: MethodResult) -> Options:
    return find_method(row.method).options(row.options)


def _title(row: MethodResult, fold: int) -> str:
    return f"{row.title}, fold {fold + 1}"


def _with_folds(row: MethodResult, results: Mapping[str, FoldResult], count: int) -> MethodResult:
    return row.model_copy(update={"folds": [results[_title(row, at)] for at in range(count)]})


def _score_starter(
    study: Study, tests: dict[str, Example], on_progress: ProgressCallback
) -> FoldResult:
    return score_model(starter_for(study, on_progress), study, tests, 0, on_progress)


def _run_fold(
    study: Study,
    row: MethodResult,
    examples: list[Example],
    tests: dict[str, Example],
    budget: Budget,
    on_progress: ProgressCallback,
) -> FoldResult:
    fit = Fit(examples, budget, (), on_progress, study.digest_folder, row.preparation, study.parts)
    spec = model_spec(row.method, row.options, fit, study.flat_classes)
    model = fit_model(spec, fit, study.manifest.risk_order)
    result = score_model(model, study, tests, len({each.patient for each in examples}), on_progress)
    result.bands = list(row.preparation.bands)
    return result
