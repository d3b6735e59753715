"""Which of a case's stored masks the study believes, whose they are, and which is current.

The files may come from several computers in any order, so all this is worked out on reading.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from napari_skinseg.study.mask_files import MaskVersion, entries, versions_in
from napari_skinseg.study.old_formats.history import was_saved_over
from napari_skinseg.study.records import Case, Manifest


@dataclass(frozen=True)
class CaseMasks:
    """The masks in a case's `folder`. A person has the folders of all who were merged into them."""

    folder: Path
    case: Case
    manifest: Manifest

    def folders(self) -> dict[str, list[Path]]:
        """By each person's id."""
        found = defaultdict(list)
        for name in sorted(entries(self.folder)):
            found[self.manifest.person(unquote(name))].append(self.folder / name)
        return found

    def is_of_picture(self, version: MaskVersion) -> bool:
        return version.record.picture in (None, self.case.recording.fingerprint)

    def is_believed(self, version: MaskVersion) -> bool:
        """Whether it was drawn on the case's picture, by the person in whose folder it lies."""
        author = self.manifest.person(version.record.annotator or version.annotator)
        return self.is_of_picture(version) and author == self.manifest.person(version.annotator)

    def current(self) -> dict[str, MaskVersion]:
        """Each person's current mask."""
        found = {}
        for person, folders in self.folders().items():
            if newest := [each for folder in folders for each in islice(self._believed(folder), 1)]:
                found[person] = self._chosen(person, newest)
        return found

    def history(self, annotator: str) -> list[MaskVersion]:
        """A person's versions, oldest first, but with the current one last."""
        person = self.manifest.person(annotator)
        by_folder = [list(self._believed(folder)) for folder in self.folders()[person]]
        if not any(by_folder):
            return []
        current = self._chosen(person, [versions[0] for versions in by_folder if versions])
        earlier = [each for versions in by_folder for each in reversed(versions) if each != current]
        earlier.sort(key=lambda each: (each.number, each.annotator != person))
        return [*earlier, current]

    def _believed(self, folder: Path) -> Iterator[MaskVersion]:
        return filter(self.is_believed, versions_in(folder, self.manifest.classes))

    def _chosen(self, person: str, newest: Sequence[MaskVersion]) -> MaskVersion:
        """Of each folder's newest that still stands, an approved one, else the person's own."""

        def rank(version: MaskVersion) -> tuple[bool, ...]:
            is_own = version.annotator == person
            others = (other for other in newest if other != version)
            is_replaced = not is_own and any(replaces(other, version) for other in others)
            return not is_replaced, version.approved, is_own

        # Only earlier versions may hold a class that has been removed.
        present = [each for each in self.manifest.classes if not each.removed]
        return replace(max(newest, key=rank), classes=present)


def replaces(version: MaskVersion, other: MaskVersion) -> bool:
    """Whether the other was there when this version was saved."""
    seen = version.record.seen
    return was_saved_over(version, other) if seen is None else other.name in seen


def bypassed(history: Sequence[MaskVersion]) -> list[MaskVersion]:
    """The last of each line of work that the current version knows nothing of."""
    unseen = (each for each in history[:-1] if not replaces(history[-1], each))
    return list({each.annotator: each for each in unseen}.values())
