"""Whether a new model has learnt, how it compares with the current one, and saying so."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.model_cards import ModelCard
from napari_skinseg.formats.text import abbreviate_list, pluralise
from napari_skinseg.imaging.classes import BACKGROUND, LESION, SKIN
from napari_skinseg.methods.contract import Example, Fit
from napari_skinseg.methods.devices import device_notice
from napari_skinseg.methods.lesion_types import examples_with_types
from napari_skinseg.methods.mask_summary import summarise
from napari_skinseg.methods.model import Model
from napari_skinseg.methods.registry import changed_settings
from napari_skinseg.methods.scans import merges_background
from napari_skinseg.methods.weights import TEXTURE_ENCODER
from napari_skinseg.scoring.intervals import is_mostly_negative, mean_over_patients
from napari_skinseg.scoring.metrics import lesion_dice
from napari_skinseg.study import versions
from napari_skinseg.study.choices import chosen_on, tuned_settings
from napari_skinseg.study.folder import Study
from napari_skinseg.study.patients import roles_of
from napari_skinseg.study.predictions import DISPUTED_DICE
from napari_skinseg.study.records import Recipe
from napari_skinseg.study.splits import FEWEST_TO_HOLD_OUT
from napari_skinseg.training.held_out import (
    Predicting,
    mean_score,
    predict_cases,
    score_cases,
    score_parts,
)
from napari_skinseg.training.specs import TrainingSpec
from napari_skinseg.training.starter_model import starter_for

# The Dice that shows that a model has learnt, and that a fit which was cut short must reach.
_LEARNT = 0.5
_LEARNT_IF_CUT_SHORT = 0.85
_CUT_SHORT_SHARE = 0.25
_CASES_CHECKED = 6
# A drop in Dice is clear if the patients agree on it, or if it is so large that they need not.
_AGREED_DROP = 0.05
_LARGE_DROP = 0.2
# Less does not show in a score, and a mask that is this close to a model's outline is that outline.
_NEGLIGIBLE = 0.001

_PartScores = dict[str, dict[int, dict[str, float]]]
"""By case id, part and metric."""


@dataclass(frozen=True)
class TrainingRun:
    """What a model was trained on, and the held-out cases that it is scored on, by case id."""

    study: Study
    spec: TrainingSpec
    recipe: Recipe
    fit: Fit
    training: Mapping[str, Example]
    held_out: Mapping[str, Example]
    seen_by_starter: Collection[str]

    def score(self, model: Predicting, cases: Iterable[str]) -> dict[str, float]:
        examples = {key: self.example(key) for key in cases}
        return score_cases(model, self.study, examples, self.fit.on_progress)

    def example(self, key: str) -> Example:
        return self.held_out.get(key) or self.training[key]

    def with_lesion(self, cases: Iterable[str]) -> list[str]:
        return [key for key in cases if LESION in summarise(self.fit, self.example(key)).values]


@dataclass(frozen=True)
class Verdict:
    """Whether a new model becomes the current one, and why. `scores` are by case id.

    The `explanation` and the `caveat` are stored with the model, so only `about_cases` names any.
    """

    takes_over: bool
    can_be_compared: bool
    outcome: str
    scores: dict[str, float]
    explanation: str
    caveat: str
    about_cases: str

    def message(self, version: int | None) -> str:
        name = f"Model v{version}" if version else "The new model"
        return _joined(f"{name} {self.outcome}.", self.explanation, self.about_cases)

    def for_the_card(self) -> str:
        return _joined(self.explanation, self.caveat)


@dataclass(frozen=True)
class _Comparison:
    """`gain` is None if no held-out patient can tell the two models apart."""

    sentence: str = ""
    gain: float | None = None
    is_clearly_worse: bool = False
    copied: frozenset[str] = frozenset()


def judge(run: TrainingRun, model: Model, earlier: ModelCard | None) -> Verdict:
    """Judge a model against the current one, whose card is `earlier`."""
    tested, parts = _test(run, model)
    scores = {key: tested[key] for key in run.with_lesion(tested)}
    failure, checked = _failure_to_learn(run, model, scores)
    comparison = _compare(run, earlier, scores) if earlier else _against_starter(run, scores)
    unfair = {*comparison.copied, *(run.seen_by_starter if model.card.from_starter else ())}
    fair = {key: score for key, score in scores.items() if key not in unfair}
    fault = "has not learnt" if failure else _shortfall(run, model, earlier, comparison)
    stays = f"v{run.study.manifest.current_model} stays current" if earlier else "it is not used"
    explanation = _joined(
        failure,
        _score_sentence(run, fair),
        comparison.sentence,
        *(_part_sentence(run, model, value, parts) for value in run.fit.parts),
        _tuned_sentence(run, model, fair),
        _healthy_sentence([score for key, score in tested.items() if key not in scores]),
        _background_sentence(run, model),
        _types_sentence(run, model),
        _preparation_sentence(model),
    )
    wrong = _wrong_sentence(run, tested | checked)
    return Verdict(
        takes_over=not fault,
        can_be_compared=bool(scores.keys() - comparison.copied),
        outcome=f"{fault}, so {stays}" if fault else "is now current",
        scores=fair,
        explanation=explanation,
        caveat=_caveat(run, fair),
        about_cases=_joined(wrong, _range_sentence(run, model), device_notice()),
    )


def is_clearly_worse(gains: Sequence[float], patients: Sequence[str]) -> bool:
    """Whether these changes in Dice, one for each case, are a drop that chance does not explain."""
    do_agree = len(set(patients)) > 1 and is_mostly_negative(gains, patients)
    return mean_over_patients(gains, patients) < -(_AGREED_DROP if do_agree else _LARGE_DROP)


def _test(run: TrainingRun, model: Model) -> tuple[dict[str, float], _PartScores]:
    """The lesion Dice and the parts' scores of the held-out cases that no model drew."""
    tests = {key: each for key, each in run.held_out.items() if each.drawn_by != "model"}
    lesions = {}
    parts = {}
    for key, found, valid_mask, _ in predict_cases(
        model, run.study, tests, run.fit.on_progress, with_type=False
    ):
        lesions[key] = lesion_dice(tests[key].targets() * valid_mask, found.labels)
        parts[key] = score_parts(tests[key], found, valid_mask) if model.card.parts else {}
    return lesions, parts


def _shortfall(
    run: TrainingRun, model: Model, earlier: ModelCard | None, comparison: _Comparison
) -> str:
    """Why a model that has learnt does not take over, or nothing."""
    known_parts = versions.class_table(run.study, earlier).values() if earlier else ()
    if not run.spec.automatic or model.card.parts.keys() - set(known_parts):
        return "is clearly worse" if comparison.is_clearly_worse else ""
    if comparison.gain is not None:
        return "" if comparison.gain > _NEGLIGIBLE else "is no better"
    is_known = earlier and all(each.is_known_to(earlier) for each in run.training.values())
    return "had nothing new to learn" if is_known else ""


def _failure_to_learn(
    run: TrainingRun, model: Model, scores: Mapping[str, float]
) -> tuple[str, dict[str, float]]:
    """Why the model cannot be used, or nothing, and the scores of any training cases checked."""
    steps = model.card.steps
    is_stated = run.spec.steps or run.spec.minutes
    budget = run.fit.budget
    ran_out = budget.seconds is not None and model.card.seconds > 0.8 * budget.seconds
    is_cut_short = not is_stated and ran_out and steps < _CUT_SHORT_SHARE * (budget.steps or 0)
    least = _LEARNT_IF_CUT_SHORT if is_cut_short else _LEARNT
    if scores and fmean(scores.values()) >= least and _beats_all_lesion(run, scores):
        return "", {}
    keys = run.with_lesion(run.training)
    checked = run.score(model, keys[:: math.ceil(len(keys) / _CASES_CHECKED)])
    dice = fmean(checked.values())
    is_useful = _beats_all_lesion(run, checked)
    if is_useful and dice >= least:
        return "", checked
    if is_cut_short:
        remedy = (
            f"The computer was busy or is slow, and it took only {steps} of its {budget.steps}"
            f" steps. Close other programs and retrain, or state {budget.steps} steps."
        )
    elif is_stated:
        remedy = f"It took {pluralise(steps, 'step')}. Train for longer."
    else:
        remedy = "Check that the masks fit their pictures, or train for more minutes."
    useless = "" if is_useful else ", which is no better than calling everything lesion"
    return f"On its own training cases its lesion Dice is {dice:.3f}{useless}. {remedy}", checked


def _beats_all_lesion(run: TrainingRun, scores: Mapping[str, float]) -> bool:
    """Calling everything lesion scores well where lesions fill the picture."""
    masks = (run.example(key).targets() for key in scores)
    trivial = fmean(lesion_dice(mask, np.full_like(mask, LESION)) for mask in masks)
    # Strokes of lesion alone cannot be beaten.
    return trivial == 1 or fmean(scores.values()) > trivial + 0.1 * (1 - trivial)


def _compare(run: TrainingRun, earlier: ModelCard, scores: Mapping[str, float]) -> _Comparison:
    if not scores:
        return _Comparison()
    name = f"v{run.study.manifest.current_model}"
    seen = roles_of(run.study.manifest, earlier).seen
    if not scores.keys() - seen:
        return _Comparison(f"It cannot be compared with {name}, which trained on those patients.")
    try:
        before = _earlier_scores(run, earlier, [key for key in scores if key not in seen])
    except SkinsegError:
        return _Comparison(f"It cannot be compared with {name}, which cannot read these cubes.")
    copied = frozenset(
        key
        for key, score in before.items()
        if score >= 1 - _NEGLIGIBLE and not run.held_out[key].is_known_to(earlier)
    )
    gains = {key: scores[key] - score for key, score in before.items() if key not in copied}
    if not gains:
        return _Comparison(f"It cannot be compared with {name} on those.", copied=copied)
    gain = mean_score(gains, run.held_out)
    is_worse = is_clearly_worse(list(gains.values()), [run.held_out[key].patient for key in gains])
    return _Comparison(
        f"The change in Dice against {name} is {gain:+z.3f}.", gain, is_worse, copied
    )


def _earlier_scores(run: TrainingRun, earlier: ModelCard, keys: list[str]) -> dict[str, float]:
    """Score the current model. A stored score stands while the cube and mask are unchanged."""
    stored = {
        key: earlier.scores[each.fingerprint]
        for key in keys
        if (each := run.held_out[key]).fingerprint in earlier.scores and each.is_known_to(earlier)
    }
    if unscored := [key for key in keys if key not in stored]:
        # Loaded anew, as the graphics card that it was on may have failed since.
        folder = versions.model_folder(run.study, versions.current_version(run.study))
        stored |= run.score(Model.load(folder), unscored)
    return stored


def _against_starter(run: TrainingRun, scores: Mapping[str, float]) -> _Comparison:
    ours = {key: score for key, score in scores.items() if key not in run.seen_by_starter}
    if not ours:
        return _Comparison("It cannot be compared with the starter yet.")
    starter = starter_for(run.study, run.fit.on_progress)
    theirs = mean_score(run.score(starter, ours), run.held_out)
    gain = mean_score(ours, run.held_out) - theirs
    verb = "beats" if gain > _NEGLIGIBLE else "does not beat"
    sentence = f"It {verb} the starter, which scores {theirs:.3f}."
    # Masks that the starter helped to draw favour it, so they decide nothing.
    is_fair = all(run.held_out[key].drawn_by == "person" for key in ours)
    favour = "" if is_fair else "That favours the starter, which helped to draw the masks."
    return _Comparison(_joined(sentence, favour), gain if is_fair else None)


def _wrong_sentence(run: TrainingRun, scores: Mapping[str, float]) -> str:
    wrong = sorted((key for key in scores if scores[key] < DISPUTED_DICE), key=scores.__getitem__)
    listed = abbreviate_list(f"{run.example(key).name} ({scores[key]:.2f})" for key in wrong)
    return f"It still gets these wrong: {listed}." if wrong else ""


def _score_sentence(run: TrainingRun, scores: Mapping[str, float]) -> str:
    if run.recipe.all:
        return "No patient was held out, so it has no score."
    if not run.held_out:
        return (
            f"No score: that takes at least {FEWEST_TO_HOLD_OUT} patients with approved masks that"
            " no model of the study drew."
        )
    if not scores:
        if not run.with_lesion(run.held_out):
            return "No score: no held-out case shows a lesion."
        if any(key in run.seen_by_starter for key in run.held_out):
            return "No score: the held-out images are public ones that the starter trained on."
        return "No score: a model of the study drew the held-out masks."
    scored = [run.held_out[key] for key in scores]
    patients = pluralise(len({example.patient for example in scored}), "held-out patient")
    kind = " (synthetic data)" if any(example.synthetic for example in scored) else ""
    return f"Lesion Dice {mean_score(scores, run.held_out):.3f} on {patients}{kind}."


def _part_sentence(run: TrainingRun, model: Model, value: int, parts: _PartScores) -> str:
    name = f"the part '{run.fit.parts[value]}'"
    if value not in model.card.parts:
        return f"It does not find {name}, as no approved training case shows it."
    scores = {key: each[value] for key, each in parts.items() if value in each}
    shown = {
        key: each["dice"] for key, each in scores.items() if not math.isnan(each["sensitivity"])
    }
    without = [each["dice"] for key, each in scores.items() if key not in shown]
    lacking = pluralise(len(without), "held-out case")
    false = (
        f"It wrongly finds that part in {without.count(0) or 'none'} of the {lacking} without it."
    )
    if shown:
        patients = pluralise(len({run.held_out[key].patient for key in shown}), "held-out patient")
        score = f"The Dice of {name} is {mean_score(shown, run.held_out):.3f} on {patients}."
    else:
        score = f"It has learnt {name}, but no held-out case can score that."
    return _joined(score, false if without else "")


def _caveat(run: TrainingRun, scored: Collection[str]) -> str:
    assisted = sum(run.held_out[key].drawn_by == "assistant" for key in scored)
    drawn = (
        f"The starter helped to draw {assisted} of the held-out masks, which flatters the scores."
    )
    chosen = "Keep learning chose it by its score, so that is a little optimistic."
    return _joined(drawn if assisted else "", chosen if scored and run.spec.automatic else "")


def _tuned_sentence(run: TrainingRun, model: Model, scored: Collection[str]) -> str:
    card = model.card
    changed = changed_settings(card.method, card.options)
    choosers = chosen_on(run.study, card.method, changed, card.preparation.bands)
    tuned = ", ".join(tuned_settings(run.study.manifest, choosers, scored))
    return (
        f"That is optimistic, as held-out patients helped to choose its {tuned}." if tuned else ""
    )


def _healthy_sentence(scores: Sequence[float]) -> str:
    if not scores:
        return ""
    false = sum(each < 1 for each in scores)
    return f"It finds a lesion in {false} of the {len(scores)} held-out cases that have none."


def _background_sentence(run: TrainingRun, model: Model) -> str:
    if SKIN not in model.card.classes:
        return "No skin is labelled, so it cannot call anything skin. Paint some, and retrain."
    marked = (BACKGROUND in summarise(run.fit, each).values for each in run.training.values())
    if not (merges_background(model.card) and any(marked)):
        return ""
    return "It cannot tell background from skin until some skin is painted with the brush too."


def _preparation_sentence(model: Model) -> str:
    steps = model.card.preparation
    is_prepared = model.card.scale != "photograph" and (steps.selects or steps.transforms)
    return _joined(steps.sentence(), steps.skipped_filter()) if is_prepared else ""


def _types_sentence(run: TrainingRun, model: Model) -> str:
    needs_weights = model.segmenter.options.uses_texture(model.card.scale == "photograph")
    if model.types or not (needs_weights and examples_with_types(run.fit.examples)):
        return ""
    return (
        f"It gives no lesion types, because the weights {TEXTURE_ENCODER} could not be downloaded."
        " Retrain once while online, or see 'Working offline' in the manual."
    )


def _range_sentence(run: TrainingRun, model: Model) -> str:
    """Names the case that cost the model some bands."""
    cases = [run.study.case(key) for key in (*run.training, *run.held_out)]
    ranges = {case.name: ends for case in cases if (ends := case.recording.wavelength_range)}
    used = model.card.wavelengths
    if not (ranges and used) or model.card.preparation.selects:
        return ""
    low, high = np.median(list(ranges.values()), 0)
    if used[-1] - used[0] > high - low - 1:
        return ""
    name = min(ranges, key=lambda name: ranges[name][1] - ranges[name][0])
    return f"It uses only {used[0]:.0f} to {used[-1]:.0f} nm, because {name} covers no more."


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
