"""What a report is made from: an evaluation, and what its study knows of the scored cases."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from napari_skinseg.errors import SkinsegError
from napari_skinseg.experiments.band_results import BandCurve, Reliance
from napari_skinseg.experiments.examples import frozen_versions, newest_truths
from napari_skinseg.experiments.results import Evaluation, latest_evaluation
from napari_skinseg.experiments.tuned_settings import changed_settings, tuned_settings
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.study.annotations import read_version
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_files import MaskVersion
from napari_skinseg.study.splits import patient_groups

PREDICTED = "Began as a model’s prediction"
ASSISTED = "Began as the assistant’s outline"
IMPORTED = "Imported from another program"
SIMULATED = "Made by the simulator"
BY_HAND = "Drawn by hand"
UNREADABLE = "Not known, as the mask cannot be read"
NOT_GIVEN = "not given"

_MOST_GROUPS = 12


class MaskOrigin(NamedTuple):
    """How a mask was made, and whether a person's strokes and clicks shaped it."""

    how: str
    strokes: bool = False
    clicks: bool = False


class Sources:
    """The latest evaluation, curve and reliance, with what the study now knows of their cases.

    `evaluation` lacks the cases that have since been excluded. `facts` has the test set
    too. `names` gives each case's name and its patient's, as the report shows them.
    """

    def __init__(self, study: Study, identified: bool, on_progress: ProgressCallback) -> None:
        study.reload()
        self.study = study
        self.identified = identified
        curve = BandCurve.latest(study)
        only_curve = curve and not study.inside("evaluations", "latest.json").exists()
        whole = curve.evaluation if curve and only_curve else latest_evaluation(study)
        self.evaluation = _brought_up_to_date(study, whole)
        if not self.evaluation.facts:
            raise SkinsegError(
                "Every case that was scored has since been excluded. Evaluate again."
            )
        self.curve = curve and BandCurve(evaluation=_brought_up_to_date(study, curve.evaluation))
        self.reliance = Reliance.latest(study)
        self.parts = {"Cross-validation" if whole.cross_validated else "Scored": self.evaluation}
        if self.evaluation.test:
            self.parts["Test set"] = self.evaluation.test
        self.facts = {key: each for part in self.parts.values() for key, each in part.facts.items()}
        tested = whole.test.facts if whole.test else {}
        self.excluded_since = len(whole.facts) + len(tested) - len(self.facts)
        scored = {key: (each.annotator, each.version) for key, each in self.facts.items()}
        now = newest_truths(study)
        self.removed = scored.keys() & {case.id for case in study.manifest.removed}
        self.changed = {key for key, truth in scored.items() if now.get(key) != truth}
        self.changed -= self.removed
        self.masks = frozen_versions(study, scored)
        self.origins = {
            key: _origin(self.masks.get(key))
            for key in counting(list(scored), "Reading masks", on_progress)
        }
        self.names = self._names()

    @property
    def sizes_in_mm(self) -> bool:
        """Whether the size of a pixel is known for every case."""
        return all(each.pixel_mm for each in self.facts.values())

    def suggested(self, cases: Sequence[str]) -> int:
        """How many of these cases' masks began as a prediction or as the assistant's outline."""
        return sum(self.origins[case].how in (PREDICTED, ASSISTED) for case in cases)

    def columns(self) -> dict[str, dict[str, str]]:
        """By column of the case table, each scored case's value in it."""
        titles: dict[str, str] = {}
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for key, facts in self.facts.items():
            own = {"diagnosis": facts.diagnosis or "", "patient": self.names[key][1]}
            for name, value in (*own.items(), *self.study.case(key).columns.items()):
                if name.casefold() != "split":
                    found[titles.setdefault(name.casefold(), name)].setdefault(key, value)
        return dict(found)

    def is_anonymous(self, groups: Mapping[str, Sequence[str]]) -> bool:
        """Whether each value is shared by several patients, and none is a file's path."""
        return len(groups) <= _MOST_GROUPS and all(
            len({self.facts[case].patient for case in cases}) > 1
            and not re.search(r"[\\/].*[\\/]", value)
            for value, cases in groups.items()
            if value != NOT_GIVEN
        )

    def _names(self) -> dict[str, tuple[str, str]]:
        cases = sorted(map(self.study.case, self.facts), key=lambda case: case.token)
        if self.identified:
            return {case.id: (case.name, case.patient or "") for case in cases}
        patients = list(dict.fromkeys(self.facts[case.id].patient for case in cases))
        numbers = {patient: at for at, patient in enumerate(patients, 1)}
        return {
            case.id: (f"case {at}", f"patient {numbers[self.facts[case.id].patient]}")
            for at, case in enumerate(cases, 1)
        }


def cases_by_value(values: Mapping[str, str], cases: Sequence[str]) -> dict[str, list[str]]:
    """The cases by their value, in the order of the values."""
    groups = defaultdict(list)
    for case in cases:
        groups[values.get(case) or NOT_GIVEN].append(case)
    return dict(sorted(groups.items(), key=lambda group: (group[0] == NOT_GIVEN, group[0])))


def _brought_up_to_date(study: Study, stored: Evaluation) -> Evaluation:
    """Without excluded cases, and with the pixel sizes that are known by now."""
    evaluation = stored.without({case.id for case in study.cases if case.excluded})
    _refuse_shared_patients(study, evaluation)
    for part in filter(None, [evaluation, evaluation.test]):
        for key, facts in part.facts.items():
            facts.pixel_mm = study.case(key).pixel_mm
    for row in evaluation.methods:
        if row.tuned is None:
            # Version 0.1 stored neither, so today's defaults stand in for those of that day.
            changed = {"changed": changed_settings(row)}
            row.tuned = tuned_settings(study, row.model_copy(update=changed))
    return evaluation


def _refuse_shared_patients(study: Study, evaluation: Evaluation) -> None:
    """Refuse folds that share a patient, as patient ids that were given since may show."""
    if not evaluation.cross_validated:
        return
    groups = patient_groups(study.known_cases)
    sides: dict[str, tuple[int, str]] = {}
    folds = [*evaluation.folds, *(evaluation.test.folds if evaluation.test else ())]
    for number, fold in enumerate(folds):
        for key in (key for key in fold if key in groups):
            side, first = sides.setdefault(groups[key], (number, key))
            if side != number:
                raise SkinsegError(
                    f"{study.case(first).name} and {study.case(key).name} are now known to be of"
                    " one patient, but were in different folds, so the scores are too good."
                    " Evaluate again, and draw any curve of bands again."
                )


def _origin(version: MaskVersion | None) -> MaskOrigin:
    if version is None:
        return MaskOrigin(UNREADABLE)
    try:
        mask = read_version(version)
    except SkinsegError:
        return MaskOrigin(UNREADABLE)
    kinds = {origin.kind for origin in mask.origins}
    signs = {
        PREDICTED: mask.models,
        ASSISTED: "assistant" in kinds,
        IMPORTED: kinds & {"import", "imported strokes"},
        SIMULATED: "generator" in kinds,
    }
    how = next((how for how, sign in signs.items() if sign), BY_HAND)
    return MaskOrigin(how, "stroke" in kinds, bool(mask.clicks))
