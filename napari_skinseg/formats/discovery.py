"""Sorting files and folders into cubes and masks, and naming the cubes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from napari_skinseg.errors import SkinsegError, describe
from napari_skinseg.formats.cubes import envi, photographs
from napari_skinseg.formats.cubes.band_folders import band_files
from napari_skinseg.formats.cubes.opening import is_cube_file, recordings_in
from napari_skinseg.formats.cubes.references import is_reference, stem_of
from napari_skinseg.formats.masks import files as masks
from napari_skinseg.formats.text import names_in, natural_order

_MASK_ENDING = re.compile(
    r"[ _.-](masks?|segmentation|seg|lesion|labels?|gt|classes)$", re.IGNORECASE
)
_MASK_FOLDER = re.compile(
    r"(.*[ _-])?(masks?|labels|annotations?|segmentations?|ground[ _-]?truth|gt)", re.IGNORECASE
)
_CLUTTER = re.compile(r".*_(roi|superpixels)|__macosx", re.IGNORECASE)
_EVERY_SCAN = re.compile(r"raw(_\d+)?(_r[df])?|capture|data|measurement", re.IGNORECASE)
_NEED_A_HEADER = (".raw", ".img", ".bil", ".bip", ".bsq", ".hyspex", ".cu3s")
_STUDY_PARTS = ("annotations", "cache", "evaluations", "jobs", "models", "tuning")


@dataclass
class Found:
    cubes: list[Path] = field(default_factory=list)
    masks: list[Path] = field(default_factory=list)
    references: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def discover(paths: Iterable[Path], mask_folder: Path | None = None) -> Found:
    """Everything under `paths`, each cube once, without references and previews."""
    found, entries = Found(), dict[Path, Path]()
    for path in map(Path.absolute, paths):
        # A folder of masks among the images holds no cases, whatever it is called.
        skipped = {mask_folder.resolve()} - {path.resolve()} if mask_folder else set()
        for entry in _walk(path, found, skipped) if path.is_dir() else [path]:
            entries.setdefault(_by_header(entry).resolve(), entry)
    named = {stem_of(entry).casefold() for entry in entries.values()}
    covered = {_namesake(entry) for entry in entries.values() if not _is_picture(entry)}
    for entry in entries.values():
        if entry.exists() and is_reference(entry):
            found.references.append(entry)
        elif _is_mask(entry, named):
            found.masks.append(entry)
        elif not _is_superseded(entry, covered):
            found.cubes.append(entry)
    chosen = masks_under(mask_folder) if mask_folder else dict.fromkeys(found.masks)
    found.masks = [mask for mask in chosen if mask.suffix.lower() != ".hdr" or not _has_bands(mask)]
    return found


def _has_bands(header: Path) -> bool:
    with suppress(SkinsegError):
        return envi.Header(header).count("bands") > 1
    return True


def masks_under(folder: Path) -> list[Path]:
    if not folder.exists():
        raise SkinsegError(f"The mask folder {folder} was not found. Check its name.")
    files = sorted(folder.absolute().rglob("*")) if folder.is_dir() else [folder.absolute()]
    return [
        file
        for file in files
        if file.suffix.lower() in masks.SUFFIXES
        and not file.name.startswith(".")
        and not any(_CLUTTER.fullmatch(name) for name in (file.stem, file.parent.name))
    ]


def mask_owners(mask: Path) -> list[str]:
    """The case names, in lower case, that a mask's name may refer to; the literal one first."""
    stem = stem_of(mask).casefold()
    return list(dict.fromkeys([stem, _MASK_ENDING.sub("", stem)]))


def case_ids(paths: Sequence[Path], taken: Collection[str] = ()) -> list[str]:
    """Stems; one that clashes, or that a camera gives to every scan, takes its folder's name."""
    used = {name.casefold() for name in taken}
    stems = [stem_of(path) for path in paths]
    depths = [int(bool(_EVERY_SCAN.fullmatch(stem))) for stem in stems]

    def name(at: int) -> str:
        folders = [
            part for part in paths[at].parent.parts[1:] if part not in ("capture", "results")
        ]
        joined = "_".join([*folders[len(folders) - depths[at] :], stems[at]])
        return re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", joined).strip(". ")[-150:] or "case"

    for _ in range(3):
        counts = Counter(name(at).casefold() for at in range(len(paths)))
        twins = Counter((name(at).casefold(), path.parent) for at, path in enumerate(paths))
        for at, path in enumerate(paths):
            key = name(at).casefold()
            if key in used or counts[key] > twins[key, path.parent] or counts[key] > 1 > depths[at]:
                depths[at] += 1
    ids = []
    for at in range(len(paths)):
        unique, number = name(at), 1
        while unique.casefold() in used:
            number += 1
            unique = f"{name(at)}_{number}"
        used.add(unique.casefold())
        ids.append(unique)
    return ids


def _walk(folder: Path, found: Found, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        names = sorted(names_in(folder), key=natural_order)
        if recordings := recordings_in(folder):
            yield from [folder] if len(recordings) == 1 else recordings
            beside = masks_under(folder)
            found.masks += [
                each
                for each in beside
                if _MASK_ENDING.search(each.stem) or _MASK_FOLDER.fullmatch(each.parent.name)
            ]
            return
        bands = set(band_files(folder))
    except (SkinsegError, OSError) as error:
        found.problems.append(describe(error))
        return
    if bands:
        yield folder
    for path in (folder / name for name in names):
        if (_CLUTTER.fullmatch(stem_of(path)) and (path.is_dir() or _is_picture(path))) or (
            "study.json" in names and path.name in _STUDY_PARTS
        ):
            continue
        if path.is_dir() and _MASK_FOLDER.fullmatch(path.name):
            found.masks += masks_under(path)
        elif path.is_dir():
            yield from _walk(path, found, seen)
        elif bands and (
            path in bands or (_is_picture(path) and not _MASK_ENDING.search(path.stem))
        ):
            continue
        elif is_cube_file(path):
            yield path
        elif path.suffix.lower() in _NEED_A_HEADER and not envi.header_of(path):
            yield path  # Opening it will say what is wrong.


def _by_header(path: Path) -> Path:
    with suppress(SkinsegError):
        return path if path.is_dir() else envi.header_of(path) or path
    return path


def _namesake(path: Path) -> tuple[Path, str]:
    return path.parent, stem_of(path).casefold()


def _is_superseded(path: Path, cubes: set[tuple[Path, str]]) -> bool:
    """A cube's preview, or a Headwall capture that lies beside its own reflectance."""
    folder, stem = _namesake(path)
    return (folder, stem if _is_picture(path) else f"{stem}_rf") in cubes


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in photographs.SUFFIXES


def _is_mask(path: Path, named: set[str]) -> bool:
    """`arm_lesion` is a mask only if there is an `arm`; `arm_mask` always is."""
    if path.suffix.lower() not in masks.SUFFIXES:
        return False
    if path.suffix.lower() == ".hdr":
        return not _has_bands(path)
    stem, *owner = mask_owners(path)
    return bool(owner) and (owner[0] in named or stem.endswith(("mask", "segmentation")))
