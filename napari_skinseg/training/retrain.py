"""Retrain: fit a new version, and make it current unless it has not learnt or is clearly worse."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.formats.model_cards import CARD, ModelCard
from napari_skinseg.imaging.progress import ProgressCallback, ignore_progress
from napari_skinseg.methods.contract import Example, Fit
from napari_skinseg.methods.devices import with_fallback
from napari_skinseg.methods.fitting import can_continue, fit_model
from napari_skinseg.methods.model import Model
from napari_skinseg.methods.planning import model_spec
from napari_skinseg.methods.registry import find_method
from napari_skinseg.study import versions
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.patients import roles_of, with_links
from napari_skinseg.study.records import Recipe
from napari_skinseg.training.examples import (
    budget_for,
    preparation_for,
    snapshot,
    study_examples,
)
from napari_skinseg.training.held_out import held_out, mean_score
from napari_skinseg.training.specs import TrainingSpec
from napari_skinseg.training.starter_model import seen_by_starter
from napari_skinseg.training.verdict import TrainingRun, judge

# A diagnosis is rare below this share of the cases, and is drawn as often as if it had that share.
_RARE_SHARE = 0.1
# Cases that were labelled or corrected since the last model get about this share of the draws.
_NEW_SHARE = 0.25
_HEAVIEST = 5
_KNOWN_SHARE = 0.6
_AUTOMATIC_KEPT = 3
_LONGER = 4


@dataclass(frozen=True)
class Trained:
    version: int | None
    current: bool
    dice: float | None
    message: str
    can_be_compared: bool


def train(
    study: StudyLike, spec: TrainingSpec | None = None, watch: ProgressCallback = ignore_progress
) -> Trained:
    """Train a new version of the study's model, and score it on held-out patients.

    It becomes the current model unless it has not learnt, or is clearly worse than that one.

    Parameters
    ----------
    study
        Its approved masks and its drafts' strokes are trained on.
    spec
        The method, the length and other settings. The default is what Retrain does, with the
        study's recipe.
    watch
        Called with the progress, several times a second.

    Returns
    -------
    Trained
        The new `version`, whether it is `current`, its held-out `dice` or None, and a `message`.
        An `automatic` one that is no better has no version. `can_be_compared` says whether any
        held-out patient can tell it from the next.

    Examples
    --------
    >>> trained = skinseg.train(skinseg.Study("study"), skinseg.TrainingSpec(steps=2))
    >>> trained.version
    2
    """
    study = as_study(study)
    spec = spec or TrainingSpec()
    with study.exclusively("training"):
        study.reload()
        recipe = spec.recipe(study.manifest.recipe)
        method = find_method(recipe.method)
        options = method.options(recipe.options)
        method.require_weights(options)
        examples, _ = study_examples(study, spec.masks or snapshot(study), watch)
        earlier, notice = with_fallback(lambda: _current_model(study))
        starter_cases = seen_by_starter(study, watch)
        held = set() if recipe.all else held_out(study, examples)
        tests = {key: each for key, each in examples.items() if key in held and each.complete}
        training = {key: each for key, each in examples.items() if key not in held}
        model, fit = _fit(study, spec, recipe, training, tests, earlier, watch)
        if spec.remember:
            changes = options.model_dump(include=set(recipe.options))
            study.update_recipe(**dict(recipe) | {"method": method.name, "options": changes})
        run = TrainingRun(study, spec, recipe, fit, training, tests, starter_cases)
        verdict = judge(run, model, earlier.card if earlier else None)
        model.card = with_links(study.manifest, model.card).model_copy(
            update={
                "scores": {tests[key].fingerprint: each for key, each in verdict.scores.items()},
                "mean_score": mean_score(verdict.scores, tests) if verdict.scores else None,
                "masks": {each.fingerprint: each.mask_key for each in examples.values()},
                "verdict": verdict.for_the_card(),
                "automatic": spec.automatic,
            }
        )
        version = None
        if verdict.takes_over or not spec.automatic:
            version = versions.add_version(study, model.save, verdict.takes_over)
            _drop_old_automatic_versions(study)
    message = f"{verdict.message(version)} {notice}".rstrip()
    return Trained(version, verdict.takes_over, model.card.dice, message, verdict.can_be_compared)


def _current_model(study: Study) -> tuple[Model | None, str]:
    """The model to build on and compare with. If it cannot be loaded, the text says why."""
    if (version := study.manifest.current_model) is None:
        return None, ""
    try:
        return Model.load(versions.model_folder(study, version)), ""
    except SkinsegError as refusal:
        return (
            None,
            f"It could not build on v{version}, or be compared with it. {refusal.problem.cause}",
        )


def _fit(
    study: Study,
    spec: TrainingSpec,
    recipe: Recipe,
    training: Mapping[str, Example],
    tests: Mapping[str, Example],
    earlier: Model | None,
    on_progress: ProgressCallback,
) -> tuple[Model, Fit]:
    if not training:
        raise SkinsegError(
            "Every labelled case belongs to a held-out or test patient. Label another.",
            Remedy("Hold no patient out", "all", value=True),
        )
    options = find_method(recipe.method).options(recipe.options)
    fit = Fit(
        _weighted(list(training.values()), None),
        budget_for(spec, options, len(training)),
        list(tests.values()),
        on_progress,
        study.digest_folder,
        preparation_for(study, recipe),
        study.parts,
    )
    planned = model_spec(recipe.method, recipe.options, fit, study.flat_classes)
    # A stated length asks for a fit that can be repeated and compared, so it starts cold.
    starts_cold = spec.fresh or spec.minutes or spec.steps
    if (
        not starts_cold
        and earlier is not None
        and can_continue(earlier, planned)
        and _is_worth_continuing(earlier.card, fit)
        and not _has_seen(study, earlier.card, tests)
    ):
        budget = budget_for(spec, options, len(training), warm=True)
        if spec.automatic and all(each.is_known_to(earlier.card) for each in fit.examples):
            # With nothing new to take in, only a fit long enough to meet new windows can gain.
            budget = fit.budget.share(_LONGER)
        fit = replace(fit, examples=_weighted(fit.examples, earlier.card), budget=budget)
        return fit_model(planned, fit, study.manifest.risk_order, earlier), fit
    return fit_model(planned, fit, study.manifest.risk_order), fit


def _weighted(examples: Sequence[Example], earlier: ModelCard | None) -> list[Example]:
    """Give more weight to rare diagnoses, and to what a person has taught since `earlier`."""
    counts = Counter(name for example in examples for name in example.diagnoses)
    is_new = [
        earlier is not None and each.is_corrected and not each.is_known_to(earlier)
        for each in examples
    ]
    new_weight = _NEW_SHARE / (1 - _NEW_SHARE) * is_new.count(False) / max(1, sum(is_new))
    weighted = []
    for example, new in zip(examples, is_new, strict=True):
        rarest = min((counts[name] for name in example.diagnoses if name), default=len(examples))
        weight = max(1, _RARE_SHARE * len(examples) / rarest, new_weight if new else 1)
        weighted.append(replace(example, weight=min(_HEAVIEST, round(weight))))
    return weighted


def _is_worth_continuing(earlier: ModelCard, fit: Fit) -> bool:
    """Whether it was properly trained, on most of today's cases."""
    cases = {example.fingerprint for example in fit.examples}
    is_trained = earlier.started_from or earlier.steps >= min(100, (fit.budget.steps or 0) / 2)
    return bool(is_trained) and len(cases & {*earlier.trained_on}) >= _KNOWN_SHARE * len(cases)


def _has_seen(study: Study, card: ModelCard, tests: Mapping[str, Example]) -> bool:
    """Whether it trained on a case that has since been held out, reserved, excluded or removed."""
    trained_on = set(card.trained_on)
    withdrawn = [*(case for case in study.cases if case.excluded), *study.manifest.removed]
    if any(case.recording.fingerprint in trained_on for case in withdrawn):
        return True
    roles = roles_of(study.manifest, card)
    return bool(roles.seen & {*tests, *roles.reserved})


def _drop_old_automatic_versions(study: Study) -> None:
    """Keep only the last few automatic versions, as one for every approval would fill the disk."""
    automatic = [number for number, card in versions.model_cards(study).items() if card.automatic]
    for number in set(automatic[:-_AUTOMATIC_KEPT]) - {study.manifest.current_model}:
        folder = versions.model_folder(study, number)
        with suppress(OSError):
            (folder / CARD).unlink()
            shutil.rmtree(folder)
