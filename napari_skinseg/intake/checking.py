"""Checking the intake table against its files and the study. Nothing is guessed or changed."""

from dataclasses import replace

import numpy as np

from napari_skinseg.errors import UNCLEAR_MASK, Problem, Remedy, SkinsegError
from napari_skinseg.formats.listing import cached_listings
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.intake.decoding import INVERTED
from napari_skinseg.intake.fields import with_fields
from napari_skinseg.intake.images import Image, Images
from napari_skinseg.intake.plan import BANDS, Difference, Entry, Plan, PlannedMask
from napari_skinseg.intake.remarks import add_remarks, doubted
from napari_skinseg.intake.table import FINDINGS, MASK_COLUMNS, Row, choice_in, mask_file_in
from napari_skinseg.study.annotations import read_save_record, read_version
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_import import was_imported
from napari_skinseg.study.names import checked_name, name_key
from napari_skinseg.study.records import CONSENSUS

_EXPLAIN = Remedy("Say what each is", "mask_values", "VALUE=skin,VALUE=lesion")
_WHITES = {"255", "65535"}


@cached_listings()
def check(
    plan: Plan, on_progress: ProgressCallback = ignore_progress, preview: bool = False
) -> Plan:
    """The plan with an entry for each row. A `preview` leaves most photographs unread."""
    scan = plan.scan
    entries = [Entry(row) for row in plan.rows]
    plan = replace(plan, entries=entries, problems=list(scan.problems), remarks=list(scan.remarks))
    images = Images(plan.folder, plan.decoder)
    said: dict[Image, Row] = {}
    drawn: set[tuple[Image, str | None]] = set()
    # A row with no image may be about a case that a later row adds.
    ordered = sorted(entries, key=lambda entry: not entry.row.get("image"))
    for entry in counting(ordered, "Checking", on_progress):
        row = entry.row
        try:
            if choice_in(row, "add") == "no":
                continue
            entry.is_unread = preview and row.get("image") in scan.unread
            if not entry.is_unread:
                _check_case(plan, images, entry, said)
            if entry.image and (file := mask_file_in(row)):
                _check_mask(plan, images, entry, file, drawn)
        except SkinsegError as refusal:
            _refuse(plan, entry, refusal)
    _withdraw_lone_values(plan)
    add_remarks(plan, images)
    return plan


def _refuse(plan: Plan, entry: Entry, refusal: SkinsegError) -> None:
    """Leave out the row's mask if its image was accepted, and else the whole row."""
    entry.refusal = refusal.with_traceback(None)
    if entry.image and entry.row["mask"] == str(entry.image.path) and not plan.spec.masks:
        # An array that was only found in the cube's file may be something else.
        cause = f"{entry.row.get('mask_part')} was not read as a mask: {refusal.problem.cause}"
        plan.remarks.append(replace(refusal.problem, cause=cause))
    else:
        plan.problems.append(refusal)


def _check_case(plan: Plan, images: Images, entry: Entry, said: dict[Image, Row]) -> None:
    """`said` holds what earlier rows said of each image, with which this one must agree."""
    row = entry.row
    image = images.of_row(row)
    name = image.case.name
    if image.case.id in images.removed:
        entry.remarks.append("was removed from the study")
        remedy = Remedy("Bring it back", "restore", value=True, operation="case", cases=(name,))
        cause = f"{name} was removed from the study, and stays removed."
        plan.remarks.append(Problem(cause, (remedy,), "case-removed", name))
        return
    others = ("add", "case", "image", *MASK_COLUMNS, *FINDINGS)
    cells = {column: cell for column, cell in row.items() if cell and column not in others}
    earlier = said.setdefault(image, {})
    if differing := [
        column for column in cells if earlier.get(column, cells[column]) != cells[column]
    ]:
        raise SkinsegError(
            f"The rows of {name} disagree about its {differing[0]}. Make them the same.",
            code="rows-disagree",
            subject=name,
        )
    earlier |= cells
    _, entry.changes = with_fields(image.case, row, is_new=image.is_new)
    entry.image = image
    remarks = [each.cause for each in image.remarks]
    entry.remarks += remarks if image.is_new else ["already in the study", *remarks]
    if images.study and image.is_reread and images.study.annotators(image.case.id):
        before = images.study.case(image.case.id).recording.options.band_shifts
        if image.case.recording.options.band_shifts != before:
            old, new = ("on", "off") if before else ("off", "on")
            entry.changes.append(Difference(name, BANDS, old, new))


def _check_mask(
    plan: Plan, images: Images, entry: Entry, file: MaskFile, drawn: set[tuple[Image, str | None]]
) -> None:
    """`drawn` holds each image and annotator that an earlier row has a mask for."""
    assert entry.image is not None
    study = images.study
    name = entry.row.get("annotator") and checked_name(entry.row["annotator"])
    owner = study and (study.annotator_named(name) if name else study.manifest.lead_annotator)
    slot = entry.image, owner or name_key(name or plan.spec.annotator or "")
    if slot in drawn:
        raise SkinsegError(
            f"{file} is a second mask of {entry.image.case.name}. Give each its own annotator.",
            code="second-mask",
            subject=file.path,
        )
    drawn.add(slot)
    use = choice_in(entry.row, "mask_as")
    decoded = images.decode_mask(entry.image, file, entry.row)
    doubt = None if use or plan.spec.doubtful_masks == "keep" else decoded.details.doubt
    if doubt == INVERTED and plan.spec.doubtful_masks == "invert":
        use = "inverted"
    elif doubt:
        use = "draft"
        entry.remarks.append(f"its mask {doubt}")
        plan.remarks.append(doubted(entry.image.case.name, doubt))
    entry.remarks += decoded.details.remarks
    if not decoded.is_complete:
        entry.remarks.append("its mask has unlabelled pixels, so it is a draft")
    mask = PlannedMask(file, decoded, use or "approved")
    if study and owner and not entry.image.is_new:
        _compare(study, owner, entry, mask)
    entry.mask = mask


def _compare(study: Study, owner: str, entry: Entry, mask: PlannedMask) -> None:
    """Find out whether the mask would take the place of an approved one, or of someone's work."""
    assert entry.image is not None
    case = entry.image.case
    new = mask.unpacked()
    versions = study.mask_versions(case.id, owner)
    mask.newest = versions[-1].number if versions else 0
    if was_imported(versions, new.joined):
        entry.remarks.append("its mask was added before and has been corrected since, which stays")
        return
    if owner == CONSENSUS and not versions:
        owner = study.truth_annotator(case.id)
        versions = study.mask_versions(case.id, owner)
    if not versions:
        return
    newest = versions[-1]
    stored = read_version(newest)
    old = np.asarray(stored.labels)
    is_work = newest.approved or (old.any() and read_save_record(newest).arrived != "imported")
    if is_work and not np.array_equal(stored.joined, new.joined):
        mask.displaces = Difference(
            case.name,
            f"mask of {study.annotator_name(owner)}",
            f"{'approved' if newest.approved else 'a draft'} with"
            f" {_lesion_pixels(old, np.asarray(stored.parts))}",
            f"{mask.file.name} with {_lesion_pixels(new.labels, new.parts)}",
        )
        entry.changes.append(mask.displaces)


def _lesion_pixels(labels: np.ndarray, parts: np.ndarray | None) -> str:
    pixels = pluralise(int(np.count_nonzero(labels == LESION)), "lesion pixel")
    in_parts = 0 if parts is None else np.count_nonzero(parts)
    return f"{pixels} ({in_parts:,} in parts)" if in_parts else pixels


def _withdraw_lone_values(plan: Plan) -> None:
    """Refuse the masks that show only one of their data set's classes, such as normal tissue.

    Each looks like a plain lesion mask, but the other masks use its value for one of several.
    """
    assumed = [
        (each, each.mask.decoded.details.assumed or "") for each in plan.entries if each.mask
    ]
    classes = set(plan.unclear_values)
    numbers = {value for _, value in assumed if value.isdigit()} - _WHITES
    doubtful = (classes | numbers if len(numbers) > 1 else classes) - _WHITES
    for entry, value in assumed:
        if entry.mask and value in doubtful:
            file = entry.mask.file
            cause = f"{file} holds only the value {value}, one of several that these masks use."
            remedy = replace(_EXPLAIN, choices=["0", value])
            _refuse(plan, entry, SkinsegError(cause, remedy, code=UNCLEAR_MASK, subject=file.path))
            entry.changes = [each for each in entry.changes if each != entry.mask.displaces]
            entry.mask = None
