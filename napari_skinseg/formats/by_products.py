"""Files that cameras and annotation tools leave beside the images and masks."""

import re
from collections.abc import Iterable
from pathlib import Path

from napari_skinseg.formats.cubes import photographs
from napari_skinseg.formats.cubes.references import stem_of
from napari_skinseg.formats.text import folded, words

_ILLUSTRATION = re.compile(r".*[ _-](superpixels|viz|overlay)", re.IGNORECASE)
_OTHER_FOLDER = re.compile(
    r"__macosx|overlays|margin-lines|lesion-numbers|.*visuali[sz]ation|Segmentation(Object|Instance).*",
    re.IGNORECASE,
)
_PREVIEW_WORDS = {"image", "img", "rgb", "preview", "thumbnail", "thumb", "quicklook", "synthetic"}
_PROCESSED = re.compile(r"(.+?)((?:_(?:rd|rf|or))*)")
_STUDY_PARTS = ("annotations", "cache", "evaluations", "jobs", "models", "tuning")


def holds_by_products(folder: Path) -> bool:
    """Whether a folder holds only illustrations, other kinds of region or a study's own files."""
    name = folder.name
    if name.lower().endswith("_roi"):
        # PH2 keeps the regions of single colours in `x_roi`, beside the lesion's `x_lesion`.
        return folder.with_name(f"{name[:-4]}_lesion").exists()
    if name in _STUDY_PARTS:
        return folder.with_name("study.json").exists()
    return bool(_OTHER_FOLDER.fullmatch(name))


def is_illustration(path: Path) -> bool:
    return is_picture(path) and bool(_ILLUSTRATION.fullmatch(path.stem))


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in photographs.SUFFIXES


def superseded(images: Iterable[Path]) -> dict[Path, str]:
    """The cubes' previews and their other stages of processing, each with the reason."""
    stems = {path: folded(stem_of(path)) for path in images}
    scans: dict[Path, dict[str, Path]] = {}
    for path in sorted((path for path in stems if not is_picture(path)), key=_preference):
        scans.setdefault(path.parent, {}).setdefault(_scan_name(stems[path]), path)
    if not scans:
        return {}
    found = {}
    for path, stem in stems.items():
        beside = scans.get(path.parent, {})
        if not is_picture(path):
            if stems[beside[_scan_name(stem)]] != stem:
                found[path] = "other stages of a cube that is added"
        elif beside and _is_preview(stem, beside):
            found[path] = "previews of a cube"
    return found


def _scan_name(stem: str) -> str:
    """A stem without what TIVITA adds to it, or Headwall to its processed copies."""
    match = _PROCESSED.fullmatch(stem.removesuffix("_speccube"))
    return match[1] if match and (match[1].startswith("raw") or "_or" not in match[2]) else stem


def _preference(path: Path) -> tuple[bool, int]:
    """A sort key that puts reflectance first, and then the least processed stage."""
    return "_rf" not in path.stem.lower(), len(stem_of(path))


def _is_preview(stem: str, scans: dict[str, Path]) -> bool:
    beginnings = [stem, *(stem[: gap.start()] for gap in re.finditer(r"[ _.-]", stem))]
    # A TIFF may be a photograph itself, and then only its namesake is its preview.
    of_cubes = {name for name in beginnings if name in scans and "tif" not in scans[name].suffix}
    return stem in scans or bool(of_cubes) or (len(scans) == 1 and {*words(stem)} <= _PREVIEW_WORDS)
