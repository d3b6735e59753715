"""Sorting files and folders into cubes, masks and the rest."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from napari_skinseg.errors import SkinsegError, problem_of, reading
from napari_skinseg.formats import by_products
from napari_skinseg.formats.cubes import channel_files, envi, readers
from napari_skinseg.formats.cubes.band_folders import band_files
from napari_skinseg.formats.cubes.opening import WAVELENGTH_LISTS, recordings_in
from napari_skinseg.formats.cubes.references import is_reference, stem_of
from napari_skinseg.formats.listing import cached_listings, names_in
from napari_skinseg.formats.masks import legends
from napari_skinseg.formats.masks.naming import bare_name
from napari_skinseg.formats.masks.readers import MASK_FORMATS, ending_of, masks_in
from napari_skinseg.formats.masks.recognition import Recogniser, is_mask_folder
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.tables import files as tables
from napari_skinseg.formats.text import natural_order

TABLES = "tables"

_DEEPEST = 100
_UNKNOWN = "files that are neither images nor masks"
_BY_PRODUCTS = "by-products of a camera or an annotation tool"
_NEED_A_HEADER = (".raw", ".img", ".bil", ".bip", ".bsq", ".hyspex", ".cu3s")


@dataclass
class Found:
    """`passed_over` lists every other file or folder, under the reason why it is not used."""

    cubes: list[Path] = field(default_factory=list)
    masks: list[MaskFile] = field(default_factory=list)
    references: list[Path] = field(default_factory=list)
    problems: list[SkinsegError] = field(default_factory=list)
    passed_over: dict[str, list[Path]] = field(default_factory=dict)

    def pass_over(self, reason: str, *paths: Path) -> None:
        if paths:
            self.passed_over.setdefault(reason, []).extend(paths)


def as_paths(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    """One path or several. Taken letter by letter, one would stand for the whole disk, "/"."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


@cached_listings()
def discover(paths: Iterable[Path], mask_folder: Path | None = None) -> Found:
    """Everything under `paths`, each cube once. With `mask_folder`, only its masks count."""
    found = Found()
    roots = [path.absolute() for path in paths]
    # A folder of masks among the images holds no cases, whatever it is called.
    seen = {os.path.realpath(mask_folder)} if mask_folder else set()
    seen -= set(map(os.path.realpath, roots))
    entries = dict(entry for root in roots for entry in _Walk(found, seen).under(root))
    _classify(entries, found)
    if len(roots) == 1 and found.masks == [MaskFile(roots[0])] and _is_plain_picture(roots[0]):
        found.cubes = roots
        found.masks = []
    others = by_products.superseded(found.cubes)
    for path, reason in others.items():
        found.pass_over(reason, path)
    found.cubes = [path for path in found.cubes if path not in others]
    if mask_folder:
        chosen = _masks_under(mask_folder.absolute(), found, {*found.cubes, *others})
        unused = set(found.masks) - set(chosen)
        found.pass_over("masks outside the chosen folder", *sorted(each.path for each in unused))
        found.masks = chosen
    return found


def _classify(entries: dict[Path, bool], found: Found) -> None:
    """`entries` says of each file or cube's folder whether it lies in a folder named for masks."""
    recogniser = Recogniser(
        {bare_name(stem_of(path)) for path, masks in entries.items() if not masks}
    )
    for path, in_mask_folder in entries.items():
        if ending_of(path) in MASK_FORMATS and path.is_file():
            found.masks += _outlines(path, found)
        elif is_reference(path) and path.exists():
            found.references.append(path)
        else:
            is_image, masks = recogniser.classify(path, in_mask_folder)
            if is_image:
                found.cubes.append(path)
            found.masks += masks


def _masks_under(folder: Path, found: Found, images: set[Path]) -> list[MaskFile]:
    if not folder.exists():
        raise SkinsegError(f"The mask folder {folder} was not found. Check its name.")
    masks = []
    for path, _ in _Walk(found, set(), for_masks=True).under(folder):
        reader = readers.BY_SUFFIX.get(path.suffix.lower())
        if ending_of(path) in MASK_FORMATS:
            masks += _outlines(path, found)
        elif reader in (readers.ARRAYS, readers.ENVI):
            held = Recogniser().classify(path, in_mask_folder=True).masks
            masks += held
            if not held and path not in images and path not in found.references:
                found.pass_over("cubes among the masks", path)
        elif path not in images:
            masks.append(MaskFile(path))
    return masks


def _outlines(path: Path, found: Found) -> list[MaskFile]:
    try:
        with reading(path):
            masks = masks_in(path)
    except SkinsegError:
        found.pass_over("files that may be outlines, but cannot be read", path)
        return []
    if not masks:
        found.pass_over(_UNKNOWN, path)
    return masks


@dataclass
class _Walk:
    """Finds what may be a cube or a mask, and accounts in `found` for everything else."""

    found: Found
    seen: set[str]
    for_masks: bool = False

    def under(self, root: Path) -> Iterator[tuple[Path, bool]]:
        """Each candidate, and whether it lies in a folder that is named for masks."""
        waiting = [(root, root.is_dir() and is_mask_folder(root.name))]
        while waiting:
            path, in_mask_folder = waiting.pop()
            try:
                if not path.is_dir():
                    yield from ((each, in_mask_folder) for each in self._file(path, path is root))
                elif len(path.parts) - len(root.parts) > _DEEPEST:
                    self.found.pass_over(f"folders more than {_DEEPEST} levels down", path)
                elif self._is_new(path):
                    cubes, rest = self._folder(path)
                    yield from ((cube, False) for cube in cubes)
                    waiting += [
                        (each, in_mask_folder or (each.is_dir() and is_mask_folder(each.name)))
                        for each in reversed(rest)
                    ]
            except (SkinsegError, OSError) as error:
                self.found.problems.append(SkinsegError(problem_of(error).cause))

    def _is_new(self, path: Path) -> bool:
        real = os.path.realpath(path)
        is_new = real not in self.seen
        self.seen.add(real)
        return is_new

    def _folder(self, folder: Path) -> tuple[list[Path], list[Path]]:
        """The cubes that the folder as a whole stands for, and what is left to look at."""
        inside = [folder / name for name in sorted(names_in(folder), key=natural_order)]
        cubes = []
        unwanted = set()
        if recordings := recordings_in(folder):
            cubes = [folder] if len(recordings) == 1 else recordings
            unwanted = {each for each in inside if not _may_hold_masks(each)}
            inside = [each for each in inside if each not in unwanted]
            for subfolder in sorted(filter(Path.is_dir, unwanted)):
                files = filter(Path.is_file, sorted(subfolder.iterdir()))
                inside += filter(_may_hold_masks, files)
            unwanted -= {recording.parent for recording in recordings}
        elif bands := self._bands(folder):
            cubes = [folder]
            inside = sorted(set(inside) - set(bands))
            pictures = filter(by_products.is_picture, inside)
            unwanted = {each for each in pictures if not _may_hold_masks(each)}
        unwanted.update(filter(_is_by_product, inside))
        self.found.pass_over(_BY_PRODUCTS, *sorted(unwanted))
        return [] if self.for_masks else cubes, [each for each in inside if each not in unwanted]

    def _bands(self, folder: Path) -> list[Path]:
        if self.for_masks or channel_files.holds_channels(folder) or is_mask_folder(folder.name):
            return []
        bands = band_files(folder)
        # Numbered JPEG masks have many greys too.
        if bands and Recogniser().classify(bands[len(bands) // 2], in_mask_folder=False).is_image:
            return bands
        return []

    def _file(self, path: Path, chosen: bool) -> list[Path]:
        """What stands for the file: itself, its header, or nothing if it is part of another."""
        if not path.is_file():
            if not chosen:
                self.found.pass_over("links that lead to no file", path)
            return [path] if chosen else []
        if path.name.lower() in (*WAVELENGTH_LISTS, *legends.NAMES) and not chosen:
            return []
        channel = channel_files.case_and_channel(path)
        if channel and channel[1] and path.with_stem(f"{channel[0]}_0000").exists():
            return []
        if path.suffix.lower() in tables.SUFFIXES:
            self.found.pass_over(TABLES, path)
            return []
        if readers.reader_by_ending(path) is None and ending_of(path) not in MASK_FORMATS:
            path = envi.header_of(path) or path
            if not (chosen or _may_be_image(path)):
                self.found.pass_over(_UNKNOWN, path)
                return []
        return [path] if self._is_new(path) else []


def _may_be_image(path: Path) -> bool:
    """Whether it may be an image. Data without a header is, so that opening it says so."""
    if readers.is_cube_file(path) or path.suffix.lower() in _NEED_A_HEADER:
        return True
    with suppress(OSError):
        return path.suffix.lower() != ".bak" and readers.reader_of(path) is not None
    return False


def _is_plain_picture(path: Path) -> bool:
    """Whether it is a picture whose name does not say mask. Added alone, that is an image."""
    return by_products.is_picture(path) and not _may_hold_masks(path)


def _may_hold_masks(path: Path) -> bool:
    is_outline = ending_of(path) in (".geojson", ".json", ".roi", ".nrrd", ".nii", ".nii.gz")
    return is_outline or is_mask_folder(path.stem) or path.stem.lower().endswith("_lesion")


def _is_by_product(path: Path) -> bool:
    return by_products.is_illustration(path) or by_products.holds_by_products(path)
