"""ENVI: a text header beside a raw data file."""

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.cubes.packed_cubes import SUFFIX as PACKED_SUFFIX
from napari_skinseg.formats.listing import namesakes
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.sources import RawFile, refusal
from napari_skinseg.formats.text import read_text
from napari_skinseg.formats.wavelengths import in_names, to_nanometres
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.storage import atomically

DATA_SUFFIXES = (".raw", ".img", ".dat", ".bil", ".bip", ".bsq", ".hyspex", ".bin", ".cube", "")

_AXES = {"bsq": "brc", "bil": "rbc", "bip": "rcb"}
_NEVER_DATA = {
    ".hdr", ".hdt", ".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".xml", ".txt", ".log",
    ".json", ".csv", ".xlsx", ".sta", ".enp", ".aux", ".roi", ".nav", ".mat", ".npy", ".npz",
    ".nc", ".h5", ".pdf", ".zip", ".bak", ".times", ".lcf", ".geojson", ".nrrd", ".nii", ".gz",
    ".dcm", ".heic",
}  # fmt: skip
_LINE_SCANNERS = re.compile("specim|headwall|hyspex|resonon|pika|lumo|fx1[07]", re.IGNORECASE)
_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_ENTRY = re.compile(r"^([^=\n{}]+)=[ \t]*(?:\s*\{([^}]*)\}|(.*))", re.MULTILINE)
_EXPOSURES = ("tint", "shutter", "exposure time", "exposure", "integration time")
_EXPOSURE = re.compile(
    rf"(?:^|[;#{{,]) ?(?:{'|'.join(_EXPOSURES).replace(' ', ' ?')}|shutter speed|int\.? ?time)"
    r" ?[(\[]?(?P<unit>(?:.|milli|micro)?s(?:ec\w*)?|)[)\]]? ?[=:][ {\"'+]*"
    r"(?P<thousands>(?:\d+,)+(?=\d{3}\.))?(?P<number>\d*[.,]?\d+(?:\.?e[-+]?\d+)?)\.?"
    r"(?: ?/ ?(?P<divisor>[1-9]\d*))? ?[(\[]?(?P<own_unit>\w*)"
)
_EXPOSURE_UNIT = re.compile(r"(tint|shutter|exposure|int(egration)?)[ _]?(time[ _]?)?units?")
_MILLISECONDS_IN = {"s|sec.*": 1000, "[u\u00b5\u03bc]s.*|micro.*": 0.001}
_PADDING_BYTES = 1 << 16


class Header:
    """A header's entries. `spectral` fails on byte order marks, Latin-1 and some comments."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = [line.strip() for line in read_text(path, 4 << 20).splitlines()]
        self.comments = [line for line in lines if line.startswith((";", "#"))]
        lines = [line for line in lines if line and not line.startswith(";")]
        if not lines or not lines[0].upper().startswith("ENVI"):
            raise refusal(
                path, "bad-header", "is not an ENVI header: its first line is not 'ENVI'."
            )
        self.entries = _entries_in(lines[1:])

    def text(self, key: str) -> str:
        return self.entries.get(key, "")

    def names(self, key: str) -> list[str]:
        return [name.strip() for name in self.text(key).split(",") if name.strip()]

    def numbers(self, key: str) -> np.ndarray:
        text = re.sub(r";.*", "", self.text(key))
        try:
            return np.array(text.replace(",", " ").split(), float)
        except ValueError:
            raise self.fault(
                f"'{key}' must hold numbers in closed braces, not '{text:.40}'"
            ) from None

    def number(self, key: str) -> float | None:
        values = self.numbers(key)
        if len(values) > 1:
            raise self.fault(f"'{key}' must be one number, not '{self.text(key):.40}'")
        return float(values[0]) if len(values) else None

    def count(self, key: str, default: int | None = None) -> int:
        value = self.number(key)
        if value is None and default is not None:
            return default
        if value is None or not value.is_integer() or value < 0:
            raise self.fault(f"'{key}' is missing or is not a whole number")
        return int(value)

    def per_band(self, key: str, default: float) -> np.ndarray | float:
        values = self.numbers(key)
        bands = self.count("bands")
        if len(values) not in (0, 1, bands):
            raise self.fault(f"'{key}' lists {len(values)} values for {bands} bands")
        return values if len(values) else default

    def fault(self, cause: str) -> SkinsegError:
        return SkinsegError(
            f"{self.path}: {cause}. Correct the header in a text editor.",
            code="bad-header",
            subject=self.path,
        )


def header_of(path: Path) -> Path | None:
    """The header that `path` is, or that describes it."""
    if path.suffix.lower() == ".hdr":
        return path
    if path.suffix.lower() in _NEVER_DATA:
        return None
    names = [f"{name}.hdr".casefold() for name in (path.name, path.stem)]
    beside = {file.name.casefold(): file for file in _namesakes(path)}
    return next((beside[name] for name in names if name in beside), None)


def open_envi(path: Path, options: Reading) -> Cube:
    header = Header(header_of(path) or path)
    cube = open_counts(path, header)
    full_scale = header.number("reflectance scale factor")
    if full_scale is not None:
        if not 0 < full_scale < np.inf:
            raise header.fault("'reflectance scale factor' must be a positive number")
        cube = replace(
            cube,
            gain=cube.gain / full_scale,
            offset=cube.offset / full_scale,
            stated_scale="reflectance" if full_scale > 1 or is_ours(header) else None,
        )
    if options.reader_version < 3:
        cube = replace(cube, exposure=_leading_exposure(header))
    if options.as_first_release:
        return cube
    if header.numbers("data reflectance gain values").any():
        cube = replace(
            cube,
            gain=header.per_band("data reflectance gain values", 1) / (full_scale or 1),
            offset=header.per_band("data reflectance offset values", 0) / (full_scale or 1),
            stated_scale="reflectance",
        )
    return _without_bad_bands(cube, header)


def stated_full_scale(cube: Cube) -> float | None:
    """The `reflectance scale factor` that a camera's software gave a cube, if any did."""
    if cube.path.suffix.lower() != ".hdr":
        return None
    header = Header(cube.path)
    return None if is_ours(header) else header.number("reflectance scale factor")


def with_full_scale(cube: Cube, full: float) -> Cube:
    """A raw recording divided by `full`, in place of its own `reflectance scale factor`."""
    factor = (stated_full_scale(cube) or 1) / full
    return replace(cube, gain=cube.gain * factor, offset=cube.offset * factor, stated_scale=None)


def _without_bad_bands(cube: Cube, header: Header) -> Cube:
    good = header.numbers("bbl") != 0
    if good.all():
        return cube
    if len(good) != cube.shape[0] or not good.any():
        remark = "its bad band list (bbl) does not fit its bands, and was not used"
        return replace(cube, remarks=(remark,))
    return replace(cube, gain=np.where(good, cube.gain, np.nan))


def open_counts(path: Path, header: Header) -> Cube:
    """Open a cube with its gains and offsets, but without its reflectance scale."""
    if header.text("wavelength units").upper().startswith("SP"):
        raise refusal(
            header.path,
            "raw-mosaic",
            "holds raw Fabry-Perot mosaics, not a spectral cube: its 'wavelength' "
            "lists mirror set points. Convert it to radiance or reflectance with fpipy first.",
        )
    data = _data_file(header) if path == header.path else path
    sizes = {"b": header.count("bands"), "r": header.count("lines"), "c": header.count("samples")}
    axes = _axes(header)
    shape = tuple(sizes[axis] for axis in axes)
    raw = RawFile(data, header.count("header offset", 0), _dtype(header), shape)
    source = raw.source(axes)
    _refuse_surplus(header, raw, sizes)
    camera = header.text("sensor type") + header.text("description")
    return Cube(
        source,
        header.path,
        _wavelengths(header, sizes["b"]),
        gain=header.per_band("data gain values", 1),
        offset=header.per_band("data offset values", 0),
        no_data=header.number("data ignore value"),
        exposure=_exposure(header),
        line_scan=bool(_LINE_SCANNERS.search(camera)),
        files=(header.path, data),
    )


def write_envi(
    path: Path, strips: Iterable[np.ndarray], entries: Mapping[str, object]
) -> list[Path]:
    """Write (band, row, column) strips, top first, as a line-interleaved file and its header."""
    data = path.with_suffix(".img")
    rows = 0
    with atomically(data, durable=False) as scratch, scratch.open("wb") as stream:
        for strip in strips:
            stream.write(np.ascontiguousarray(strip.transpose(1, 0, 2)).data)
            rows += strip.shape[1]
    layout = {
        "samples": strip.shape[2],
        "lines": rows,
        "bands": len(strip),
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": next(code for code, kind in _TYPES.items() if strip.dtype == kind),
        "interleave": "bil",
        "byte order": int(sys.byteorder == "big"),
        "software": "napari-skinseg",
    }
    lines = [f"{key} = {_as_text(key, value)}\n" for key, value in (layout | dict(entries)).items()]
    with atomically(path, durable=False) as scratch:
        scratch.write_text("".join(["ENVI\n", *lines]), "utf-8")
    return [path, data]


def _as_text(key: str, value: object) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return "{" + ", ".join(str(each).replace(",", "-") for each in value) + "}"
    return f"{{{value}}}" if key == "description" else str(value)


def write_cube(path: Path, cube: Cube) -> list[Path]:
    """Write calibrated values as float32, a strip at a time."""
    description = f"{cube.scale} values"
    if cube.path.suffix == PACKED_SUFFIX:
        description += ", approximate"
    entries: dict[str, object] = {"description": description}
    if cube.scale == "reflectance":
        entries["reflectance scale factor"] = 1
    if cube.wavelengths is not None:
        entries |= {"wavelength units": "nm", "wavelength": cube.wavelengths.tolist()}
    return write_envi(path, (cube.read(rows=strip) for strip in cube.strips()), entries)


def is_ours(header: Header) -> bool:
    return header.text("software") == "napari-skinseg"


def _axes(header: Header) -> str:
    interleave = header.text("interleave").split(";")[0].strip().lower()
    if not interleave and header.count("bands") == 1:
        return "brc"
    if interleave not in _AXES:
        raise header.fault(f"'interleave' must be bsq, bil or bip, not '{interleave}'")
    return _AXES[interleave]


def _dtype(header: Header) -> np.dtype:
    code = header.count("data type")
    order = header.count("byte order", 0)
    if code not in _TYPES:
        raise header.fault(f"'data type' {code} is not one of ENVI's real number types")
    if order > 1:
        raise header.fault("'byte order' must be 0 or 1")
    if header.count("file compression", 0):
        raise refusal(
            header.path, "unsupported", "describes a compressed file. Save it uncompressed."
        )
    if any(header.numbers(f"{kind} frame offsets").any() for kind in ("major", "minor")):
        raise refusal(
            header.path, "unsupported", "uses frame offsets. Save it as a plain ENVI file."
        )
    return np.dtype(_TYPES[code]).newbyteorder(">" if order else "<")


def _entries_in(lines: list[str]) -> dict[str, str]:
    return {
        " ".join(key.lower().replace("_", " ").split()): (listed or plain).strip()
        for key, listed, plain in _ENTRY.findall("\n".join(lines))
    }


def _exposure(header: Header) -> float | None:
    """In milliseconds, unless another unit is stated. Headwall writes it in a comment."""
    entries = [f"{key}={{{value}" for key, value in header.entries.items() if key != "description"]
    units = (value for key, value in header.entries.items() if _EXPOSURE_UNIT.fullmatch(key))
    stated_unit = next(units, "").strip().lower()
    for line in (*entries, *header.comments, *header.text("description").splitlines()):
        if found := _EXPOSURE.search(" ".join(line[:1000].lower().replace("_", " ").split())):
            # A fraction is a photographer's, and so of a second.
            unit = found["own_unit"] or found["unit"] or ("s" if found["divisor"] else stated_unit)
            sizes = (size for name, size in _MILLISECONDS_IN.items() if re.fullmatch(name, unit))
            digits = (found["thousands"] or "").replace(",", "") + found["number"].replace(",", ".")
            number = float(digits) / int(found["divisor"] or 1)
            return number * next(sizes, 1) or None
    return None


def _leading_exposure(header: Header) -> float | None:
    """As releases 0.1 and 0.2 read it, for the cases that were labelled on their values."""
    stated = next(filter(None, map(header.text, _EXPOSURES)), "")
    number = re.match(r"\d+\.?\d*", stated)
    return float(number[0]) if number else None


def _wavelengths(header: Header, bands: int) -> np.ndarray | None:
    for key in ("wavelength", "wavelengths"):
        if len(listed := header.numbers(key)):
            return to_nanometres(header.path, listed, bands, header.text("wavelength units"))
    names = header.names("band names")
    return in_names(header.path, names) if len(names) == bands else None


def _refuse_surplus(header: Header, raw: RawFile, sizes: dict[str, int]) -> None:
    """Refuse spare bands or lines: they mean a wrong size or type, which scrambles the values."""
    spare = raw.path.stat().st_size - raw.end
    line = sizes["c"] * raw.dtype.itemsize
    whole = any(spare % (line * sizes[axis]) == 0 for axis in "br")
    if spare and (whole or spare > _PADDING_BYTES):
        raise header.fault(
            f"it describes {raw.end:,} bytes but {raw.path.name} has {raw.end + spare:,}, so its "
            "size, data type or header offset is wrong"
        )


def _data_file(header: Header) -> Path:
    files = [
        file
        for file in _namesakes(header.path)
        if file != header.path and file.is_file() and header_of(file) == header.path
    ]
    usual = [file for file in files if file.suffix.lower() in DATA_SUFFIXES]
    exact = [file for file in files if file.name.casefold() == header.path.stem.casefold()]
    files = exact or usual or files
    if not files:
        raise refusal(
            header.path,
            "no-data-file",
            "is missing its data file. Put it (.raw, .img, .dat or the like) "
            "beside the header, under the same name.",
        )
    if len(files) > 1:
        raise refusal(
            header.path,
            "several-data-files",
            f"could describe {' or '.join(file.name for file in files)}. "
            "Open the data file itself.",
        )
    return files[0]


def _namesakes(path: Path) -> list[Path]:
    with reading(path):
        return namesakes(path.parent, path.name)
