"""Retrain: fit a new version, and see whether it beats the current one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from napari_skinseg.assist.adaptation import Adaptation
from napari_skinseg.errors import SkinsegError
from napari_skinseg.experiments.examples import budget_for, snapshot, study_examples
from napari_skinseg.experiments.specs import TrainingSpec
from napari_skinseg.experiments.starter_model import CASES_TO_TAKE_OVER, adapt_starter
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.methods.contract import Example, Fit
from napari_skinseg.methods.encoders import TYPES_ENCODER
from napari_skinseg.methods.model import Model, blank_card, can_continue, fit_model
from napari_skinseg.scoring.intervals import mean_interval
from napari_skinseg.scoring.metrics import lesion_dice
from napari_skinseg.study import versions
from napari_skinseg.study.folder import Study
from napari_skinseg.study.splits import (
    FEWEST_TO_HOLD_OUT,
    cases_seen,
    hold_out,
    reserved_for_testing,
)

_NOTICEABLE = 0.02
_OBVIOUS = 0.1


@dataclass(frozen=True)
class Trained:
    version: int
    current: bool
    dice: float | None
    message: str


def train(
    study: Study, spec: TrainingSpec | None = None, watch: ProgressCallback = ignore_progress
) -> Trained:
    spec = spec or TrainingSpec()
    with study.exclusively("train"):
        study.reload()
        examples, _ = study_examples(study, spec.masks or snapshot(study), watch)
        earlier = _current_model(study)
        held = set() if spec.all else held_out(study, examples)
        tests = {key: each for key, each in examples.items() if key in held and each.complete}
        training_examples = [each for key, each in examples.items() if key not in held]
        model = _fit(study, spec, training_examples, tests, earlier, watch)
        scores = score_cases(model, study, tests, watch)
        model.card.scores = {tests[key].fingerprint: score for key, score in scores.items()}
        change, worse, keep = _compare(study, earlier, tests, scores, watch)
        model.card.verdict = _score_sentence(model, tests, spec.all) + change + _types_caveat(model)
        adaptation = adapt_starter(study, examples, spec.method == "auto", watch)
        model.card.verdict += _starter_sentence(adaptation)
        version = versions.add_version(study, partial(_save, model, adaptation), keep)
    outcome = (
        "is now current"
        if keep
        else f"is clearly worse, so v{study.manifest.current_model} stays current"
    )
    cases = f" Worse on {', '.join(worse)}." if worse else ""
    return Trained(
        version, keep, model.card.dice, f"Model v{version} {outcome}. {model.card.verdict}{cases}"
    )


def held_out(study: Study, examples: Mapping[str, Example]) -> set[str]:
    """Top up and store the study's held-out cases."""
    approved = {key for key, example in examples.items() if example.complete}
    current = versions.model_cards(study).get(study.manifest.current_model or 0)
    seen = current.trained_on if current else []
    with study.editing() as manifest:
        manifest.held_out = hold_out(study.known_cases, approved, manifest.held_out, seen)
    return set(study.manifest.held_out)


def score_cases(
    model: Model, study: Study, tests: Mapping[str, Example], on_progress: ProgressCallback
) -> dict[str, float]:
    scores = {}
    for key in counting(list(tests), "Scoring", on_progress):
        labels = model.predict(tests[key].open(), study.digest_folder, with_type=False).labels
        scores[key] = lesion_dice(tests[key].targets(), labels)
    return scores


def _current_model(study: Study) -> Model | None:
    with suppress(SkinsegError):
        return Model.load(versions.model_folder(study, versions.current_version(study)))
    return None


def _fit(
    study: Study,
    spec: TrainingSpec,
    training_examples: list[Example],
    tests: Mapping[str, Example],
    earlier: Model | None,
    on_progress: ProgressCallback,
) -> Model:
    if not training_examples:
        raise SkinsegError(
            "Every labelled case belongs to a held-out or test patient. Label another, or train"
            " with --all, which frees the held-out ones."
        )
    fit = Fit(
        training_examples,
        budget_for(spec, len(training_examples)),
        list(tests.values()),
        on_progress,
        study.digest_folder,
    )
    card = blank_card(spec.method, spec.options, fit, study.classes)
    # A stated length asks for a fit that can be repeated and compared, so it starts cold.
    if (
        earlier
        and not (spec.fresh or spec.minutes or spec.steps)
        and can_continue(earlier.card, card)
    ):
        leaked = _has_seen_too_much(study, earlier, tests)
        known = len({*earlier.card.trained_on} & {*card.trained_on})
        if not leaked and known >= 0.6 * len(card.trained_on) and earlier.card.steps >= 100:
            fit = replace(fit, budget=budget_for(spec, len(training_examples), warm=True))
            return fit_model(card, fit, study.manifest.risk_order, earlier)
    return fit_model(card, fit, study.manifest.risk_order)


def _has_seen_too_much(study: Study, model: Model, tests: Mapping[str, Example]) -> bool:
    """Whether it trained on a case that has since been held out, reserved, excluded or removed."""
    cases, trained_on = study.known_cases, set(model.card.trained_on)
    withdrawn = [*(case for case in study.cases if case.excluded), *study.manifest.removed]
    return bool(cases_seen(cases, trained_on) & {*tests, *reserved_for_testing(cases)}) or any(
        case.recording.fingerprint in trained_on for case in withdrawn
    )


def _save(model: Model, adaptation: Adaptation | None, folder: Path) -> None:
    model.save(folder)
    if adaptation is not None:
        adaptation.save(folder)


def _starter_sentence(adaptation: Adaptation | None) -> str:
    if adaptation is None or not adaptation.leads:
        return ""
    pixels = round(adaptation.margin)
    habit = f", now {abs(pixels)} px {'looser' if pixels > 0 else 'tighter'}" if pixels else ""
    return (
        f" Until {CASES_TO_TAKE_OVER} are approved, cases open with the starter's outline{habit}."
    )


def _score_sentence(model: Model, tests: Mapping[str, Example], everyone: bool) -> str:
    if everyone:
        return "No patient was held out, so it has no score."
    if model.card.dice is None:
        return (
            f"No score: holding some out takes {FEWEST_TO_HOLD_OUT} patients with approved masks."
        )
    patients = len({example.patient for example in tests.values()})
    kind = " (synthetic data)" if any(example.synthetic for example in tests.values()) else ""
    return (
        f"Lesion Dice {model.card.dice:.3f} on {patients} held-out"
        f" patient{'s' * (patients > 1)}{kind}."
    )


def _types_caveat(model: Model) -> str:
    if model.lesion_types and not model.lesion_types.encoder and model.card.options["pretrained"]:
        return f" Lesion types ignore texture, as {TYPES_ENCODER} could not be had."
    return ""


def _compare(
    study: Study,
    earlier: Model | None,
    tests: Mapping[str, Example],
    scores: dict[str, float],
    on_progress: ProgressCallback,
) -> tuple[str, list[str], bool]:
    """A sentence on the change, the cases that got worse, and whether the new model should take
    over."""
    if earlier is None or not tests:
        return "", [], True
    name = f"v{study.manifest.current_model}"
    seen = cases_seen(study.known_cases, earlier.card.trained_on)
    fair = {key: example for key, example in tests.items() if key not in seen}
    if not fair:
        return f" It cannot be compared with {name}, which trained on those patients.", [], True
    try:
        before = score_cases(earlier, study, fair, on_progress)
    except SkinsegError:
        return f" It cannot be compared with {name}, which cannot read these cubes.", [], True
    gains = {key: scores[key] - before[key] for key in fair}
    gain = mean_interval(list(gains.values()), [example.patient for example in fair.values()])
    clearly_worse = gain.value < -_OBVIOUS or (gain.value < -_NOTICEABLE and gain.high < 0)
    spread = f" (95 % interval {gain.low:+.3f} to {gain.high:+.3f})" if gain.low < gain.high else ""
    worse = [
        f"{study.case(key).name} ({gains[key]:+.2f})"
        for key in sorted(gains, key=gains.__getitem__)
        if gains[key] < -0.01
    ]
    return f" That is {gain.value:+.3f} against {name}{spread}.", worse[:10], not clearly_worse
