"""What is worth saying about a checked table as a whole."""

from collections import Counter, defaultdict

from napari_skinseg.errors import Problem, Remedy
from napari_skinseg.formats.text import abbreviate_list
from napari_skinseg.intake.decoding import INVERTED
from napari_skinseg.intake.images import Images
from napari_skinseg.intake.plan import Plan
from napari_skinseg.intake.screening import oddities
from napari_skinseg.intake.table import mask_file_in
from napari_skinseg.study.folder import Study
from napari_skinseg.study.names import name_key
from napari_skinseg.study.records import CONSENSUS

NAMING_RULE = Remedy("Give a naming rule", "pair_by", "scan_{name}=outline_{name}")
_KEEP = Remedy("Approve them as they are", "doubtful_masks", value="keep")

_REPLACE = Remedy("Replace them", "replace", value=True)
_INVERT = Remedy("Invert them", "doubtful_masks", value="invert")


def add_remarks(plan: Plan, images: Images) -> None:
    _report_images(plan, images)
    _report_masks(plan)
    _report_people(plan, images.study)
    if plan.spec.replace:
        plan.note("These replace what is in the study", plan.changes, most=20)
    else:
        plan.note(
            "These differ, and stay as they are in the study", plan.changes, _REPLACE, most=20
        )


def doubted(case: str, doubt: str) -> Problem:
    remedies = (_INVERT, _KEEP) if doubt == INVERTED else (_KEEP,)
    return Problem(f"The mask of {case} {doubt}, so it is a draft.", remedies, doubt, case)


def lead_of(plan: Plan) -> str | None:
    """Who leads a new study: whoever drew the most masks, unless some are the user's own."""
    rows = [entry.row for entry in plan.accepted]
    drawn = Counter(
        row.get("annotator", "") for row in [row for row in rows if row.get("mask")] or rows
    )
    people = (name for name, _ in drawn.most_common() if name_key(name) != CONSENSUS)
    return plan.spec.annotator or (None if "" in drawn else next(people, None))


def _report_images(plan: Plan, images: Images) -> None:
    checked = dict.fromkeys(entry.image for entry in plan.entries if entry.image)
    odd = oddities(
        [each.case for each in checked if each.is_new], [each.case for each in images.present]
    )
    for entry in plan.entries:
        entry.remarks += odd.get(entry.image.case.id, []) if entry.image else []
    alike = defaultdict(list)
    for image in checked:
        for remark in image.remarks:
            alike[remark].append(image.case.name)
    plan.remarks += [
        Problem(f"{abbreviate_list(names)}: {remark.cause}.", remark.remedies)
        for remark, names in alike.items()
    ]
    if any(entry.is_unread for entry in plan.entries):
        cause = f"{len(checked):,} images and their masks were checked."
        plan.remarks.append(Problem(f"{cause} The others are checked while they are added."))


def _report_masks(plan: Plan) -> None:
    """Name the masks that were found and are in no row, as the table now stands."""
    uses = Counter(map(mask_file_in, plan.rows))
    shared = [file.name for file, count in uses.items() if file and count > 1]
    plan.note("Check these masks, as each is in more than one row", shared)
    used = set(uses)
    for refusal, files in plan.scan.ambiguous.items():
        if used.isdisjoint(files):
            plan.problems.append(refusal)
            used.update(files)
    unused = [file.name for file in plan.scan.masks if file not in used]
    plan.note("Masks that match no case", unused, NAMING_RULE)
    if plan.scan.masks:
        bare = [each.name for each in plan.entries if each.is_new and not each.row.get("mask")]
        plan.note("Cases with no mask", bare)


def _report_people(plan: Plan, study: Study | None) -> None:
    """Say who counts as one patient, and whose masks are the truth."""
    entries = plan.accepted
    nameless = {
        entry.name: None
        for entry in entries
        if not (entry.row.get("patient") or (entry.image and entry.image.case.patient_id))
    }
    if plan.spec.table or len(nameless) < len({entry.name for entry in entries}):
        unit = "lesion" if any(entry.row.get("lesion") for entry in entries) else "case"
        plan.note(f"No patient id, so each {unit} counts as a patient of its own", nameless)
    lead = study.annotator_name(study.manifest.lead_annotator) if study else lead_of(plan)
    drew = {entry.row.get("annotator") for entry in entries if entry.row.get("mask")}
    others = sorted(
        name for name in drew if name and name_key(name) not in (CONSENSUS, name_key(lead or ""))
    )
    plan.note(
        f"The truth is the masks of the lead annotator, {lead or 'you'}. Those of these annotators"
        " are not trained on or exported, unless one of them is made the lead",
        others,
        most=20,
    )
