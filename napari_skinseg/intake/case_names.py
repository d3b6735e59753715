"""The cases that a name in a mask's file or a table's cell may refer to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from napari_skinseg.formats.cubes.references import stem_of
from napari_skinseg.formats.masks.naming import MASK_WORDS, bare_name
from napari_skinseg.formats.text import folded, words

_MANY_NAMESAKES = 50
_ANY_FOLDER = MASK_WORDS | {"image", "images", "img", "imgs", "cube", "cubes", "data", "raw",
                            "capture", "results", "photo", "photos"}  # fmt: skip


def name_of(path: Path) -> str:
    return bare_name(stem_of(path))


def home_of(path: Path) -> str:
    """The name of the nearest folder that is not just called `images`, `masks` or the like."""
    folders = (name for name in reversed(path.parts[:-1]) if not {*words(name)} <= _ANY_FOLDER)
    return folded(next(folders, ""))


class CaseNames:
    """An index from names to case ids.

    `paths` gives each id's file, and `given` the names that people know the ids by. `stems`
    replaces the files' own names, for a naming rule that uses only a part of them.
    """

    def __init__(
        self,
        paths: Mapping[str, Path],
        given: Mapping[str, str] | None = None,
        stems: Mapping[str, str] | None = None,
    ) -> None:
        self.paths = paths
        self.stems = {key: name_of(path) for key, path in paths.items()} if stems is None else stems
        self._ids = {bare_name(key): key for key in paths if stems is None}
        self._ids |= {bare_name(name): key for key, name in (given or {}).items()}
        self._by_stem = defaultdict(list)
        for key, stem in self.stems.items():
            for name in {stem, stem.removeprefix("reflectance_"), _unpadded(stem)}:
                self._by_stem[name].append(key)

    def matching(self, name: str, folders: Sequence[str] = ()) -> list[str]:
        """By name or id, else by stem; among namesakes, those that share the most folders."""
        found = self._by_stem.get(name) or self._by_stem.get(_unpadded(name), [])
        if name in self._ids and self._ids[name] not in found:
            return [self._ids[name]]
        closest = self._closest(found, folders)
        is_own_id = len(closest) > 1 and not folders and name in self._ids
        return [self._ids[name]] if is_own_id else closest

    def in_folder(self, name: str, folders: Sequence[str] = ()) -> list[str]:
        """The case that has a folder of that name to itself."""
        return self._closest(self._by_home.get(name, []), folders)

    def _closest(self, found: list[str], folders: Iterable[str]) -> list[str]:
        near = [folded(folder) for folder in folders] if found else []
        if not near:
            return found
        if len(found) > _MANY_NAMESAKES:
            # Thousands of cases may be called `raw`, so start from the rarest folder.
            sharing = (self._by_folder.get((self.stems[found[0]], folder)) for folder in near)
            found = min(filter(None, sharing), key=len, default=found)
        homes = {key: self._folders(key) for key in found}
        shared = {
            key: len({*near} & {*home})
            for key, home in homes.items()
            if not _in_other_numbered_folder(near, home)
        }
        most = max(shared.values(), default=0)
        return [key for key, count in shared.items() if count == most]

    def _folders(self, key: str) -> list[str]:
        return [folded(part) for part in self.paths[key].parts[:-1]]

    @cached_property
    def _by_folder(self) -> dict[tuple[str, str], list[str]]:
        index = defaultdict(list)
        for key, stem in self.stems.items():
            for folder in set(self._folders(key)):
                index[stem, folder].append(key)
        return index

    @cached_property
    def _by_home(self) -> dict[str, list[str]]:
        crowds = Counter(path.parent for path in self.paths.values())
        index = defaultdict(list)
        for key, path in self.paths.items():
            if path.is_dir():
                index[folded(path.name)].append(key)
            elif crowds[path.parent] == 1:
                index[home_of(path)].append(key)
        return index


def _unpadded(name: str) -> str:
    return (name.lstrip("0") or "0") if name.isdigit() else name


def _in_other_numbered_folder(written: list[str], home: list[str]) -> bool:
    """Whether a name is filed under one numbered folder, such as P3, and the case under another."""

    def patterns(ours: list[str], theirs: list[str]) -> set[str]:
        return {re.sub(r"\d+", "#", name) for name in ours[-1:] if name not in theirs}

    return bool(patterns(written, home) & patterns(home, written))
