"""The options of adding, for the command line, Python and the window alike."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat

from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.spec import Pairs, Spec, option, whole_numbers


def _wavelengths(typed: Any) -> Any:
    from napari_skinseg.formats.cubes.wavelengths import parse_wavelengths

    return parse_wavelengths(typed) if isinstance(typed, str) else typed


def _region(typed: Any) -> Any:
    if not isinstance(typed, str):
        return typed
    return whole_numbers(re.sub(r"[\s,;]+", ",", typed.strip()), ",", 4, "10,20,60,90")


class AddSpec(Spec):
    """What to add to a study, and how to read it. `add` takes these as keywords.

    Examples
    --------
    >>> skinseg.AddSpec(images=["camera"], wavelengths="450:650:3").wavelengths
    (450.0, 550.0, 650.0)
    """

    images: tuple[Path, ...] = option(
        (), "Cubes, photographs, or folders of them.", "IMAGE...", is_argument=True
    )
    masks: Path | None = option(None, "A folder of masks, which are paired by name.", "DIR")
    mask_values: str | dict[Any, Any] | None = option(
        None, "What the masks' values mean.", "1=background,..."
    )
    table: Path | None = option(
        None, "A CSV or Excel file with each case's patient, diagnosis or mask.", "FILE"
    )
    annotator: str | None = option(None, "Who drew the masks. By default, the lead.", "NAME")
    pair_by: str | None = option(
        None,
        "How masks are named, such as {name}_{annotator} or scan_{name}=outline_{name}.",
        "RULE",
    )
    doubtful_masks: Literal["keep", "invert"] | None = option(
        None, "Approve the masks that look wrong as they are, or invert those that look inverted."
    )
    columns: Pairs = option(
        {}, "Which column of the table holds a field.", "FIELD=TITLE", flag="column"
    )
    diagnosis_values: str | dict[Any, str] | None = option(
        None, "What the table's coded diagnoses mean.", "0=nevus,..."
    )
    date_order: Literal["day-first", "month-first"] | None = option(
        None, "How to read dates such as 01/02/2024."
    )
    replace: bool = option(False, "Replace the values and masks that differ in the study.")
    dry_run: bool = option(False, "Show what was found, and leave the study as it is.")
    plan: Path | None = option(
        None, "The table of what to add. A dry run of images writes it.", "FILE.csv"
    )
    wavelengths: Annotated[tuple[PositiveFloat, ...] | None, BeforeValidator(_wavelengths)] = (
        option(
            None,
            "The wavelengths in nm, for files that hold none: 450:850:120, a list or a file.",
            "FIRST:LAST:BANDS",
            is_text=True,
        )
    )
    variable: str | None = option(None, "Which array is the cube, in a file of several.", "NAME")
    band_axis: Literal["first", "last"] | None = option(None, "Which axis holds an array's bands.")
    reflectance_scale: PositiveFloat | None = option(
        None, "The stored value that means 100 % reflectance.", "VALUE"
    )
    white: Path | None = option(None, "The white reference.", "FILE")
    dark: Path | None = option(None, "The dark reference.", "FILE")
    white_dark: Path | None = Field(None, description="The white reference's own dark.")
    white_region: Annotated[tuple[int, int, int, int] | None, BeforeValidator(_region)] = option(
        None, "Where a white tile lies in the picture.", "TOP,LEFT,BOTTOM,RIGHT", is_text=True
    )
    find_references: bool = Field(True, description="Use references that lie beside a cube.")
    reader_version: int = Field(Reading().reader_version, description="As for `Reading`.")

    @property
    def names_files(self) -> bool:
        return bool(self.images or self.masks or self.table)
