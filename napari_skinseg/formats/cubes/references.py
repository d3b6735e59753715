"""Telling white and dark references by their names, and finding those of a cube."""

import re
from collections.abc import Sequence
from pathlib import Path

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes import containers, envi, tiff
from napari_skinseg.formats.text import names_in

_SIGN = r"[ _-]?(?:ref(?:erence)?|current|frame|tile|cal(?:ibration)?|\d+ ?ms)"
_KIND = rf"(?P<before>ref[ _-]?)?(?P<kind>white[ _-]?dark|white|dark|black)(?P<ref>{_SIGN})?"
_LEADING = re.compile(rf"{_KIND}(?:[ _.-]+(?P<owner>.+))?")
_TRAILING = re.compile(rf"(?P<owner>.+?)[ _.-]+{_KIND}")
_CUBE_SUFFIXES = (".hdr", *containers.SUFFIXES, *tiff.SUFFIXES)


def stem_of(path: Path) -> str:
    """A cube's name without its endings: scan, for scan.bil.hdr or scan.ome.tif."""
    stem = path.name if path.is_dir() or not _is_ending(path.suffix) else path.stem
    inner = Path(stem).suffix.lower()
    return Path(stem).stem if inner and inner in (".ome", *envi.DATA_SUFFIXES) else stem


def is_reference(path: Path) -> bool:
    """`dark_skin_01` is a patient's scan, unless a cube called `skin_01` lies beside it."""
    role = _role(stem_of(path))
    if role is None or path.suffix.lower() in (".jpg", ".jpeg", ".png", ".bmp"):
        return False
    _, owner, certain = role
    return certain or any(
        stem_of(path.parent / name).casefold() == owner for name in names_in(path.parent)
    )


def references_beside(cube: Path, kinds: set[str]) -> dict[str, tuple[Path, bool]]:
    """For each of `kinds`: the file, and whether it is named after this very cube."""
    stem = stem_of(cube).casefold()
    names = names_in(cube.parent)
    own: dict[str, list[Path]] = {}
    shared: dict[str, list[Path]] = {}
    for name in names:
        if re.search("white|dark|black", name, re.IGNORECASE):
            path = cube.parent / name
            role = _role(stem_of(path))
            if role is None or not (path.is_dir() or path.suffix.lower() in _CUBE_SUFFIXES):
                continue
            kind, owner, certain = role
            if kind not in kinds:
                continue
            if owner == stem:
                own.setdefault(kind, []).append(path)
            elif certain and not (owner and _names_a_cube(cube.parent, names, owner)):
                shared.setdefault(kind, []).append(path)
    found = {}
    for kind, paths in (shared | own).items():
        paths = [path for path in paths if path.suffix.lower() == cube.suffix.lower()] or paths
        if len(paths) > 1:
            raise SkinsegError(
                f"{cube} has several {kind} references beside it: "
                f"{', '.join(path.name for path in paths)}. Choose with --white and --dark."
            )
        found[kind] = paths[0], kind in own
    return found


def _names_a_cube(folder: Path, names: Sequence[str], owner: str) -> bool:
    alike = [name for name in names if name.casefold().startswith(owner)]
    return any(stem_of(folder / name).casefold() == owner for name in alike)


def _role(stem: str) -> tuple[str, str | None, bool] | None:
    """The kind of reference, whose it is, and whether the name alone proves that it is one."""
    match = _LEADING.fullmatch(stem.casefold()) or _TRAILING.fullmatch(stem.casefold())
    if match is None:
        return None
    kind = {"white": "white", "dark": "dark", "black": "dark"}.get(match["kind"], "white_dark")
    return kind, match["owner"], bool(match["ref"] or match["before"]) or not match["owner"]


def _is_ending(suffix: str) -> bool:
    return bool(re.fullmatch(r"\.[a-z][a-z0-9]{0,5}", suffix, re.IGNORECASE))
