"""A plan: the intake table, what scanning found beside it, and what checking it showed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from napari_skinseg.errors import (
    Problem,
    Remedy,
    SkinsegError,
    summarise_problems,
)
from napari_skinseg.formats.masks.files import Mask
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.tables.case_tables import CaseTable
from napari_skinseg.formats.text import abbreviate_list, pluralise
from napari_skinseg.intake.decoding import DecodedMask, Decoder
from napari_skinseg.intake.images import Image
from napari_skinseg.intake.spec import AddSpec
from napari_skinseg.intake.table import COLUMNS, Row

BANDS = "alignment"
"""The field of a difference that would move a case's bands under its masks."""


class Difference(NamedTuple):
    """A value in the study that differs from what is being added."""

    case: str
    field: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.case}, {self.field}: {self.old} in the study, {self.new} now"


@dataclass
class PlannedMask:
    """A mask to store. Its `use` is "approved", "draft" or "inverted".

    `newest` is the number of its annotator's newest version when it was checked, and `displaces`
    is set if that is work worth keeping.
    """

    file: MaskFile
    decoded: DecodedMask
    use: str
    newest: int = 0
    displaces: Difference | None = None

    def unpacked(self) -> Mask:
        return self.decoded.unpacked(inverted=self.use == "inverted")


@dataclass
class Entry:
    """What checking a row showed. It has no `image` if it was refused, or is not to be added."""

    row: Row
    image: Image | None = None
    mask: PlannedMask | None = None
    is_unread: bool = False
    changes: list[Difference] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    refusal: SkinsegError | None = None

    @property
    def name(self) -> str:
        return self.image.case.name if self.image else self.row.get("case", "")

    @property
    def is_new(self) -> bool:
        return self.image.is_new if self.image else self.is_unread

    def cells(self) -> Row:
        """The row, with what was found."""
        remarks = [self.row.get("remarks"), *self.remarks]
        remarks += [f"its {each.field} is {each.old} in the study" for each in self.changes]
        if self.refusal:
            file = self.row.get("mask" if self.image else "image")
            cause = self.refusal.problem.cause
            cause = cause.replace(file, Path(file).name) if file else cause
            remarks.append(f"{'its mask is ' if self.image else ''}left out: {cause}")
        cells = self.row | {"remarks": "; ".join(filter(None, remarks))}
        if self.image:
            recording = self.image.case.recording
            cells |= {"size": "{1}×{2}×{0}".format(*recording.shape), "values": recording.values}
        if self.mask and self.mask.use != "approved":
            cells["mask_as"] = self.mask.use
        return cells


@dataclass(kw_only=True)
class Findings:
    """`problems` are the files that are left out, and `remarks` are worth knowing."""

    problems: list[SkinsegError] = field(default_factory=list)
    remarks: list[Problem] = field(default_factory=list)

    def note(self, about: str, names: Collection[object], *remedies: Remedy, most: int = 5) -> None:
        """Add a remark that lists the names, if there are any."""
        if names:
            self.remarks.append(Problem(f"{about}: {abbreviate_list(names, most)}.", remedies))


@dataclass
class Scan(Findings):
    """What scanning found that is not in the table.

    `images` are those that are not cases yet, and `masks` those that the table could use.
    `ambiguous` lists the masks that each refusal is about. A preview skips the `unread` images.
    """

    images: list[Path] = field(default_factory=list)
    masks: list[MaskFile] = field(default_factory=list)
    ambiguous: dict[SkinsegError, list[MaskFile]] = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)
    case_table: CaseTable | None = None


@dataclass
class Plan(Findings):
    """What adding will do, or has done. `entries` holds what checking showed of the `rows`."""

    folder: Path
    spec: AddSpec
    rows: list[Row] = field(default_factory=list)
    scan: Scan = field(default_factory=Scan, repr=False)
    decoder: Decoder = field(default_factory=Decoder, repr=False)
    entries: list[Entry] = field(default_factory=list, repr=False)

    @property
    def notes(self) -> list[str]:
        return list(map(str, summarise_problems(self.remarks)))

    @property
    def changes(self) -> list[Difference]:
        """What stays as it is in the study, unless the user chooses to replace it."""
        return list(dict.fromkeys(change for entry in self.entries for change in entry.changes))

    @property
    def accepted(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.image or entry.is_unread]

    @property
    def columns(self) -> list[str]:
        """Ours, and then the user's own."""
        return list(dict.fromkeys([*COLUMNS, *(name for row in self.rows for name in row)]))

    @property
    def unclear_values(self) -> list[str]:
        """The masks' values and class names that need a meaning."""
        return self.choices_for("mask_values")

    def choices_for(self, option: str) -> list[str]:
        """What the refusals ask the user to choose from, or to explain, with that option."""
        refusals = [*self.problems, *(each.refusal for each in self.entries if each.refusal)]
        remedies = (remedy for each in refusals for remedy in each.problem.remedies)
        names = (name for each in remedies if each.option == option for name in each.choices)
        return list(dict.fromkeys(names))

    def rows_offering(self, remedy: Remedy) -> list[int]:
        """The places of the rows whose image has a problem with that remedy, or is unread."""

        def problems(entry: Entry) -> Iterable[Problem]:
            if entry.image:
                return entry.image.remarks
            return [entry.refusal.problem] if entry.refusal else []

        return [
            at
            for at, entry in enumerate(self.entries)
            if entry.is_unread or any(remedy in each.remedies for each in problems(entry))
        ]

    def tally(self) -> str:
        unread = [entry.row for entry in self.entries if entry.is_unread]
        cases = len({entry.name for entry in self.entries if entry.is_new})
        masks = sum(bool(row.get("mask")) for row in unread) + sum(
            self.spec.replace or not entry.mask.displaces for entry in self.entries if entry.mask
        )
        return f"{pluralise(cases, 'new case')} and {pluralise(masks, 'mask')}."
