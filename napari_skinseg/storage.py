"""Storing files and folders so that they appear whole or not at all, and reading records back."""

import errno
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import BaseModel

from napari_skinseg.errors import IN_USE, WriteError, reading, refuse_newer

PATIENCE_SECONDS = 3.0


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a disk that is full, read-only or gone, or a file that is in use, into a refusal."""
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. {_remedy(error)}, then try again."
            " What was saved before is intact."
        ) from error


@contextmanager
def atomically(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path to fill, as a file or a folder; it then becomes `path`.

    A folder may take the place of an empty one. `durable` flushes it to the disk first. Caches go
    without.
    """
    scratch = path.parent / f".{uuid.uuid4().hex[:12]}.part"
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            if durable:
                _flush(scratch)
            _put_in_place(scratch, path)
        finally:
            _discard(scratch)


def retry_if_locked[Result](action: Callable[[], Result]) -> Result:
    """Repeat `action` for a few seconds while its file is in use.

    Windows refuses to replace, move or delete a file that is open, whether in another thread, an
    antivirus or OneDrive, and to open a file that is being replaced.
    """
    limit = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < limit:
        with suppress(PermissionError):
            return action()
        time.sleep(0.01)
    return action()


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with atomically(path) as scratch:
        scratch.write_text(text, encoding=encoding, newline="")


def read_record[Record: BaseModel](path: Path, kind: type[Record], newest: int) -> Record:
    with reading(path):
        return kind.model_validate(read_json(path, newest))


def read_json(path: Path, newest: int) -> dict[str, Any]:
    """Read a JSON file, and refuse it if its `format` is later than `newest`."""
    with reading(path):
        stored = json.loads(retry_if_locked(path.read_bytes))
        refuse_newer(path, stored.get("format"), newest)
        return stored


def user_folder() -> Path:
    return Path(os.environ.get("SKINSEG_HOME") or platformdirs.user_data_path("napari-skinseg"))


def _remedy(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "Free some space"
    if isinstance(error, PermissionError):
        return f"It is read-only, or {IN_USE}. Close that program or wait for it"
    return "Check that the folder is there and writable, and that its path is not too long"


def _put_in_place(scratch: Path, path: Path) -> None:
    try:
        if scratch.is_dir() and path.is_dir():
            path.rmdir()  # Windows does not replace even an empty folder.
        retry_if_locked(lambda: scratch.replace(path))
    except PermissionError:
        if path.is_file() or any(path.glob("*")):
            raise
        _copy_finished(scratch, path)


def _copy_finished(scratch: Path, path: Path) -> None:
    """Copy a scratch file or folder that cannot be renamed. Nothing is at `path` yet."""
    try:
        # A folder counts as a model or a study once it has its JSON record, so that comes last.
        for file in sorted(_files_of(scratch), key=lambda file: file.suffix == ".json"):
            copy = path / file.relative_to(scratch)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
            _flush(copy)
    except OSError:
        _discard(path)
        raise


def _flush(path: Path) -> None:
    for file in _files_of(path):
        # A program that holds the file must not cost the work that is in it.
        with suppress(PermissionError), file.open("rb+") as stream:
            os.fsync(stream.fileno())


def _files_of(path: Path) -> list[Path]:
    return [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]


def _discard(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
