"""What a report is made from: an evaluation, and what its study knows of the scored cases."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from napari_skinseg.errors import SkinsegError
from napari_skinseg.evaluation.band_results import BandCurve
from napari_skinseg.evaluation.specs import REASONS, ReportSpec
from napari_skinseg.evaluation.stored_evaluations import (
    brought_up_to_date,
    fair_reliance,
    main_evaluation,
    read_evaluation,
)
from napari_skinseg.imaging.prediction import NO_LESION, UNSURE
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.reporting.results_table import ResultsTable
from napari_skinseg.study.annotations import read_version
from napari_skinseg.study.disclosure import RARE, common_values, without_folders
from napari_skinseg.study.duplicates import linked_manifest
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_files import MaskVersion
from napari_skinseg.study.patients import roles_of
from napari_skinseg.training.examples import frozen_versions, newest_truths

PREDICTED = "Began as a model’s prediction"
ASSISTED = "Began as the assistant’s outline"
IMPORTED = "Imported from another program"
SIMULATED = "Made by the simulator"
BY_HAND = "Drawn by hand"
UNREADABLE = "Not known, as the mask cannot be read"
NOT_GIVEN = "not given"


class MaskOrigin(NamedTuple):
    """How a mask was made, and whether a person's strokes and clicks shaped it."""

    how: str
    strokes: bool = False
    clicks: bool = False


class Sources:
    """An evaluation, the last curve and reliance, and what the study now knows of their cases.

    `evaluation` lacks the cases that have since been excluded. `facts` has the test set too.
    `names` gives each case's name and its patient's, as the report shows them. `columns` has each
    case's diagnosis and chosen columns, whose values are shown only through `grouped`.
    """

    def __init__(self, study: Study, spec: ReportSpec, on_progress: ProgressCallback) -> None:
        self.study = study
        self.spec = spec
        manifest = linked_manifest(study, on_progress)
        curve = BandCurve.latest(study)
        if curve and spec.evaluation is None and main_evaluation(study) is None:
            whole = curve.evaluation
        else:
            whole = read_evaluation(study, spec.evaluation)
        self.evaluation = brought_up_to_date(study, manifest, whole)
        self.unit = self.evaluation.unit
        self.roles = roles_of(manifest, *(() if whole.cross_validated else whole.seen))
        self.seen_by_starter = roles_of(manifest, whole.baseline_seen).seen
        self.curve = curve and BandCurve(
            evaluation=brought_up_to_date(study, manifest, curve.evaluation)
        )
        self.reliance = fair_reliance(study, manifest)
        self.main = "Cross-validation" if whole.cross_validated else "Scored"
        self.parts = {self.main: self.evaluation}
        if self.evaluation.test:
            self.parts["Test set"] = self.evaluation.test
        self.results = ResultsTable(self.parts)
        self.facts = {key: each for part in self.parts.values() for key, each in part.facts.items()}
        tested = whole.test.facts if whole.test else {}
        self.excluded_since = len(whole.facts) + len(tested) - len(self.facts)
        scored = {key: (each.annotator, each.version) for key, each in self.facts.items()}
        now = newest_truths(study)
        self.removed = scored.keys() & {case.id for case in manifest.removed}
        self.changed = {key for key, truth in scored.items() if now.get(key) != truth}
        self.changed -= self.removed
        self.masks = frozen_versions(study, scored)
        self.origins = {
            key: _origin(self.masks.get(key))
            for key in counting(list(scored), "Reading masks", on_progress)
        }
        self.names = self._names()
        self._diagnoses = self._showable(
            (diagnosis, key)
            for key, facts in self.facts.items()
            for diagnosis in filter(None, [facts.diagnosis, *facts.diagnoses])
        )
        self.columns = self._columns()

    @property
    def sizes_in_mm(self) -> bool:
        """Whether the size of a pixel is known for every case."""
        return all(each.pixel_mm for each in self.facts.values())

    @property
    def units(self) -> str:
        """The title of a column that counts patients, or groups where there are no ids."""
        return f"{self.unit.capitalize()}s"

    def in_order(self, cases: Collection[str]) -> list[str]:
        """As they are numbered, since their order in the study may follow their names or dates."""
        return [key for key in self.names if key in cases]

    def suggested(self, cases: Sequence[str]) -> int:
        """How many of these cases' masks began as a prediction or as the assistant's outline."""
        return sum(self.origins[case].how in (PREDICTED, ASSISTED) for case in cases)

    def diagnosis(self, name: str | None) -> str:
        """A diagnosis or a predicted type, as the report may show it."""
        if self.spec.identified or not name or name in {*self._diagnoses, NO_LESION, UNSURE}:
            return without_folders(name or "")
        return RARE

    def pooled(self, values: Mapping[str, str]) -> dict[str, str]:
        """Values by case id, as the report may show them."""
        shown = self._showable((value, key) for key, value in values.items()) | {""}
        return {
            key: without_folders(value) if value in shown else RARE for key, value in values.items()
        }

    def grouped(self, column: str, cases: Sequence[str]) -> dict[str, list[str]]:
        """These cases by their value in one of the `columns`, with rare values pooled."""
        values = self.columns[column]
        is_safe = column in ("diagnosis", "patient")
        return cases_by_value(values if is_safe else self.pooled(values), cases)

    def is_chosen(self, column: str) -> bool:
        return column.casefold() in map(str.casefold, self.spec.by)

    def _showable(self, pairs: Iterable[tuple[str, str]]) -> set[str]:
        """Of pairs of a value and a case id, the values that need not be pooled."""
        if self.spec.identified:
            return {value for value, _ in pairs}
        return common_values((value, self.roles.patient[key]) for value, key in pairs)

    def _columns(self) -> dict[str, dict[str, str]]:
        titles = {name.casefold(): name for case in self.study.known_cases for name in case.columns}
        own = {
            "diagnosis": {key: self.diagnosis(each.diagnosis) for key, each in self.facts.items()},
            "patient": {key: patient for key, (_, patient) in self.names.items()},
        }
        found = {"diagnosis": own["diagnosis"]}
        for name in map(str.casefold, self.spec.by):
            if name in own:
                found[name] = own[name]
            elif name in titles:
                found[titles[name]] = {key: self._cell(key, name) for key in self.facts}
            elif name != REASONS:
                known = ", ".join([*own, *titles.values()])
                raise SkinsegError(f"The case table has no column '{name}'. It has: {known}.")
        return found

    def _cell(self, case: str, column: str) -> str:
        cells = self.study.case(case).columns.items()
        return next((text for name, text in cells if name.casefold() == column), "")

    def _names(self) -> dict[str, tuple[str, str]]:
        cases = list(map(self.study.case, self.facts))
        if self.spec.identified:
            return {case.id: (case.name, case.patient_id or "") for case in cases}
        cases.sort(key=lambda case: case.token)
        patients = list(dict.fromkeys(self.facts[case.id].patient for case in cases))
        numbers = {patient: at for at, patient in enumerate(patients, 1)}
        return {
            case.id: (f"case {at}", f"{self.unit} {numbers[self.facts[case.id].patient]}")
            for at, case in enumerate(cases, 1)
        }


def cases_by_value(values: Mapping[str, str], cases: Sequence[str]) -> dict[str, list[str]]:
    """The cases by their value, in the order of the values."""
    groups = defaultdict(list)
    for case in cases:
        groups[values.get(case) or NOT_GIVEN].append(case)
    return dict(
        sorted(
            groups.items(), key=lambda group: (group[0] == NOT_GIVEN, group[0] == RARE, group[0])
        )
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
