"""Correcting a study: its cases, its settings and its names."""

from typing import Annotated, Any

from pydantic import BeforeValidator, model_validator

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.spec import Pairs, Spec, option
from napari_skinseg.formats.text import abbreviate_list, pluralise
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.operations.operation import Change, Choices, Outcome, Runner, operation
from napari_skinseg.study.folder import Study


class CasesSpec(Spec):
    cases: tuple[str, ...] = option(
        ..., "The cases, as status lists them.", "ID...", is_argument=True, form="absent"
    )

    def ids(self, study: Study) -> list[str]:
        return [study.find_case(name).id for name in self.cases]


class CaseEditSpec(CasesSpec):
    fields: Pairs = option(
        {},
        "id, patient, diagnosis, lesion, date, split, pixel_mm, flag, assigned, or a column of the"
        " case table. An empty value clears it.",
        "FIELD=VALUE",
        flag="set",
        form="absent",
    )
    lesion: int | None = option(
        None, "Set the lesion id or diagnosis of the Nth lesion only.", "N", ge=1, form="absent"
    )
    exclude: str | None = option(
        None, "Leave out of training, scores and exports.", "REASON", title="exclude, because"
    )
    include: bool = option(False, "Undo an exclusion.", form="absent")
    remove: bool = option(False, "Take out of the study. No file is deleted.", form="absent")
    restore: bool = option(False, "Undo a removal.", form="absent")

    @model_validator(mode="after")
    def _is_one_request(self) -> CaseEditSpec:
        if (self.exclude is not None) + self.include + self.remove + self.restore > 1:
            raise SkinsegError("Choose one of exclude, include, remove and restore.")
        if self.exclude is not None and not self.exclude.strip():
            raise SkinsegError("Give a reason for the exclusion, as the report counts it.")
        return self


def _check_edit(study: Study, spec: CaseEditSpec) -> None:
    from napari_skinseg.study.tidying import check_edit

    if spec.lesion is None:
        check_edit(study, spec.ids(study), spec.fields)


@operation(CaseEditSpec, "Cases", check=_check_edit)
def case(study: Study, spec: CaseEditSpec, _: ProgressCallback) -> Outcome:
    """Show, edit, exclude or remove cases."""
    from napari_skinseg.study import tidying
    from napari_skinseg.study.lesions import edit_lesion

    ids = spec.ids(study)
    changes = dict(spec.fields)
    if spec.lesion is not None:
        own = {"name" if field == "lesion" else field: text for field, text in changes.items()}
        for case_id in ids:
            edit_lesion(study, case_id, spec.lesion, **own)
        changes = {}
    if spec.exclude or spec.include:
        changes["excluded"] = spec.exclude or ""
    if changes:
        tidying.edit_cases(study, ids, **changes)
    if spec.remove:
        tidying.remove_cases(study, ids)
    if spec.restore:
        tidying.restore_cases(study, ids)
    return Outcome(listing=_case_rows(study, ids), change=Change.CASES, cases=tuple(ids))


def _case_rows(study: Study, ids: list[str]) -> list[list[Any]]:
    removed = {each.id for each in study.manifest.removed}
    rows: list[list[Any]] = [["id", "patient", "date", "lesion", "diagnosis", "split", ""]]
    for each in map(study.case, ids):
        state = f"excluded: {each.excluded}" if each.excluded else ""
        if each.id in removed:
            state = "removed"
        split = "test" if each.test else "train"
        rows += [
            [each.name, each.patient, each.date, lesion.name, lesion.diagnosis, split, state]
            for lesion in each.lesions
        ]
    return rows


_Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda typed: [typed] if isinstance(typed, str) else typed)
]


class SettingsSpec(Spec):
    lead: str | None = option(
        None, "The annotator whose masks are the truth.", "NAME", title="lead annotator"
    )
    risk_order: str | None = option(
        None, "Diagnoses, riskiest first.", "A,B,...", title="diagnoses, riskiest first"
    )
    add_class: _Names = option((), "A further class, such as ink.", "NAME", title="add a class")
    add_part: _Names = option(
        (), "A part of a lesion, or a class to make one.", "NAME", title="add a part"
    )
    remove_class: _Names = option((), "An added class that no mask uses.", "NAME", form="absent")
    rename_class: Pairs = option({}, "An added class.", "OLD=NEW", form="absent")
    rename_annotator: Pairs = option(
        {}, "A name that is taken merges the two.", "OLD=NEW", form="absent"
    )
    rename_diagnosis: Pairs = option(
        {}, "A spelling in use merges the two.", "OLD=NEW", form="absent"
    )
    pixel_mm: float | None = option(
        None, "The size of a pixel, in every case.", "MM", ge=1e-6, form="absent"
    )
    margin_mm: float | None = option(
        None, "A line at this distance round each lesion; 0 is none.", "MM", form="absent"
    )


def _settings_choices(study: Study) -> dict[str, Choices]:
    lead = study.annotator_name(study.manifest.lead_annotator)
    return {
        "lead": Choices({each.name: each.name for each in study.people}, lead),
        "risk_order": Choices(None, ", ".join(study.manifest.risk_order)),
    }


def _lead_change(study: Study, spec: SettingsSpec, _: int = 0) -> str:
    from napari_skinseg.study.annotators import lead_change

    is_same = spec.lead in (None, study.annotator_name(study.manifest.lead_annotator))
    return "" if is_same else lead_change(study, spec.lead or "")


@operation(
    SettingsSpec,
    "Settings",
    reveals="the study's settings, which name its diagnoses",
    choices=_settings_choices,
    forecast=_lead_change,
)
def configure(study: Study, spec: SettingsSpec, _: ProgressCallback) -> Outcome:
    """Show or change a study's settings."""
    from napari_skinseg.study import annotations, annotators, label_classes, margins, tidying

    lines: list[str] = []
    if spec.margin_mm is not None:
        margins.set_margin(study, spec.margin_mm)
    for old, new in spec.rename_annotator.items():
        lines += [f"{old} is now {new}.", *annotators.rename_annotator(study, old, new)]
    for old, new in spec.rename_class.items():
        label_classes.rename_class(study, old, new)
        lines.append(f"{old} is now {new}.")
    for old, new in spec.rename_diagnosis.items():
        count = tidying.rename_diagnosis(study, old, new)
        lines.append(f"{count} {'case now has' if count == 1 else 'cases now have'} '{new}'.")
    for name in spec.remove_class:
        label_classes.remove_class(study, name)
    for name in spec.add_class:
        study.add_class(name)
    lines += [_add_part(study, name) for name in spec.add_part]
    lines.append(_lead_change(study, spec))
    order = None if spec.risk_order is None else spec.risk_order.split(",")
    study.configure(spec.lead, order, spec.pixel_mm)
    if spec.lead:
        for each in study.cases:
            annotations.follow_lesions(study, each.id)
    listing: list[list[Any]] = [
        ["lead annotator", study.annotator_name(study.manifest.lead_annotator)],
        ["annotators", ", ".join(each.name for each in study.people)],
        ["risk order", ", ".join(study.manifest.risk_order) or None],
        ["classes", ", ".join(f"{value}={name}" for value, name in study.classes.items())],
        ["parts of a lesion", ", ".join(study.parts.values()) or None],
        ["margin (mm)", study.manifest.margin_mm],
    ]
    if spec.margin_mm:
        lines += margins.without_margin(study)
    message = "\n".join(filter(None, lines)) or ("The settings are saved." if spec.stated() else "")
    return Outcome(message, listing=listing, change=Change.STUDY)


def _add_part(study: Study, name: str) -> str:
    from napari_skinseg.study.label_classes import make_part

    if study.class_named(name) in study.flat_classes:
        changed = [each.name for each in make_part(study, name)]
        return (
            f"The class '{name}' is now a part of a lesion. The approved lesion has grown in"
            f" {abbreviate_list(changed) or 'no case'}. Earlier scores were made without it."
        )
    study.add_class(name, part=True)
    return (
        f"Added the part '{name}'. Masks that are approved already say nothing of it until you"
        " approve them again."
    )


class OwnNameSpec(Spec):
    old: str
    new: str = option("", "Your masks stay yours.", title="your name")


def _check_free(study: Study, spec: OwnNameSpec) -> None:
    if study.annotator_named(spec.new) not in (None, study.annotator_named(spec.old)):
        raise SkinsegError(f"Someone else is called {spec.new}. Choose another name.")


@operation(OwnNameSpec, "Your name", check=_check_free, has_command=False)
def correct_name(study: Study, spec: OwnNameSpec, on_progress: ProgressCallback) -> Outcome:
    """Correct the spelling of your own name."""
    return configure.run(study, SettingsSpec(rename_annotator={spec.old: spec.new}), on_progress)


class LesionNamesSpec(CasesSpec):
    """`names` holds the fields of each lesion, by its number in the mask of these `labels`."""

    labels: Any
    names: dict[int, dict[str, str]]


@operation(LesionNamesSpec, "Lesions", reveals="the diagnoses", has_command=False)
def name_lesions(study: Study, spec: LesionNamesSpec, _: ProgressCallback) -> Outcome:
    """Give the lesions on screen their ids and diagnoses."""
    from napari_skinseg.study.lesions import name_lesions

    (case_id,) = spec.ids(study)
    name_lesions(study, study.case(case_id), spec.labels, spec.names)
    return Outcome(change=Change.CASES, cases=(case_id,))


class CalibrationSpec(CasesSpec):
    reading: dict[str, Any]


@operation(CalibrationSpec, "Calibration", runner=Runner.TASK, has_command=False)
def calibrate(study: Study, spec: CalibrationSpec, _: ProgressCallback) -> Outcome:
    """Give cases other references, or a white tile."""
    from napari_skinseg.formats.reading_options import Reading
    from napari_skinseg.study.cubes import recalibrate

    recalibrate(study, spec.ids(study), Reading(**spec.reading))
    message = f"Calibration changed for {pluralise(len(spec.cases), 'case')}."
    return Outcome(message, change=Change.STUDY)


class ConsensusSpec(CasesSpec):
    pass


@operation(ConsensusSpec, "Consensus", reveals="the consensus, which shows the others' work")
def consensus(study: Study, spec: ConsensusSpec, _: ProgressCallback) -> Outcome:
    """Draft the majority's mask of cases, for a person to settle and approve in the window."""
    from napari_skinseg.study.agreement import make_consensus

    lines = []
    problems = []
    for name in spec.cases:
        try:
            lines.append(f"{name}: a draft, with {make_consensus(study, name):,} tied pixels.")
        except SkinsegError as refusal:
            problems.append(refusal.problem)
    study.announce_change()
    return Outcome("\n".join(lines), left_out=tuple(problems), change=Change.STUDY)
