"""The table of cube and photograph readers, and choosing one for a file."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import NamedTuple
from warnings import warn

from pydantic import TypeAdapter

from napari_skinseg.errors import SkinsegError, problem_of
from napari_skinseg.formats.cubes import (
    channel_files,
    containers,
    dicom,
    envi,
    packed_cubes,
    photographs,
    tiff,
    tivita,
)
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.sources import refusal
from napari_skinseg.imaging.cube import Cube


class Reader(NamedTuple):
    """A cube format. Another package adds one in the entry point group `napari_skinseg.readers`.

    Parameters
    ----------
    name
        The format's name, for messages.
    suffixes
        Its files' endings, in lower case and with the dot.
    signature
        A regular expression for a file's first 132 bytes, by which a wrong ending does no harm.
    open
        A function that takes the file's path and the user's `Reading`, and returns a `Cube`.

    Examples
    --------
    >>> def open_bands(path, options):
    ...     return skinseg.Cube.from_array(np.fromfile(path, "<u2").reshape(3, 4, 5))
    >>> reader = skinseg.Reader("Three bands", (".bands",), None, open_bands)
    """

    name: str
    suffixes: tuple[str, ...]
    signature: bytes | None
    open: Callable[[Path, Reading], Cube]


ENVI = Reader("ENVI", (".hdr",), None, envi.open_envi)
TIFF = Reader("TIFF", tiff.SUFFIXES, tiff.SIGNATURE, tiff.open_tiff)
ARRAYS = Reader(
    "HDF5, netCDF, MATLAB, NumPy",
    containers.SUFFIXES,
    rb"\x89HDF|CDF[\x01\x02]|MATLAB|\x93NUMPY",
    containers.open_container,
)
PICTURE = Reader(
    "PNG, JPEG, BMP, WebP, HEIC",
    photographs.SUFFIXES,
    rb"\x89PNG|\xff\xd8\xff|BM....\0\0\0\0|GIF8|RIFF....WEBP|" + photographs.HEIF_SIGNATURE,
    photographs.open_photograph,
)
DICOM = Reader("DICOM", (".dcm", ".dicom"), rb".{128}DICM", dicom.open_dicom)
PACKED = Reader(
    "", (packed_cubes.SUFFIX,), None, lambda path, _: packed_cubes.open_packed_cube(path)
)

# A DICOM file may also begin as a TIFF does, so it is asked first.
READERS = (ENVI, DICOM, TIFF, ARRAYS, PICTURE, PACKED)
BY_SUFFIX = {suffix: reader for reader in READERS for suffix in reader.suffixes}


@cache
def added_readers() -> tuple[Reader, ...]:
    """The readers of other packages, leaving out any that fail to load."""
    readers = []
    for entry in entry_points(group="napari_skinseg.readers"):
        try:
            reader = TypeAdapter(Reader).validate_python(entry.load())
            re.compile(reader.signature or b"")
            readers.append(reader._replace(open=partial(_open_added, reader)))
        except Exception as error:
            warn(f"The cube reader {entry.value} could not be loaded: {error}", stacklevel=2)
    return tuple(readers)


def _open_added(reader: Reader, path: Path, options: Reading) -> Cube:
    """Open with an added reader, and make the cube name its files, which key the caches."""
    try:
        cube = reader.open(path, options)
        return replace(cube, path=path, files=cube.files or (path,))
    except SkinsegError, OSError, MemoryError:
        raise
    except Exception as error:
        raise refusal(
            path,
            "unreadable",
            f"cannot be read by the added reader '{reader.name}'. {problem_of(error).cause}",
        ) from error


def reader_by_ending(path: Path) -> Reader | None:
    """The reader for a file's ending. Ours come first, as labelled values must not change."""
    suffix = path.suffix.lower()
    if suffix in BY_SUFFIX:
        return BY_SUFFIX[suffix]
    added = next((each for each in added_readers() if suffix in each.suffixes), None)
    if added and (envi.header_of(path) or (suffix == ".dat" and tivita.is_tivita(path))):
        return None
    return added


def reader_of(path: Path) -> Reader | None:
    """The reader for a file, by its content or else by its ending."""
    named = reader_by_ending(path)
    # Another package's format may well be HDF5 or TIFF inside.
    if named is not None and (named.signature is None or named not in READERS):
        return named
    if named is None and envi.header_of(path):
        return ENVI
    with path.open("rb") as stream:
        start = stream.read(132)
    known = (*READERS, *added_readers())
    fitting = (each for each in known if each.signature and re.match(each.signature, start, re.S))
    return next(fitting, named)


def is_cube_file(path: Path) -> bool:
    """Whether a file's name marks it as a cube or photograph. ENVI counts by its header."""
    return reader_by_ending(path) is not None or (
        path.suffix.lower() == ".dat" and not envi.header_of(path) and tivita.is_tivita(path)
    )


def open_file(path: Path, options: Reading) -> Cube:
    """The cube as it is stored, without references."""
    suffix = path.suffix.lower()
    if options.as_first_release and suffix in BY_SUFFIX:
        return BY_SUFFIX[suffix].open(path, options)
    if len(channels := channel_files.channels_of(path)) > 1:
        return channel_files.open_channels(channels)
    if reader := reader_of(path):
        return reader.open(path, options)
    if tivita.is_tivita(path):
        return tivita.open_tivita(path)
    if suffix in (".cu3", ".cu3s"):
        raise refusal(
            path, "unsupported", "needs Cubert's own software. Export it as ENVI or TIFF there."
        )
    if suffix in envi.DATA_SUFFIXES:
        raise refusal(path, "no-header", "is missing its header. Put its .hdr file beside it.")
    kinds = ", ".join(reader.name for reader in (*READERS, *added_readers()) if reader.name)
    raise refusal(
        path, "unsupported", f"is not a kind of file that can be opened. Use one of: {kinds}."
    )
