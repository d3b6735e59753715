"""Masks of releases 0.1 and 0.2, which did not list the versions that they were saved over."""

from contextlib import suppress

from PIL.PngImagePlugin import PngImageFile

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.study.mask_files import MaskVersion, file_name, versions_in


def was_saved_over(version: MaskVersion, other: MaskVersion) -> bool:
    """Numbers tell within a folder. Merging two annotators copied one's last mask to the other."""
    if other.path.name != file_name(other.number, other.approved):
        return False
    if other.annotator == version.annotator:
        return other.number < version.number
    theirs = (each for each in versions_in(other.path.parent) if each.number >= other.number)
    ours = list(versions_in(version.path.parent))
    return any(_is_same(each, copy) for each in theirs for copy in ours)


def _is_same(one: MaskVersion, other: MaskVersion) -> bool:
    if one.approved != other.approved:
        return False
    if one.record.checksum is not None and other.record.checksum is not None:
        return one.record.checksum == other.record.checksum
    with (
        suppress(SkinsegError),
        reading(one.path),
        PngImageFile(one.path) as first,
        PngImageFile(other.path) as second,
    ):
        return first.tobytes() == second.tobytes()
    return False
