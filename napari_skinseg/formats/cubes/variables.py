"""Finding the cube, its band axis and its wavelengths among a file's named arrays."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from napari_skinseg.errors import UNCLEAR_CUBE, Remedy, SkinsegError
from napari_skinseg.formats.cubes import cf
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.sources import MAX_BANDS, BlockSource, Unpacked, refusal
from napari_skinseg.formats.text import abbreviate_list, words
from napari_skinseg.formats.wavelengths import to_nanometres
from napari_skinseg.imaging.cube import Cube

_SPECTRAL = {"band", "bands", "wavelength", "wavelengths", "wl", "wls", "wvl", "wave",
             "waves", "lambda", "lambdas", "nm", "channel", "channels",
             "spectral", "wavenumber"}  # fmt: skip
_NOT_CENTRES = {"fwhm", "width", "widths", "bad", "names", "gain", "index", "idx", "indices",
                "number"}  # fmt: skip
_NOT_A_CUBE = {"mask", "masks", "label", "labels", "gt", "rgb", "preview", "thumbnail", "white",
               "dark", "black", "whiteref", "darkref"}  # fmt: skip
_COLUMNS = {"x", "column", "columns", "col", "width"}
_ROWS = {"y", "row", "rows", "height"}


@dataclass(frozen=True)
class Variable:
    """A numeric array in a file. `source` takes the axes in the order of `shape`, and is None
    for what cannot be a cube."""

    name: str
    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]
    source: Callable[[str], BlockSource] | None = None
    dimensions: Sequence[str] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    matlab: bool = False


def cube_among(path: Path, variables: Sequence[Variable], options: Reading) -> Cube:
    if not any(map(is_cube, variables)):
        return _one_band(path, variables, options.variable)
    chosen = _choose(path, variables, options.variable)
    assert chosen.source is not None
    listed = _wavelength_list(variables, chosen)
    bands = math.prod(listed.shape) if listed else len(options.wavelengths or ())
    source = chosen.source(_axes(path, chosen, bands, options.band_axis))
    wavelengths = None
    if listed:
        unit = cf.as_text(listed.attributes.get("units", ""))
        wavelengths = to_nanometres(path, listed.load(), source.shape[0], unit)
    unused = [each.name for each in variables if is_cube(each) and each is not chosen]
    remarks = (
        (f"only its array {chosen.name} is read, not {abbreviate_list(unused)}",) if unused else ()
    )
    if chosen.attributes.keys() & cf.RULES and not options.as_first_release:
        decoded = cf.decoded(source, chosen.attributes)
        return Cube(decoded, path, wavelengths, files=(path,), remarks=remarks)

    def attribute(name: str, default: Any) -> Any:
        return np.ravel(chosen.attributes[name])[0].item() if name in chosen.attributes else default

    return Cube(
        source,
        path,
        wavelengths,
        gain=attribute("scale_factor", 1.0),
        offset=attribute("add_offset", 0.0),
        no_data=attribute("_FillValue", attribute("missing_value", None)),
        files=(path,),
        remarks=remarks,
    )


def is_cube(variable: Variable) -> bool:
    return len(variable.shape) == 3 and min(variable.shape) > 0 and variable.source is not None


def is_plane(variable: Variable) -> bool:
    """Whether it has rows and columns, and no other axis longer than one."""
    return sum(size > 1 for size in variable.shape) == 2 and min(variable.shape) > 0


def _one_band(path: Path, variables: Sequence[Variable], stated: str | None) -> Cube:
    planes = [each for each in variables if len(each.shape) == 2 and is_plane(each) and each.source]
    planes = [each for each in planes if each.name == stated] or planes
    if len(planes) != 1:
        raise refusal(
            path,
            "not-a-cube",
            "holds no three-dimensional numeric array, nor one single picture, so it is"
            " not a cube.",
        )
    band = Unpacked(path, lambda _: planes[0].load())
    return Cube(band.by_band((1, *planes[0].shape), np.dtype("f4")), path, files=(path,))


def guess_axes(path: Path, shape: Sequence[int], bands: int, stated: str | None) -> str:
    """Where the bands lie in an unlabelled array: by their count, else by the picture's shape."""
    layouts = ["brc", "rbc", "rcb"]
    fitting = [at for at in range(3) if shape[at] == bands]
    if len(fitting) == 1:
        return layouts[fitting[0]]
    if stated:
        return "brc" if stated == "first" else "rcb"
    first, last = (max(pair) / min(pair) for pair in (shape[1:], shape[:2]))
    axis, best, other = (0, first, last) if first < last else (2, last, first)
    shortest = shape[axis] < min(np.delete(shape, axis))
    if best < other and (shortest or best == 1 or other > 2 * best):
        return layouts[axis]
    raise SkinsegError(
        f"{path} holds a {' × '.join(map(str, shape))} array and does not say which axis is the "
        "bands.",
        Remedy("Say whether it is the first or the last", "band_axis", "first"),
        Remedy("Or give the wavelengths", "wavelengths", "FIRST:LAST:BANDS"),
        code=UNCLEAR_CUBE,
        subject=path,
    )


def _choose(path: Path, variables: Sequence[Variable], stated: str | None) -> Variable:
    cubes = list(filter(is_cube, variables))
    named = [each for each in cubes if stated in (each.name, each.name.rpartition("/")[2])]
    if len(named) == 1:
        return named[0]
    names = [each.name for each in cubes]
    cubes = [each for each in cubes if _NOT_A_CUBE.isdisjoint(words(each.name))] or cubes
    largest = max(math.prod(each.shape) for each in cubes)
    cubes = [each for each in cubes if min(each.shape) > 3 or math.prod(each.shape) == largest]
    reflectances = [each for each in cubes if "reflectance" in words(each.name)]
    if len(reflectances or cubes) > 1 or (stated and len(names) > 1):
        raise SkinsegError(
            f"{path} holds several likely cubes: {', '.join(names)}.",
            Remedy("Say which", "variable", "NAME", choices=names),
            code=UNCLEAR_CUBE,
            subject=path,
        )
    return (reflectances or cubes)[0]


def _wavelength_list(variables: Sequence[Variable], cube: Variable) -> Variable | None:
    def is_list(each: Variable) -> bool:
        name = set(words(each.name.rpartition("/")[2]))
        if not name & _SPECTRAL or name & _NOT_CENTRES:
            return False
        size = math.prod(each.shape)
        fewest = min(2, *cube.shape)
        return fewest <= size <= MAX_BANDS and size == max(each.shape, default=0)

    def preference(each: Variable) -> tuple[bool, bool]:
        is_beside = each.name.rpartition("/")[0] in (cube.name.rpartition("/")[0], cube.name)
        return not is_beside, "wave" not in each.name.lower()

    lists = sorted(filter(is_list, variables), key=preference)
    fitting = [each for each in lists if max(each.shape) in cube.shape]
    # A list of the wrong length is kept if its name is plain, so that it is refused by name.
    plainly_named = [each for each in lists if "wavelength" in each.name.lower()]
    return next(iter(fitting + plainly_named), None)


def _axes(path: Path, cube: Variable, bands: int, stated: str | None) -> str:
    names = [set(words(name)) for name in cube.dimensions]
    spectral = [at for at, name in enumerate(names) if name & _SPECTRAL]
    if len(spectral) == 1:
        first, second = (name for at, name in enumerate(names) if at != spectral[0])
        axes = list("cr" if first & _COLUMNS and second & _ROWS else "rc")
        axes.insert(spectral[0], "b")
        return "".join(axes)
    if cube.matlab and not stated:
        rows, columns, last = cube.shape
        if last == bands or (bands not in cube.shape and 2 * rows > min(columns, last)):
            return "rcb"
    return guess_axes(path, cube.shape, bands, stated)
