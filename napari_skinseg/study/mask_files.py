"""The files of a case's masks: a folder for each annotator, and a record inside each file."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from PIL.PngImagePlugin import PngImageFile
from pydantic import BaseModel

from napari_skinseg.errors import IntactFileError, Remedy, SkinsegError, reading
from napari_skinseg.formats.masks.stored import NOTES_KEY
from napari_skinseg.imaging.classes import FIRST_ADDED
from napari_skinseg.study.records import LabelClass, Status, find_class

# A sync tool that has two files for one name adds something to the name of one.
_VERSION = re.compile(r"(\d+)-(draft|approved)(.*)\.png")


class MaskRecord(BaseModel):
    """What a stored mask says of itself. Older masks say less, and damaged ones nothing.

    `picture` is the fingerprint of what it was drawn on, and `classes` names its label values.
    `seen` holds the `name` of each version of that annotator's mask that it was saved over.
    """

    annotator: str | None = None
    picture: str | None = None
    classes: dict[int, str] = {}
    parts: list[int] = []
    arrived: str | None = None
    seen: list[str] | None = None
    checksum: int | None = None


@dataclass(frozen=True)
class MaskVersion:
    """One stored mask. `annotator` is the id that its folder is named after.

    `classes` are those of the study, in whose label values it is read.
    """

    number: int
    approved: bool
    path: Path
    annotator: str
    record: MaskRecord = field(hash=False)
    classes: Sequence[LabelClass] = field(default=(), compare=False)

    @property
    def name(self) -> str:
        """Another computer may save another mask under the same number, but not the same name."""
        return f"{self.annotator}/{self.number}/{self.record.checksum}"

    @property
    def status(self) -> Status:
        return "approved" if self.approved else "draft"

    @property
    def renumbering(self) -> dict[int, int | None]:
        """For each of its classes that the study numbers otherwise, that number, or None."""
        return renumbering(self.record.classes, self.classes)

    @property
    def plain_classes(self) -> set[int]:
        """The study's values for the added classes that it names, and that were then no parts."""
        ours = self.renumbering
        named = (at for at in self.record.classes if at >= FIRST_ADDED)
        return {ours.get(at, at) or 0 for at in named if at not in self.record.parts} - {0}

    @property
    def later_parts(self) -> list[int]:
        """Those of its `plain_classes` that the study has since made parts of a lesion."""
        return [
            each.value for each in self.classes if each.part and each.value in self.plain_classes
        ]

    @property
    def meaning(self) -> str:
        """Text that changes when the study comes to read its values otherwise."""
        return "".join(map(str, [*self.renumbering.items(), *self.later_parts]))

    def content(self) -> bytes:
        """Bytes that change with the file and with the meaning of its values, to key a cache."""
        with reading(self.path):
            return self.path.read_bytes() + self.meaning.encode()


def renumbering(named: dict[int, str], classes: Sequence[LabelClass]) -> dict[int, int | None]:
    added = {value: name for value, name in named.items() if value >= FIRST_ADDED}
    found = {value: find_class(classes, value, name) for value, name in added.items()}
    return {value: ours for value, ours in found.items() if ours != value}


def unknown_class(version: MaskVersion, values: Collection[int]) -> SkinsegError | None:
    """The refusal of a mask with those label values, if one is of a class that the study lacks."""
    for value, ours in version.renumbering.items():
        if ours is None and value in values:
            name = version.record.classes[value]
            option = "add_part" if value in version.record.parts else "add_class"
            return IntactFileError(
                f"The mask {version.path} has pixels of the class '{name}', which this study does"
                " not have, so it cannot be used yet.",
                Remedy("Add the class", option, value=name, operation="configure"),
                code="unknown-class",
                subject=version.path,
            )
    return None


def file_name(number: int, approved: bool) -> str:
    return f"{number:06d}-{'approved' if approved else 'draft'}.png"


def versions_in(folder: Path, classes: Sequence[LabelClass] = ()) -> Iterator[MaskVersion]:
    """Every version in an annotator's folder, newest first. A record is read only when reached."""
    found = filter(None, map(_VERSION.fullmatch, entries(folder)))
    order = [(int(at[1]), at[2] == "approved", not at[3], at[0]) for at in found]
    annotator = unquote(folder.name)
    for number, approved, _, name in sorted(order, reverse=True):
        path = folder / name
        yield MaskVersion(number, approved, path, annotator, record_in(path), classes)


def record_in(path: Path) -> MaskRecord:
    """A blank record for a file that cannot be read. Reading its pixels will say why."""
    try:
        status = path.stat()
        return _read_record(path, (status.st_mtime_ns, status.st_ino, status.st_size))
    except OSError, SkinsegError:
        return MaskRecord()


@lru_cache(maxsize=4096)
def _read_record(path: Path, stamp: tuple[int, ...]) -> MaskRecord:
    with reading(path), PngImageFile(path) as image:
        return MaskRecord.model_validate_json(image.info[NOTES_KEY])


def folder_name(annotator: str) -> str:
    """The id, with any character that a file system might refuse or drop written as %XX."""
    return re.sub(
        r"[^\w @-]", lambda odd: "".join(f"%{byte:02X}" for byte in odd[0].encode()), annotator
    )


def annotators_in(annotations: Path) -> list[str]:
    """Everyone who has a folder in any case."""
    folders = (each for case in entries(annotations) for each in (annotations / case).glob("*/"))
    return sorted({unquote(each.name) for each in folders})


def entries(folder: Path | str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name[0] != "."]  # noqa: PTH208
    except FileNotFoundError:
        return []
    except OSError:  # Systems differ in what they raise for a file, such as Thumbs.db.
        if Path(folder).is_dir():
            raise
        return []
