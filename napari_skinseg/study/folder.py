"""A study's folder: its manifest, and where everything else lies in it."""

from __future__ import annotations

import getpass
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from filelock import FileLock, Timeout

from napari_skinseg.errors import NewerFormatError, SkinsegError, reading
from napari_skinseg.imaging.classes import LAST_ADDED
from napari_skinseg.scoring.risk import plain_diagnosis
from napari_skinseg.storage import atomically, read_json, write_text, writing
from napari_skinseg.study.format_1.manifests import upgraded_manifest
from napari_skinseg.study.records import (
    CONSENSUS,
    FORMAT,
    Annotator,
    Case,
    LabelClass,
    Manifest,
    Status,
)

MANIFEST = "study.json"
_BACKUP = "study.json.bak"
_FORMAT_1_BACKUP = "study.format-1.json"
_LONGEST_NAME = 60
_VERSION = re.compile(r"(\d+)-(draft|approved)\.png")


class MaskVersion(NamedTuple):
    number: int
    approved: bool
    path: Path

    @classmethod
    def all_in(cls, folder: Path) -> list[MaskVersion]:
        """Oldest first."""
        found = filter(None, map(_VERSION.fullmatch, _entries(folder)))
        return sorted(cls(int(at[1]), at[2] == "approved", folder / at[0]) for at in found)


class Study:
    """Opens the study in `folder`. Several processes may hold one study at once.

    A study of format 1 is upgraded in memory, and on disk only with its first change.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(os.path.normpath(Path(folder).absolute()))
        if not is_study(self.folder):
            raise SkinsegError(
                f"{self.folder} is not a study: it has no {MANIFEST}. Choose a study's folder, or "
                "make one with 'skinseg add' or New study."
            )
        self.notice: str | None = None
        self._format_1_file: Path | None = None
        self._lock = FileLock(self.inside("study.lock"), timeout=20)
        self.reload()

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Study, (self.folder,)

    @classmethod
    def create(cls, folder: str | os.PathLike[str], annotator: str | None = None) -> Study:
        """Open the study in `folder`, making it first if there is none."""
        if not is_study(Path(folder)):
            lead = tidy_name(annotator or "") or getpass.getuser()
            manifest = Manifest(lead_annotator=lead, annotators=[Annotator(id=lead, name=lead)])
            write_text(Path(folder) / MANIFEST, manifest.model_dump_json(indent=1))
        return cls(folder)

    def refresh(self) -> bool:
        """Reload if the manifest has changed on disk, and say whether it had."""
        changed = self._stamp() != self._loaded
        if changed:
            self.reload()
        return changed

    def reload(self) -> None:
        self._loaded = self._stamp()
        try:
            manifest = self._read(self.folder / MANIFEST)
        except NewerFormatError:
            raise
        except SkinsegError as damage:
            if not (self.folder / _BACKUP).exists():
                raise
            manifest = self._read(self.folder / _BACKUP)
            self.notice = f"{damage} Its backup, {_BACKUP}, was opened in its place."
        self._adopt(manifest)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with writing(self.folder):
            try:
                with self._lock:
                    yield
            except Timeout:
                raise SkinsegError(
                    f"{self.folder} is busy in another program. Try again."
                ) from None

    @contextmanager
    def exclusively(self, activity: str) -> Iterator[None]:
        """Hold the study's one place for that activity, such as training."""
        lock = FileLock(self.inside("jobs", f"{activity}.lock"), timeout=0)
        with writing(self.folder):
            try:
                lock.acquire()
            except Timeout:
                raise SkinsegError(
                    f"{self.folder} is busy: a '{activity}' job is already running. Wait for it, or"
                    " cancel it."
                ) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def editing(self) -> Iterator[Manifest]:
        """Change the newest manifest, so that no other process's change is lost."""
        with self.locked():
            self.reload()
            manifest = self.manifest.model_copy(deep=True)
            yield manifest
            text = manifest.model_dump_json(indent=1)
            if self._format_1_file is not None:
                with atomically(self.folder / _FORMAT_1_BACKUP) as scratch:
                    shutil.copyfile(self._format_1_file, scratch)
            write_text(self.folder / MANIFEST, text)
            self._format_1_file = None
            self._adopt(manifest)
            with suppress(SkinsegError):
                write_text(self.folder / _BACKUP, text)

    def announce_change(self) -> None:
        """Have open viewers look at the masks again, after many have been stored."""
        with suppress(OSError):
            os.utime(self.folder / MANIFEST)

    @property
    def cases(self) -> list[Case]:
        return self.manifest.cases

    @property
    def classes(self) -> dict[int, str]:
        return {each.value: each.name for each in self.manifest.classes}

    def case(self, case_id: str) -> Case:
        if case_id not in self._by_id:
            raise SkinsegError(f"{self.folder} has no case '{case_id}'. See 'skinseg status'.")
        return self._by_id[case_id]

    def update_case(self, case_id: str, **changes: Any) -> None:
        with self.editing() as manifest:
            changed = self.case(case_id).updated(**changes)
            manifest.cases = [changed if case.id == case_id else case for case in manifest.cases]

    def class_named(self, name: str) -> int | None:
        wanted = tidy_name(name).casefold()
        return next((at for at, known in self.classes.items() if known.casefold() == wanted), None)

    def add_class(self, name: str) -> int:
        """Returns its label value."""
        name = tidy_name(name)
        with self.editing() as manifest:
            value = max(self.classes) + 1
            reserved = name.casefold() in ("", "ignore", "unlabelled")
            if reserved or self.class_named(name) or value > LAST_ADDED:
                raise SkinsegError(f"'{name}' cannot be added as a class. Choose a new name.")
            manifest.classes.append(LabelClass(value=value, name=name))
        return value

    def annotator_name(self, annotator: str) -> str:
        names = (each.name for each in self.manifest.annotators if each.id == annotator)
        return next(names, annotator)

    def annotator_named(self, name: str) -> str | None:
        """The id of whoever has that name, in any letter case."""
        name, people = tidy_name(name), self.manifest.annotators
        if name.casefold() == CONSENSUS:
            return CONSENSUS
        exact = [each.id for each in people if each.name == name]
        alike = [each.id for each in people if each.name.casefold() == name.casefold()]
        return next(iter(exact + alike), None)

    def add_annotator(self, name: str) -> str:
        """The id of whoever has that name, who is added first if need be."""
        name = tidy_name(name)
        if not 0 < len(name) <= _LONGEST_NAME:
            raise SkinsegError(f"Give a name of at most {_LONGEST_NAME} letters.")
        if known := self.annotator_named(name):
            return known
        with self.editing() as manifest:
            if self.annotator_named(name) is None:
                taken = {each.id.casefold() for each in manifest.annotators}
                ids = chain([name], (f"{name} {number}" for number in count(2)))
                free = next(each for each in ids if each.casefold() not in taken)
                manifest.annotators.append(Annotator(id=free, name=name))
        return self.add_annotator(name)

    def rename_annotator(self, annotator: str, name: str) -> None:
        name = tidy_name(name)
        with self.editing() as manifest:
            if not name or self.annotator_named(name) not in (None, annotator):
                raise SkinsegError(f"'{name}' cannot be used. Choose a name that nobody here has.")
            for each in manifest.annotators:
                if each.id == annotator:
                    each.name = name

    def prepare_for_masks(self, annotator: str) -> None:
        """See that the stored manifest is of today's format and lists this annotator's id."""
        self.refresh()
        known = annotator in (CONSENSUS, *(each.id for each in self.manifest.annotators))
        if self._format_1_file is not None or not known:
            with self.editing() as manifest:
                if not known:
                    manifest.annotators.append(Annotator(id=annotator, name=annotator))

    def configure(
        self,
        lead: str | None = None,
        risk_order: list[str] | None = None,
        pixel_mm: float | None = None,
    ) -> None:
        """Change the lead annotator, the risk order (riskiest first) or every case's pixel size."""
        lead_id = self.add_annotator(lead) if lead and lead.strip() else None
        with self.editing() as manifest:
            manifest.lead_annotator = lead_id or manifest.lead_annotator
            if risk_order is not None:
                manifest.risk_order = [name.strip() for name in risk_order if name.strip()]
                known = {
                    plain_diagnosis(case.diagnosis): case.diagnosis
                    for case in manifest.cases
                    if case.diagnosis
                }
                if unknown := [
                    name for name in manifest.risk_order if plain_diagnosis(name) not in known
                ]:
                    raise SkinsegError(
                        f"No case has the diagnosis '{unknown[0]}'. Choose from:"
                        f" {', '.join(known.values())}."
                    )
            for case in manifest.cases if pixel_mm else []:
                case.pixel_mm = pixel_mm

    def inside(self, *parts: str) -> Path:
        """A path in the study. A colleague's folder may hold links, which must not lead out of
        it."""
        path = self.folder
        for part in parts:
            path = path / part
            if path.is_symlink():
                raise SkinsegError(
                    f"{path} is a link, and a study holds only plain files. Remove it."
                )
        return path

    @property
    def digest_folder(self) -> Path:
        return self.inside("cache", "digests")

    def mask_folder(self, case_id: str, annotator: str) -> Path:
        spelled = re.sub(
            r"[^\w @-]", lambda odd: "".join(f"%{byte:02X}" for byte in odd[0].encode()), annotator
        )
        return self.inside("annotations", case_id, spelled)

    def mask_versions(self, case_id: str, annotator: str) -> list[MaskVersion]:
        """Oldest first."""
        return MaskVersion.all_in(self.mask_folder(case_id, annotator))

    def annotators(self, case_id: str) -> list[str]:
        """The ids of those who have a mask of that case."""
        return sorted(map(unquote, _entries(self.folder / "annotations" / case_id)))

    def truth_annotator(self, case_id: str) -> str:
        """Whose mask is trained on and scored against: the consensus, else the lead's."""
        return CONSENSUS if CONSENSUS in self.annotators(case_id) else self.manifest.lead_annotator

    def status(self, case_id: str, annotator: str | None = None) -> Status:
        """Of that annotator's mask, else of the truth."""
        versions = self.mask_versions(case_id, annotator or self.truth_annotator(case_id))
        return ("approved" if versions[-1].approved else "draft") if versions else "unlabelled"

    def _read(self, path: Path) -> Manifest:
        stored = read_json(path, FORMAT)
        self._format_1_file = path if stored.get("format", 1) == 1 else None
        with reading(path):
            if self._format_1_file is not None:
                cases = _entries(self.folder / "annotations")
                people = {name for case_id in cases for name in self.annotators(case_id)}
                stored = upgraded_manifest(stored, sorted(people))
            return Manifest.model_validate(stored)

    def _stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            status = (self.folder / MANIFEST).stat()
            return status.st_mtime_ns, status.st_ino
        return None

    def _adopt(self, manifest: Manifest) -> None:
        self._by_id = {case.id: case for case in manifest.cases}
        self.manifest = manifest


def is_study(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() or (folder / _BACKUP).is_file()


def tidy_name(name: str) -> str:
    return " ".join(name.split())


def _entries(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name[0] != "."]  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []
