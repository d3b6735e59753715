"""Making sure that results never replace somebody's files."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes import envi
from napari_skinseg.formats.masks.files import is_as_written, read_mask
from napari_skinseg.formats.masks.stored import NOTES_KEY


def guard_outputs(
    targets: Iterable[Path], inputs: Collection[Path], openings: Sequence[str] = ()
) -> None:
    """Refuse unless each target is new, or is an earlier result that is not also an input.

    A text file counts as an earlier result if it begins with one of `openings`.
    """
    protected = {path.resolve() for path in inputs}
    for target in targets:
        if target.exists() and (target.resolve() in protected or not is_ours(target, openings)):
            raise SkinsegError(
                f"{target} would be overwritten, and it is an input or somebody else's file. "
                "Nothing was written. Choose another folder."
            )


def is_ours(path: Path, openings: Sequence[str] = ()) -> bool:
    with suppress(SkinsegError, OSError):
        header = envi.header_of(path)
        if header and not envi.Header(header).text(NOTES_KEY):
            return envi.is_ours(envi.Header(header))
        if header or path.suffix.lower() in (".png", ".tif", ".tiff"):
            return is_as_written(read_mask(path))
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            return stream.read(400).startswith(tuple(openings))
    return False
