"""The options of adding, for the command line, Python and the window alike."""

from pathlib import Path
from typing import Any, Literal

from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.spec import Pairs, option


class AddSpec(Reading):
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

    @property
    def names_files(self) -> bool:
        return bool(self.images or self.masks or self.table)
