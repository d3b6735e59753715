"""Commands that correct a study: its cases, its settings and its names."""

from typing import Annotated

from typer import Argument, Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.terminal import fail_if, print_json, print_table, printable
from napari_skinseg.errors import SkinsegError
from napari_skinseg.study.folder import Study

_Cases = Annotated[list[str], Argument(metavar="ID...", help="The cases, as status lists them.")]


def case(
    study: p.StudyFolder,
    cases: _Cases,
    fields: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="FIELD=VALUE",
            help="id, patient, diagnosis, lesion, date, split, pixel_mm, flag, assigned, or a"
            " column of the case table. An empty value clears it.",
        ),
    ] = None,
    lesion: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Set the lesion id or diagnosis of the Nth lesion only."),
    ] = None,
    exclude: Annotated[
        str | None, Option(metavar="REASON", help="Leave out of training, scores and exports.")
    ] = None,
    include: Annotated[bool, Option("--include", help="Undo an exclusion.")] = False,
    remove: Annotated[
        bool, Option("--remove", help="Take out of the study. No file is deleted.")
    ] = False,
    restore: Annotated[bool, Option("--restore", help="Undo a removal.")] = False,
) -> None:
    """Show, edit, exclude or remove cases."""
    from napari_skinseg.study import tidying
    from napari_skinseg.study.lesions import edit_lesion

    if (exclude is not None) + include + remove + restore > 1:
        raise SkinsegError("Choose one of --exclude, --include, --remove and --restore.")
    if exclude is not None and not exclude.strip():
        raise SkinsegError("Give a reason for the exclusion, as the report counts it.")
    opened = Study(study)
    changes = dict(p.pairs_from(fields, "patient=P17"))
    ids = [opened.find_case(name).id for name in cases]
    if lesion is not None:
        own = {"name" if field == "lesion" else field: text for field, text in changes.items()}
        for case_id in ids:
            edit_lesion(opened, case_id, lesion, **own)
        changes = {}
    if exclude or include:
        changes["excluded"] = exclude or ""
    if changes:
        tidying.edit_cases(opened, ids, **changes)
    if remove:
        tidying.remove_cases(opened, ids)
    if restore:
        tidying.restore_cases(opened, ids)
    _show_cases(opened, ids)


def configure(
    study: p.StudyFolder,
    lead: Annotated[
        str | None, Option(metavar="NAME", help="The annotator whose masks are the truth.")
    ] = None,
    risk_order: Annotated[
        str | None, Option(metavar="A,B,...", help="Diagnoses, riskiest first.")
    ] = None,
    add_class: Annotated[
        list[str] | None, Option(metavar="NAME", help="A further class, such as ink.")
    ] = None,
    remove_class: Annotated[
        list[str] | None, Option(metavar="NAME", help="An added class that no mask uses.")
    ] = None,
    rename_class: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="An added class.")
    ] = None,
    rename_annotator: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="A name that is taken merges the two.")
    ] = None,
    rename_diagnosis: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="A spelling in use merges the two.")
    ] = None,
    pixel_mm: Annotated[
        float | None, Option(metavar="MM", min=1e-6, help="The size of a pixel, in every case.")
    ] = None,
) -> None:
    """Show or change a study's settings."""
    from napari_skinseg.study import annotators, label_classes, tidying

    opened = Study(study)
    lines: list[str] = []
    for old, new in p.pairs_from(rename_annotator, "eva=Eva Berg"):
        lines += annotators.rename_annotator(opened, old, new)
    for old, new in p.pairs_from(rename_class, "inc=ink"):
        label_classes.rename_class(opened, old, new)
    for old, new in p.pairs_from(rename_diagnosis, "naevus=nevus"):
        count = tidying.rename_diagnosis(opened, old, new)
        lines.append(f"{count} {'case now has' if count == 1 else 'cases now have'} '{new}'.")
    for name in remove_class or []:
        label_classes.remove_class(opened, name)
    for name in add_class or []:
        opened.add_class(name)
    if lead:
        lines.append(annotators.lead_change(opened, lead))
    opened.configure(lead, None if risk_order is None else risk_order.split(","), pixel_mm)
    for line in lines:
        print(printable(line))
    print_table(
        [
            ["lead annotator", opened.annotator_name(opened.manifest.lead_annotator)],
            ["annotators", ", ".join(each.name for each in opened.people)],
            ["risk order", ", ".join(opened.manifest.risk_order) or None],
            ["classes", ", ".join(f"{value}={name}" for value, name in opened.classes.items())],
        ]
    )


def consensus(study: p.StudyFolder, cases: _Cases) -> None:
    """Draft the majority's mask of cases, for a person to settle and approve in the window."""
    from napari_skinseg.study.agreement import make_consensus

    opened = Study(study)
    problems = []
    for name in cases:
        try:
            print(printable(f"{name}: a draft, with {make_consensus(opened, name):,} tied pixels."))
        except SkinsegError as problem:
            problems.append(str(problem))
    opened.announce_change()
    fail_if(problems)


def visits(study: p.StudyFolder, as_json: p.Json = False) -> None:
    """List how each lesion that was seen on several dates has changed."""
    from napari_skinseg.study import lesions

    rows = lesions.visits(Study(study))
    if as_json:
        print_json(rows)
    elif rows:
        cells = [
            [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row.values()]
            for row in rows
        ]
        print_table([lesions.VISIT_COLUMNS, *cells])
    else:
        print("No lesion id occurs in two cases with approved masks.")


def _show_cases(study: Study, ids: list[str]) -> None:
    removed = {each.id for each in study.manifest.removed}
    rows: list[list[object]] = [["id", "patient", "date", "lesion", "diagnosis", "split", ""]]
    for each in map(study.case, ids):
        state = f"excluded: {each.excluded}" if each.excluded else ""
        if each.id in removed:
            state = "removed"
        split = "test" if each.test else "train"
        rows += [
            [each.name, each.patient, each.date, lesion.name, lesion.diagnosis, split, state]
            for lesion in each.lesions
        ]
    print_table(rows)
