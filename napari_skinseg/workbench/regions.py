"""The open cube's picks and regions, and those that are pinned in other cases."""

import re
from dataclasses import dataclass, field
from itertools import count, cycle

from psygnal import Signal

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import spare_colours
from napari_skinseg.operations.operation import Change, Outcome
from napari_skinseg.study.names import checked_name
from napari_skinseg.study.records import Case, Region
from napari_skinseg.study.regions import drop_region, put_region, replaced
from napari_skinseg.workbench.study_session import StudySession


@dataclass(frozen=True)
class ListedRegion:
    """A region as it is listed and drawn.

    `case` is None for a cube that is in no study. `title` names the case too, if it is another.
    """

    region: Region
    case: Case | None = field(compare=False)
    is_here: bool
    title: str
    colour: str

    @property
    def case_id(self) -> str | None:
        return self.case.id if self.case else None


class Regions:
    """A change shows at once, and is stored in the background. `changed` carries `listed`."""

    changed = Signal(object)

    def __init__(self) -> None:
        self._session: StudySession | None = None
        self._case_id: str | None = None
        # By the region's id: its case, and what it has become. A cube in no study has only these.
        self._unstored: dict[str, tuple[str | None, Region | None]] = {}
        self._undo: list[tuple[str | None, str, Region | None]] = []
        self.listed: list[ListedRegion] = []

    @property
    def edits(self) -> int:
        """How many changes can be undone."""
        return len(self._undo)

    def show(self, session: StudySession | None, case_id: str | None) -> None:
        for key, (owner, _) in list(self._unstored.items()):
            if owner is None or session is not self._session:
                self._unstored.pop(key, None)
        self._session = session
        self._case_id = case_id
        self._undo = []
        self.refresh()

    def refresh(self) -> None:
        """List them again. Pinned ones come first, to keep their colours from case to case."""
        here = self._case_id
        touched = {here, *(owner for owner, _ in list(self._unstored.values()))}
        cases = self._session.study.cases if self._session else []
        found = []
        for case in [*(each for each in cases if each.regions or each.id in touched), None]:
            is_here = (case.id if case else None) == here
            where = f" ({case.name})" if case and not is_here else ""
            for region in self._regions_of(case):
                if (region.pinned or is_here) and self._may_see(region):
                    found.append((region, case, is_here, region.name + where))
        found.sort(key=lambda each: not each[0].pinned)
        colours = spare_colours(self._session.study.classes if self._session else ())
        self.listed = [ListedRegion(*each, colour) for each, colour in zip(found, cycle(colours))]
        self.changed.emit(self.listed)

    def add(self, corners: list[tuple[int, int]]) -> None:
        stem = "Pick" if len(corners) == 1 else "Region"
        taken = {each.region.name for each in self.listed if each.is_here}
        name = next(name for at in count(1) if (name := f"{stem} {at}") not in taken)
        identity = self._session and self._session.identity
        region = Region(name=name, corners=corners, annotator=identity and identity.annotator)
        self._undo.append((self._case_id, region.id, None))
        self._store(self._case_id, region.id, region)

    def rename(self, listed: ListedRegion, name: str) -> None:
        self._replace(listed, listed.region.model_copy(update={"name": checked_name(name)}))

    def pin(self, listed: ListedRegion, pinned: bool) -> None:
        if listed.case is None:
            raise SkinsegError("Only a study keeps regions. Add this cube to one first.")
        self._replace(listed, listed.region.model_copy(update={"pinned": pinned}))

    def remove(self, listed: ListedRegion) -> None:
        self._replace(listed, None)

    def clear_picks(self) -> None:
        """Remove this case's picks that are neither named nor pinned."""
        for each in list(self.listed):
            unnamed = each.region.is_pick and re.fullmatch(r"Pick \d+", each.region.name)
            if each.is_here and unnamed and not each.region.pinned:
                self.remove(each)

    def undo(self) -> bool:
        """Take back the last change since this case opened, and say whether there was one."""
        if not self._undo:
            return False
        self._store(*self._undo.pop())
        return True

    def _regions_of(self, case: Case | None) -> list[Region]:
        """The case's regions, with the changes that are not stored yet."""
        regions = case.regions if case else []
        for key, (owner, region) in list(self._unstored.items()):
            if owner == (case.id if case else None):
                regions = replaced(regions, key, region)
        return regions

    def _may_see(self, region: Region) -> bool:
        """A blind annotator sees only their own, as another's could give away an outline."""
        identity = self._session and self._session.identity
        if not self._session or not identity or not identity.blind:
            return True
        return self._session.study.person(region.annotator or "") == identity.annotator

    def _replace(self, listed: ListedRegion, region: Region | None) -> None:
        self._undo.append((listed.case_id, listed.region.id, listed.region))
        self._store(listed.case_id, listed.region.id, region)

    def _store(self, case_id: str | None, key: str, region: Region | None) -> None:
        unstored = self._unstored
        unstored[key] = change = case_id, region
        self.refresh()

        if self._session is None or case_id is None:
            return
        study = self._session.study

        def write() -> Outcome:
            if region is None:
                drop_region(study, case_id, key)
            else:
                put_region(study, case_id, region)
            if unstored.get(key) is change:
                unstored.pop(key, None)
            return Outcome(change=Change.CASES, cases=(case_id,))

        self._session.changes.run(write)
