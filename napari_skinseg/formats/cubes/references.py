"""Telling white and dark references by their names, and finding those of a cube."""

import re
from pathlib import Path

from napari_skinseg.errors import Remedy
from napari_skinseg.formats.cubes import containers, envi, photographs, tiff
from napari_skinseg.formats.cubes.channel_files import case_and_channel
from napari_skinseg.formats.listing import names_in, namesakes, remembered
from napari_skinseg.formats.sources import refusal

_SIGN = r"[ _-]?(?:ref(?:erence)?|current|frame|tile|cal(?:ibration)?|\d+ ?ms)"
_KIND = rf"(?P<before>ref[ _-]?)?(?P<kind>white[ _-]?dark|white|dark|black)(?P<ref>{_SIGN})?"
_LEADING = re.compile(rf"{_KIND}(?:[ _.-]+(?P<owner>.+))?")
_TRAILING = re.compile(rf"(?P<owner>.+?)[ _.-]+{_KIND}")
_CUBE_SUFFIXES = (".hdr", *containers.SUFFIXES, *tiff.SUFFIXES)


@remembered
def stem_of(path: Path) -> str:
    """A cube's name without its endings: scan, for scan.bil.hdr or scan.ome.tif."""
    if channel := case_and_channel(path):
        return channel[0]
    stem = path.name if path.is_dir() or not _is_ending(path.suffix) else path.stem
    inner = Path(stem).suffix.lower()
    if inner and inner in (".ome", ".nii", ".seg", *envi.DATA_SUFFIXES):
        return Path(stem).stem
    return stem


def is_reference(path: Path) -> bool:
    """Whether a file is a white or dark reference.

    `dark_skin_01` is a patient's scan, unless a cube called `skin_01` lies beside it.
    """
    role = _role(stem_of(path))
    if role is None or path.suffix.lower() in photographs.SUFFIXES:
        return False
    _, owner, certain = role
    return certain or _names_a_cube(path.parent, owner)


def references_beside(cube: Path, kinds: set[str]) -> dict[str, tuple[Path, bool]]:
    """For each of `kinds`: the file, and whether it is named after this very cube."""
    by_owner = _references_in(cube.parent)
    own = by_owner.get(stem_of(cube).casefold(), {})
    found = {}
    for kind, paths in (by_owner.get(None, {}) | own).items():
        if kind not in kinds:
            continue
        paths = [path for path in paths if path.suffix.lower() == cube.suffix.lower()] or paths
        if len(paths) > 1:
            raise refusal(
                cube,
                "several-references",
                f"has several {kind} references beside it: "
                f"{', '.join(path.name for path in paths)}.",
                Remedy("Choose one", kind, "FILE"),
            )
        found[kind] = paths[0], kind in own
    return found


@remembered
def _references_in(folder: Path) -> dict[str | None, dict[str, list[Path]]]:
    """A folder's references by their cube's name, or None for any cube, and then by kind."""
    found: dict[str | None, dict[str, list[Path]]] = {}
    for name in filter(re.compile("white|dark|black", re.IGNORECASE).search, names_in(folder)):
        path = folder / name
        role = _role(stem_of(path))
        if role is None or not (path.is_dir() or path.suffix.lower() in _CUBE_SUFFIXES):
            continue
        kind, owner, certain = role
        if owner:
            found.setdefault(owner, {}).setdefault(kind, []).append(path)
        if certain and not _names_a_cube(folder, owner):
            found.setdefault(None, {}).setdefault(kind, []).append(path)
    return found


def _names_a_cube(folder: Path, owner: str | None) -> bool:
    return any(stem_of(path).casefold() == owner for path in namesakes(folder, owner or ""))


def _role(stem: str) -> tuple[str, str | None, bool] | None:
    """The kind of reference, whose it is, and whether the name alone proves that it is one."""
    match = _LEADING.fullmatch(stem.casefold()) or _TRAILING.fullmatch(stem.casefold())
    if match is None:
        return None
    kind = {"white": "white", "dark": "dark", "black": "dark"}.get(match["kind"], "white_dark")
    return kind, match["owner"], bool(match["ref"] or match["before"]) or not match["owner"]


def _is_ending(suffix: str) -> bool:
    return bool(re.fullmatch(r"\.[a-z][a-z0-9]{0,5}", suffix, re.IGNORECASE))
