"""The checksums of what was exported to a folder, by which a file that was edited is known."""

import hashlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.text import abbreviate_list
from napari_skinseg.storage import write_text, writing

_NAME = ".skinseg-export.sha256"


class ExportRecord:
    """A list in the format of `sha256sum`. A line is added as soon as each file is whole."""

    def __init__(self, folder: Path, inputs: Collection[Path]) -> None:
        self._folder = folder
        self._inputs = {path.resolve() for path in inputs}
        self._path = folder / _NAME
        with reading(self._path):
            lines = self._path.read_text("utf-8").splitlines() if self._path.is_file() else []
        self._sums = {line[66:]: line[:64] for line in lines if ".." not in Path(line[66:]).parts}
        self._written = set[str]()

    def checksums(self, names: Iterable[str]) -> list[str | None]:
        return [self._sums.get(name) for name in names]

    def guard(self, targets: Iterable[Path]) -> None:
        """Refuse unless each target is new, or is still as an earlier export wrote it."""
        if theirs := [path for path in targets if path.exists() and not self._is_ours(path)]:
            raise SkinsegError(
                f"{abbreviate_list(theirs)} would be overwritten, and may be an input, somebody"
                " else's file or an earlier result that was edited. Nothing was written. Move what"
                " you want to keep, or choose another folder."
            )

    def add(self, written: Iterable[Path]) -> None:
        sums = {self._name(path): _checksum(path) for path in written}
        self._sums |= sums
        self._written |= sums.keys()
        with writing(self._path), self._path.open("a", encoding="utf-8", newline="") as stream:
            stream.write(_lines(sums))

    def withdraw(self, folders: Collection[str], names: Collection[str]) -> list[Path]:
        """Remove the files that were exported into `folders` and are not among `names`.

        Returns those that stay because they are inputs or were edited.
        """
        earlier = [self._folder / name for name in self._sums if Path(name).parent.name in folders]
        return self._remove([path for path in earlier if path.stem not in names])

    def withdraw_earlier(self, places: Collection[str]) -> list[Path]:
        """As `withdraw`, for the files in `places` that this export has not written again."""
        return self._remove(self.earlier(places))

    def earlier(self, places: Collection[str]) -> list[Path]:
        """The files in `places` that an earlier export wrote, and this one has not."""
        names = sorted(self._sums.keys() - self._written)
        return [self._folder / name for name in names if Path(name).parts[0] in places]

    def _remove(self, paths: list[Path]) -> list[Path]:
        stale = [path for path in paths if path.exists()]
        kept = [path for path in stale if not self._is_ours(path)]
        for path in set(stale) - set(kept):
            with writing(path):
                path.unlink()
            with suppress(OSError):  # Folders go too, as far as they are empty.
                for folder in path.relative_to(self._folder).parents[:-1]:
                    (self._folder / folder).rmdir()
        remaining = {
            name: each for name, each in self._sums.items() if (self._folder / name).exists()
        }
        self._sums = remaining
        write_text(self._path, _lines(remaining))
        return kept

    def _is_ours(self, path: Path) -> bool:
        real = path.resolve()
        if real in self._inputs or not real.is_relative_to(self._folder.resolve()):
            return False
        return self._name(path) in self._sums and self._sums[self._name(path)] == _checksum(path)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()


def _lines(sums: dict[str, str]) -> str:
    return "".join(f"{checksum}  {name}\n" for name, checksum in sums.items())


def _checksum(path: Path) -> str:
    with reading(path), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
