"""How the versions of a case's masks are named on disk: a folder for each annotator."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from napari_skinseg.study.records import Status

_VERSION = re.compile(r"(\d+)-(draft|approved)\.png")


class MaskVersion(NamedTuple):
    number: int
    approved: bool
    path: Path

    @classmethod
    def named(cls, folder: Path, number: int, approved: bool) -> MaskVersion:
        status = "approved" if approved else "draft"
        return cls(number, approved, folder / f"{number:06d}-{status}.png")

    @classmethod
    def all_in(cls, folder: Path) -> list[MaskVersion]:
        """Oldest first."""
        found = filter(None, map(_VERSION.fullmatch, entries(folder)))
        return sorted(cls(int(at[1]), at[2] == "approved", folder / at[0]) for at in found)


def folder_name(annotator: str) -> str:
    """The id, with any character that a file system might refuse or drop written as %XX."""
    return re.sub(
        r"[^\w @-]", lambda odd: "".join(f"%{byte:02X}" for byte in odd[0].encode()), annotator
    )


def statuses_in(case_folder: str) -> dict[str, Status]:
    """Each annotator's status. Paths stay strings, as this runs for every case of a study."""
    found = dict[str, Status]()
    for spelled in sorted(entries(case_folder)):
        versions = filter(None, map(_VERSION.fullmatch, entries(f"{case_folder}/{spelled}")))
        newest = max(((int(at[1]), at[2] == "approved") for at in versions), default=None)
        if newest is not None:
            found[unquote(spelled)] = "approved" if newest[1] else "draft"
    return found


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
