"""A study's evaluations by number, and what still holds of one after the study has changed."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.evaluation.band_results import Reliance
from napari_skinseg.evaluation.fold_results import MethodResult
from napari_skinseg.evaluation.results import FORMAT, Evaluation
from napari_skinseg.formats.model_cards import SeenCases
from napari_skinseg.formats.text import pluralise
from napari_skinseg.methods.registry import changed_settings
from napari_skinseg.storage import read_record, write_text
from napari_skinseg.study.choices import chosen_on, tuned_settings
from napari_skinseg.study.disclosure import anonymous_class
from napari_skinseg.study.folder import Study
from napari_skinseg.study.patients import roles_of
from napari_skinseg.study.preparing import as_applied
from napari_skinseg.study.records import Manifest
from napari_skinseg.study.versions import model_cards


class _Row(BaseModel):
    method: str


class _Heading(BaseModel):
    """The part of a stored evaluation that tells it from the others."""

    created: str
    cross_validated: bool
    folds: list[list[str]]
    rows: list[_Row]

    def __str__(self) -> str:
        methods = ", ".join(dict.fromkeys(row.method for row in self.rows))
        kind = (
            f"{len(self.folds)}-fold cross-validation" if self.cross_validated else "stored model"
        )
        cases = pluralise(sum(map(len, self.folds)), "case")
        return f"{self.created[:10]}, {methods}, {kind}, {cases}"


def store_evaluation(study: Study, evaluation: Evaluation) -> None:
    """Add it to the study's evaluations, and give it its number."""
    evaluation.number = max(_paths(study), default=0) + 1
    path = study.inside("evaluations", f"{evaluation.number}.json")
    write_text(path, evaluation.model_dump_json())


def evaluation_titles(study: Study) -> dict[int, str]:
    """By number and oldest first, a line about each evaluation that can be read."""
    titles = {}
    for number, path in _paths(study).items():
        with suppress(SkinsegError):
            titles[number] = str(read_record(path, _Heading, FORMAT))
    return titles


def main_evaluation(study: Study) -> int | None:
    """The number of the newest cross-validation, or if there is none of the newest evaluation."""
    paths = _paths(study)
    for number in reversed(paths):
        try:
            if read_record(paths[number], _Heading, FORMAT).cross_validated:
                return number
        except SkinsegError:
            return number  # Reading it says what is wrong, and no older one takes its place.
    return max(paths, default=None)


def read_evaluation(study: Study, number: int | None = None) -> Evaluation:
    """That evaluation as it was stored, or by default the main one."""
    paths = _paths(study)
    if not paths:
        raise SkinsegError(
            f"{study.folder} has not been evaluated yet.",
            Remedy("Cross-validate it", operation="evaluate"),
        )
    number = main_evaluation(study) if number is None else number
    if number not in paths:
        raise SkinsegError(
            f"{study.folder} has no evaluation {number}.",
            Remedy("Choose another", "evaluation", "N"),
        )
    return read_record(paths[number], Evaluation, FORMAT)


def recent_results(study: Study) -> str:
    """In words, the main evaluation and any later score of a stored model."""
    if (main := main_evaluation(study)) is None:
        return ""
    results = []
    for number in sorted({main, max(_paths(study))}):
        try:
            evaluation = brought_up_to_date(study, study.manifest, read_evaluation(study, number))
        except SkinsegError as problem:
            results.append(str(problem))
            continue
        kind = "Cross-validated" if evaluation.cross_validated else "Scored"
        results.append(f"{kind} on {evaluation.created[:10]}.\n{evaluation.message()}")
    return "\n\n".join(results)


def brought_up_to_date(study: Study, manifest: Manifest, stored: Evaluation) -> Evaluation:
    """Without the cases that are excluded by now, with today's patients, classes and pixel sizes.

    It is refused if a scored patient has turned out to have trained the model that scored them.
    """
    evaluation = stored.without({case.id for case in manifest.known_cases if case.excluded})
    if not evaluation.facts:
        raise SkinsegError("Every case that was scored has since been excluded. Evaluate again.")
    roles = roles_of(manifest)
    for part, before in zip([evaluation, evaluation.test], [stored, stored.test], strict=True):
        if part is None or before is None:
            continue
        for fold, seen in zip(part.folds, _seen_by_folds(study, stored, before), strict=True):
            _refuse_if_seen(study, roles_of(manifest, seen).seen.intersection(fold))
        if roles_of(manifest, part.baseline_seen).seen & part.facts.keys():
            part.baseline = None
        _rename_classes(manifest, part)
        for key, facts in part.facts.items():
            case = study.case(key)
            facts.patient = roles.patient[key]
            facts.has_id = key in roles.with_id
            facts.pixel_mm = case.pixel_mm
            facts.size = case.size
        for row in part.rows:
            row.preparation = as_applied(study, row.preparation)
            _mark_tuned(study, manifest, part, row)
    return evaluation


def fair_reliance(study: Study, manifest: Manifest) -> Reliance | None:
    """The last reliance, on those of its cases that may still score its model."""
    if (stored := Reliance.latest(study)) is None:
        return None
    if (seen := stored.seen or model_cards(study).get(stored.version)) is None:
        return None
    roles = roles_of(manifest, seen)
    cases = stored.cases or stored.patients
    fair = (roles.trainable | roles.tests) - roles.seen
    kept = [at for at, key in enumerate(cases) if key in fair]
    changes = {
        "cases": [cases[at] for at in kept],
        "patients": [roles.patient[cases[at]] for at in kept],
        "drops": [[drops[at] for at in kept] for drops in stored.drops],
    }
    return stored.model_copy(update=changes) if kept else None


def _paths(study: Study) -> dict[int, Path]:
    """Oldest first. Releases before 0.3 kept only one, which is number 0."""
    found = {
        0 if path.stem == "latest" else int(path.stem): path
        for path in study.inside("evaluations").glob("*.json")
        if path.stem == "latest" or path.stem.isdecimal()
    }
    return dict(sorted(found.items()))


def _seen_by_folds(study: Study, whole: Evaluation, part: Evaluation) -> list[SeenCases]:
    """For an earlier release's cross-validation, it is taken to be the other folds."""
    if part.seen:
        return part.seen
    trained = whole.facts.keys() if whole.cross_validated else set[str]()
    return [
        SeenCases(trained_on=[study.case(key).recording.fingerprint for key in trained - set(fold)])
        for fold in part.folds
    ]


def _refuse_if_seen(study: Study, cases: set[str]) -> None:
    if cases:
        raise SkinsegError(
            f"{study.case(min(cases)).name} and a case that trained its model are now known to be"
            " of one patient, but were in different folds or sets, so the scores are too good."
            " Evaluate again, and draw any curve of bands again."
        )


def _rename_classes(manifest: Manifest, part: Evaluation) -> None:
    # Several classes may have had one name. The oldest that is still there comes first.
    unmatched = sorted(manifest.classes, key=lambda label: label.removed)
    names = {name: name for name in part.parts + part.classes}
    for name in names:
        was_part = name in part.parts
        possible = (each for each in unmatched if each.part or not was_part)
        if label := next((each for each in possible if each.was_called(name)), None):
            if label.part and not was_part and part.cases_with_class(name):
                raise SkinsegError(
                    f"The class '{name}' has become a part of a lesion, so these scores are of"
                    " other outlines. Evaluate again."
                )
            names[name] = anonymous_class(label).name
            unmatched.remove(label)
    part.classes = [names[name] for name in part.classes]
    part.parts = [names[name] for name in part.parts]
    for result in (result for row in part.all_rows for result in row.cases.values()):
        result.scores = {names[name]: scores for name, scores in result.scores.items()}
        result.false_parts = [names[name] for name in result.false_parts]


def _mark_tuned(study: Study, manifest: Manifest, part: Evaluation, row: MethodResult) -> None:
    if row.tuned is None:
        # Version 0.1 stored neither, so today's defaults stand in for those of that day.
        changed = changed_settings(row.method, row.options)
        row.chosen_on = chosen_on(study, row.method, changed, row.preparation.bands)
    found = tuned_settings(manifest, row.chosen_on, part.facts)
    row.tuned = list(dict.fromkeys([*(row.tuned or ()), *found]))
