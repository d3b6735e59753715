"""Reading and writing `study.json`, quickly even when it lists tens of thousands of cases."""

import gc
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from napari_skinseg.errors import IntactFileError, SkinsegError, reading
from napari_skinseg.storage import atomically, read_json, retry_if_locked
from napari_skinseg.study.mask_files import annotators_in
from napari_skinseg.study.old_formats.manifests import upgraded_manifest
from napari_skinseg.study.records import FORMAT, Case, Manifest

MANIFEST = "study.json"
BACKUP = "study.json.bak"
FORMAT_1_BACKUP = "study.format-1.json"

_MANY_CASES = 2000


class ManifestFile:
    """A study's `study.json` and its backups. `notice` says so if the backup had to be read."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / MANIFEST
        self.notice: str | None = None
        self._format_1_file: Path | None = None
        self._known_stamp: tuple[int, ...] | None = None
        self._known_checksum: int | None = None
        self._lines: dict[str, tuple[Case, bytes]] = {}

    @property
    def is_format_1(self) -> bool:
        return self._format_1_file is not None

    def stamp(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            status = self.path.stat()
            return status.st_mtime_ns, status.st_ino, status.st_size
        return None

    def looks_changed(self) -> bool:
        """Whether it was touched since it was last read or written. This reads none of it."""
        return self.stamp() != self._known_stamp

    def read_if_changed(self) -> Manifest | None:
        stamp = self.stamp()
        checksum = self._checksum()
        is_known = checksum is not None and checksum == self._known_checksum
        manifest = None if is_known else self._read_or_recover()
        self._known_stamp = stamp
        self._known_checksum = checksum
        return manifest

    def write(self, manifest: Manifest) -> None:
        """Write a case to a line, and then renew the backup."""
        if self._format_1_file is not None:
            _copy(self._format_1_file, self.path.with_name(FORMAT_1_BACKUP))
        head = manifest.model_dump_json(indent=1, exclude={"cases", "removed"})
        with atomically(self.path) as scratch, scratch.open("wb") as stream:
            stream.write(head.removesuffix("\n}").encode())
            for name, cases in ((b"cases", manifest.cases), (b"removed", manifest.removed)):
                stream.write(b',\n "%s": [\n  ' % name)
                stream.write(b",\n  ".join(map(self._line, cases)))
                stream.write(b"\n ]")
            stream.write(b"\n}\n")
        self._format_1_file = None
        self._known_stamp = self.stamp()
        self._known_checksum = self._checksum()
        with suppress(SkinsegError):
            _copy(self.path, self.path.with_name(BACKUP))

    def _read_or_recover(self) -> Manifest:
        try:
            return self._read(self.path)
        except IntactFileError:
            raise  # The backup may be older, and the next change would store it as the newest.
        except SkinsegError as damage:
            backup = self.path.with_name(BACKUP)
            if not backup.exists():
                raise
            manifest = self._read(backup)
            self.notice = f"{damage} Its backup, {BACKUP}, was opened in its place."
            return manifest

    def _read(self, path: Path) -> Manifest:
        with _without_garbage_collection(), reading(path):
            with suppress(ValidationError):
                manifest = Manifest.model_validate_json(retry_if_locked(path.read_bytes))
                if manifest.format == FORMAT:
                    if len(manifest.cases) > _MANY_CASES:
                        gc.freeze()  # Or each later collection stalls the window for a second.
                    self._format_1_file = None
                    return manifest
            stored = read_json(path, FORMAT)
            if is_old := stored.get("format", 1) == 1:
                stored = upgraded_manifest(stored, annotators_in(path.parent / "annotations"))
            manifest = Manifest.model_validate(stored)
            self._format_1_file = path if is_old else None
            return manifest

    def _checksum(self) -> int | None:
        """A file's time can be two seconds coarse, so only its bytes show that it is unchanged."""
        with suppress(OSError):
            return zlib.crc32(self.path.read_bytes())
        return None

    def _line(self, case: Case) -> bytes:
        """A case as JSON, which is encoded again only if the case has been replaced."""
        known = self._lines.get(case.id)
        if known is None or known[0] is not case:
            known = case, case.model_dump_json(exclude_defaults=True).encode()
            self._lines[case.id] = known
        return known[1]


def _copy(source: Path, target: Path) -> None:
    with atomically(target) as scratch:
        shutil.copyfile(source, scratch)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Collections would take most of the time of reading many cases, and find nothing."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
