"""Storing files and folders so that they appear whole or not at all, and reading records back."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
from pydantic import BaseModel

from napari_skinseg.errors import WriteError, reading, refuse_newer

Record = TypeVar("Record", bound=BaseModel)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full or read-only disk into a refusal."""
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. Free some space, or check that the "
            "folder is there and writable, then try again. What was saved before is intact."
        ) from error


@contextmanager
def atomically(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path to fill, as a file or a folder; it then becomes `path`.

    `durable` flushes it to the disk first. Caches go without.
    """
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            if durable:
                for file in scratch.rglob("*") if scratch.is_dir() else [scratch]:
                    _flush(file)
            scratch.replace(path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            with suppress(OSError):
                scratch.unlink()


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with atomically(path) as scratch:
        scratch.write_text(text, encoding=encoding, newline="")


def read_record(path: Path, kind: type[Record], newest: int) -> Record:
    with reading(path):
        return kind.model_validate(read_json(path, newest))


def read_json(path: Path, newest: int) -> dict[str, Any]:
    """A JSON file that carries its `format`, of which `newest` is the last that is known."""
    with reading(path):
        stored = json.loads(path.read_bytes())
        refuse_newer(path, stored.get("format"), newest)
        return stored


def user_folder() -> Path:
    return Path(os.environ.get("SKINSEG_HOME") or platformdirs.user_data_path("napari-skinseg"))


def _flush(file: Path) -> None:
    if file.is_file():
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
