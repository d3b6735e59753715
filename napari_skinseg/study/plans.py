"""What a user asks to add, and the plan that shows what adding it would do."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.masks.mask_values import Values
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.tables.case_tables import CaseTable, TableOptions
from napari_skinseg.formats.text import pluralise
from napari_skinseg.study.records import Case

Polarity = Literal["keep", "invert"]


@dataclass(frozen=True)
class Intake:
    """What a user asks to add, as for `add`.

    Without `images`, the masks and the table apply to the cases already in the study. `pair_by` is
    a naming rule. `doubtful_masks` says what to do with masks that look inverted or otherwise
    wrong. The cases whose files are in `unticked` are left out when the plan is committed.
    """

    folder: Path
    images: Sequence[Path] = ()
    masks: Path | None = None
    table: Path | None = None
    annotator: str | None = None
    options: Reading = field(default_factory=Reading)
    mask_values: Values = None
    pair_by: str | None = None
    doubtful_masks: Polarity | None = None
    table_options: TableOptions = field(default_factory=TableOptions)
    unticked: Collection[Path] = frozenset()


@dataclass(frozen=True)
class Change:
    """A value in the study that differs from what is being added."""

    case: str
    field: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.case}, {self.field}: {self.old} in the study, {self.new} now"


@dataclass
class PlannedMask:
    """A mask that the plan adds.

    `annotator` is a name, or None for whoever adds it. `newest` is the number of that person's
    newest version when the plan was made, and `displaces` is set if that is work worth keeping.
    `assumed` is the value that was taken for lesion. A `doubt` says why it is added as a draft.
    """

    file: MaskFile
    annotator: str | None = None
    newest: int = 0
    displaces: Change | None = None
    assumed: str | None = None
    doubt: str | None = None


@dataclass
class Entry:
    """A case that the plan adds or changes.

    `fills` holds values for empty fields, and `overwrites` values that differ from the study's.
    Unless it is `checked`, only its file's header has been read.
    """

    case: Case
    path: Path
    new: bool
    checked: bool = True
    masks: list[PlannedMask] = field(default_factory=list)
    fills: dict[str, Any] = field(default_factory=dict)
    overwrites: dict[str, Any] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)

    def value(self, name: str) -> Any:
        """A field as it will be, unless something is replaced."""
        return self.fills.get(name, getattr(self.case, name))


@dataclass
class Plan:
    """What adding will do, or has done.

    `problems` are files that are left out, and `notes` are worth knowing. `rules` are the naming
    rules that paired the masks, commonest first. `unclear_values` are the masks' values and class
    names that need a meaning.
    """

    intake: Intake
    options: Reading
    entries: list[Entry] = field(default_factory=list)
    problems: list[SkinsegError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    table: CaseTable | None = None
    unclear_values: dict[str, None] = field(default_factory=dict)
    has_masks: bool = False
    lead: str | None = None
    replaced: bool = False

    COLUMNS = ("case", "size", "values", "mask", "patient", "diagnosis", "remarks")
    CHANGE_COLUMNS = ("case", "what differs", "in the study", "being added")

    @property
    def changes(self) -> list[Change]:
        """What stays as it is in the study, unless the user chooses to replace it."""
        return [change for entry in self.entries for change in entry.changes]

    @property
    def is_checked(self) -> bool:
        return all(entry.checked for entry in self.entries)

    def rows(self) -> list[tuple[str | None, ...]]:
        """What was found and paired, under `COLUMNS`."""
        return [
            (
                entry.case.name,
                "{1}×{2}×{0}".format(*entry.case.recording.shape),
                entry.case.recording.values,
                ", ".join(mask.file.name for mask in entry.masks) or None,
                entry.value("patient"),
                entry.value("diagnosis"),
                "; ".join(entry.flags if entry.new else ["already in the study", *entry.flags]),
            )
            for entry in self.entries
        ]

    def tally(self) -> str:
        cases = sum(entry.new for entry in self.entries)
        masks = sum(
            self.replaced or not mask.displaces for entry in self.entries for mask in entry.masks
        )
        return f"{pluralise(cases, 'new case')} and {pluralise(masks, 'mask')}."
