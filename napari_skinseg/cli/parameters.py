"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.spec import whole_numbers

StudyFolder = Annotated[Path, Argument(metavar="STUDY", help="The study's folder.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder to write to.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Wavelengths = Annotated[
    str | None,
    Option(
        metavar="FIRST:LAST:BANDS", help="In nm, for files that hold none; or a list, or a file."
    ),
]
Variable = Annotated[
    str | None, Option(metavar="NAME", help="Which array, in files that hold several cubes.")
]
BandAxis = Annotated[Literal["first", "last"] | None, Option(help="For arrays that do not say.")]
FullScale = Annotated[
    float | None, Option(metavar="VALUE", help="The stored value that means 100 % reflectance.")
]
White = Annotated[Path | None, Option(metavar="FILE", help="The white reference.")]
Dark = Annotated[Path | None, Option(metavar="FILE", help="The dark reference.")]
WhiteRegion = Annotated[
    str | None,
    Option(metavar="TOP,LEFT,BOTTOM,RIGHT", help="Take the white from a tile in the picture."),
]


def pairs_from(texts: list[str] | None, example: str) -> list[tuple[str, str]]:
    """Split each use of a repeated NAME=VALUE option."""
    pairs = []
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise SkinsegError(f"'{text}' is not understood. Write it like {example}.")
        pairs.append((name.strip(), value.strip()))
    return pairs


def reading_from(
    wavelengths: str | None, white: Path | None, dark: Path | None, region: str | None, **plain: Any
) -> dict[str, Any]:
    from napari_skinseg.formats.cubes.wavelengths import parse_wavelengths

    stated = {
        "wavelengths": wavelengths and parse_wavelengths(wavelengths),
        "white": white and str(white.absolute()),
        "dark": dark and str(dark.absolute()),
        "white_region": region and whole_numbers(region, ",", 4, "10,20,60,90"),
    }
    return {name: value for name, value in (stated | plain).items() if value is not None}
