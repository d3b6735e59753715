"""Filling in the intake table's masks."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from napari_skinseg.errors import UNCLEAR_MASK, Remedy, SkinsegError
from napari_skinseg.formats.masks.readers import MASK_FORMATS, ending_of
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.intake.case_names import CaseNames, name_of
from napari_skinseg.intake.images import Images
from napari_skinseg.intake.pairing import doubts_by_name, named_path, pair_masks
from napari_skinseg.intake.plan import Plan
from napari_skinseg.intake.remarks import NAMING_RULE, doubted
from napari_skinseg.intake.table import Row, mask_cells

_LOSSY = (".jpg", ".jpeg", ".webp", ".heic", ".heif")
# The Dice that a JPEG or a polygon still has with the mask that it was made from.
_SAME_OUTLINE = 0.9

MaskGroups = dict[tuple[str, str | None], list[MaskFile]]
"""The files that may be the mask of each case id and annotator."""


def masks_by_case(
    plan: Plan,
    images: Images,
    names: CaseNames,
    rows: Mapping[str, Row],
    named: MaskGroups,
) -> dict[str, list[Row]]:
    """The cells of each case's masks. What a case table has `named` outranks any guess."""
    scan = plan.scan
    groups, doubts = _candidates(plan, names, named)
    masks = defaultdict(list)
    copies = []
    others = []
    for (key, annotator), files in groups.items():
        if key not in rows or (plan.spec.images and "image" not in rows[key]):
            others += files
        elif file := _best_copy(images, rows[key], files):
            cells = mask_cells(file) | ({"annotator": annotator} if annotator else {})
            if file in doubts and (key, annotator) not in named:
                cells |= {"mask_as": "draft", "remarks": f"its mask {doubts[file]}"}
                scan.remarks.append(doubted(rows[key]["case"], doubts[file]))
            masks[key].append(cells)
            copies += [each for each in files if each != file]
        else:
            scan.ambiguous[_several_masks(rows[key]["case"], files)] = files
    scan.note("Second copies of a mask, which are not used", [each.name for each in copies])
    scan.note("Masks of cases that are not being added", [each.name for each in others])
    passed_over = {*others, *copies}
    scan.masks = [mask for mask in scan.masks if mask not in passed_over]
    return masks


def _candidates(
    plan: Plan, names: CaseNames, named: MaskGroups
) -> tuple[MaskGroups, dict[MaskFile, str]]:
    """The files that may be each mask, and the doubts that their names raise."""
    scan = plan.scan
    taken = {mask for masks in named.values() for mask in masks if not mask.part}
    claims = pair_masks(
        names, [mask for mask in scan.masks if mask not in taken], plan.spec.pair_by
    )
    described = {key for key, _ in named}
    groups: MaskGroups = defaultdict(list)
    for mask, (owners, annotator, *_) in claims.items():
        if len(owners) > 1:
            cause = f"{mask} is ambiguous: it could be the mask of {' or '.join(owners[:4])}."
            scan.ambiguous[SkinsegError(cause, code="several-cases", subject=mask.path)] = [mask]
        elif owners[0] not in described:
            groups[owners[0], annotator].append(mask)
    for (
        key,
        annotator,
    ), files in named.items():  # Of a file that outlines many images, its own part.
        groups[key, annotator] = [
            each for each in files if each in claims and claims[each].owners == [key]
        ] or files
    rules = Counter(str(claim.rule) for claim in claims.values() if claim.rule)
    counted = [f"{rule} ({count:,})" for rule, count in rules.most_common()]
    scan.note("Masks were paired by the rule", counted, NAMING_RULE)
    is_kept = plan.spec.doubtful_masks == "keep"
    return groups, {} if is_kept else doubts_by_name(names, scan.masks, claims)


def _best_copy(images: Images, row: Row, files: list[MaskFile]) -> MaskFile | None:
    """Of a case's masks, the most exact, if they are one outline saved in several formats."""
    if len(files) == 1:
        return files[0]
    if not _are_namesakes(files) or len({file.path for file in files}) < len(files):
        return None
    labels = {}
    for file in sorted(files, key=_lossiness):
        try:
            labels[file] = images.decode_mask(images.of_row(row), file, row).unpacked().labels
        except SkinsegError as refusal:  # It may be the photograph.
            if refusal.problem.code == UNCLEAR_MASK:
                return file  # Checking its row asks what the values mean.
    best = next(iter(labels), files[0])
    return best if all(_is_copy(file, labels[file], labels[best]) for file in labels) else None


def _several_masks(case: str, files: list[MaskFile]) -> SkinsegError:
    rule = "{annotator}/{name}" if _are_namesakes(files) else "{name}_{annotator}"
    return SkinsegError(
        f"The mask of {case} is ambiguous: it could be {' or '.join(map(str, files[:4]))}.",
        Remedy("Tell several people's masks apart", "pair_by", rule),
        code="several-masks",
        subject=case,
    )


def _are_namesakes(files: list[MaskFile]) -> bool:
    return len({name_of(named_path(file)) for file in files}) == 1


def _lossiness(file: MaskFile) -> tuple[bool, bool]:
    """A sort key that puts exact pictures first, then outlines, then compressed pictures."""
    return ending_of(file.path) in _LOSSY, ending_of(file.path) in MASK_FORMATS


def _is_copy(file: MaskFile, labels: np.ndarray, best: np.ndarray) -> bool:
    if not any(_lossiness(file)):
        return np.array_equal(best, labels)
    first = best == LESION
    second = labels == LESION
    return 2 * np.sum(first & second) >= _SAME_OUTLINE * (first.sum() + second.sum())
