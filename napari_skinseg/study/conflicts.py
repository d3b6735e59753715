"""Copies that a sync tool leaves when two computers change one file."""

from collections import Counter
from pathlib import Path
from urllib.parse import unquote

from napari_skinseg.study.folder import Study
from napari_skinseg.study.manifest_file import FORMAT_1_BACKUP, MANIFEST
from napari_skinseg.study.mask_files import MaskVersion, entries
from napari_skinseg.study.records import CONSENSUS


def manifest_conflicts(study: Study) -> list[str]:
    copies = [
        name
        for name in entries(study.folder)
        if name.startswith("study")
        and name.endswith(".json")
        and name not in (MANIFEST, FORMAT_1_BACKUP)
    ]
    return [
        f"{study.folder / name} looks like a sync tool's copy of {MANIFEST}, whose changes are not"
        " in this study. Compare the two, then delete the copy."
        for name in copies
    ]


def mask_conflicts(study: Study, case_id: str) -> list[str]:
    folder = study.folder / "annotations" / case_id
    known = {CONSENSUS, *(each.id for each in study.manifest.annotators)}
    return [
        f"{path} looks like a sync tool's copy of a mask, and is not used. To use it, add it with"
        " 'skinseg add --masks'; else delete it."
        for annotator in entries(folder)
        for path in _strays(folder / annotator, unquote(annotator) in known)
    ]


def _strays(folder: Path, is_known: bool) -> list[Path]:
    """Masks with other names than ours, and those that lost their number to another."""
    versions = MaskVersion.all_in(folder)
    if not is_known:
        return [version.path for version in versions[-1:]]
    counts = Counter(version.number for version in versions)
    ours = {
        version.path.name for version in versions if counts[version.number] == 1 or version.approved
    }
    return [folder / name for name in entries(folder) if name.endswith(".png") and name not in ours]
