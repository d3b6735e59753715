"""The study's cases as the user has searched, filtered and sorted them. The keys follow it."""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import compress
from operator import not_
from typing import Any

from psygnal import Signal

from napari_skinseg.formats.text import natural_order
from napari_skinseg.imaging.progress import ignore_progress
from napari_skinseg.study import agreement
from napari_skinseg.study.folder import Study
from napari_skinseg.study.quality import Quality, qualities
from napari_skinseg.study.records import Case
from napari_skinseg.workbench import case_rows
from napari_skinseg.workbench.background import Tasks
from napari_skinseg.workbench.case_rows import ALL_CASES, REMOVED, CaseListRow, Field, Outliner
from napari_skinseg.workbench.identity import Identity

# An optional minus, an optional field and colon, and a word or a quoted phrase.
_TERM = re.compile(r'(-?)(?:(\w+):)?(?:"([^"]*)"?|(\S+))')
_QUALITY_BATCH_SECONDS = 2


@dataclass(frozen=True)
class Query:
    """With no `sort`, cases are in the order in which they were added."""

    search: str = ""
    only: str = ALL_CASES
    sort: str | None = None
    descending: bool = False


class CaseList:
    """Holds a row for each case, and in `shown` the ids that match the `query`, in order.

    A case that stops matching stays until the query changes, so that the next key goes on from
    where it was. `changed` carries a case's id, or None for all of them.
    """

    changed = Signal(object)
    loaded = Signal()

    def __init__(self, study: Study, tasks: Tasks) -> None:
        self._study = study
        self._tasks = tasks
        self._identity: Identity | None = None
        self._model: Outliner | None = None
        self._columns: list[str] = []
        self._words: dict[str, str] = {}
        self._updated: set[str] = set()
        self._agreements: dict[object, float] = {}
        self._qualities: dict[str, Quality | None] = {}
        self._unsorted = False
        self._sort_key = lru_cache(maxsize=200_000)(lambda text: "\0".join(natural_order(text)))
        self.rows: dict[str, CaseListRow] = {}
        self.shown = [case.id for case in study.cases]
        self.tally: Counter[str] = Counter()
        self.query = Query()

    @property
    def fields(self) -> dict[str, Field]:
        return _fields(self._identity, self._columns)

    @property
    def filters(self) -> dict[str, Field]:
        sighted = self._identity is not None and not self._identity.blind
        return case_rows.FILTERS if sighted else case_rows.OPEN_FILTERS

    def applicable(self, titles: Iterable[str]) -> list[str]:
        """Those fields or filters that mean something in this study, or are in use."""
        hidden = set()
        if not self.tally["shared"]:
            hidden |= case_rows.ABOUT_READERS
        if self._model is None:
            hidden |= case_rows.ABOUT_MODEL
        hidden -= {self.query.only, self.query.sort}
        return [title for title in titles if title not in hidden]

    def reload(self, identity: Identity | None, token: str | None) -> None:
        """Read every case's masks and scores again, in the background. `token` is the model's."""
        manifest = self._study.manifest
        model = None
        if token and manifest.current_model:
            model = Outliner(manifest.current_model, token, frozenset(manifest.held_out))
        if identity != self._identity:
            self.rows = {}
            self.query = Query()
            self.tally = Counter()
            self.shown = [case.id for case in self._study.cases]
            self.changed.emit(None)
        self._identity = identity
        self._model = model
        self._updated = set()
        self._qualities = {key: card for key, card in self._qualities.items() if card}
        if identity is not None:
            self._tasks.run(
                "rows", partial(_read_rows, self._study, identity, model), self._take_rows
            )

    def update(self, case_ids: Collection[str]) -> None:
        if self._identity is None:
            return
        study = self._study
        fields = self.fields
        removed = {case.id for case in study.manifest.removed}
        for case_id in case_ids:
            self._updated.add(case_id)
            if (before := self.rows.get(case_id)) is None:
                continue
            row = case_rows.case_row(
                study, study.case(case_id), self._identity, self._model, case_id in removed
            )
            row = replace(row, quality=self._qualities.get(row.case.recording.key))
            self.rows[case_id] = row
            self._words[case_id] = _searchable(row, fields)
            self.tally.subtract(_tallied(before))
            self.tally.update(_tallied(row))
            is_reordered = before.doubt != row.doubt and self.query != Query()
            self._unsorted |= is_reordered or before.removed != row.removed
            self.changed.emit(case_id)
        self._compare_annotators([self.rows[each] for each in case_ids if each in self.rows])

    def choose(self, **changes: Any) -> None:
        """Change fields of the `query`."""
        self.query = replace(self.query, **changes)
        self._arrange()

    def poll(self) -> None:
        if self._unsorted:
            self._arrange()

    def following(self, case_id: str | None, by: int) -> Iterator[str]:
        """The cases that can be opened, in turn from this one and ending with it."""
        order = self.shown if self.query.only != REMOVED else []
        outside = -1 if by > 0 else 0
        at = order.index(case_id) if case_id in order else outside
        turn = (order[(at + by * step) % len(order)] for step in range(1, len(order) + 1))
        return (each for each in turn if each not in self.rows or not self.rows[each].removed)

    def _arrange(self) -> None:
        query = self.query
        fields = self.fields
        self._unsorted = False
        if not self.rows:
            return
        if query.sort in case_rows.QUALITY_FIELDS:
            self._fill_in_quality()
        wanted = self.filters.get(query.only, bool)
        removed = query.only == REMOVED
        rows = [row for row in self.rows.values() if row.removed == removed and wanted(row)]
        rows = self._searched(rows, query.search)
        if query.sort in fields:
            rows = self._sorted(rows, fields[query.sort], query.descending)
        self.shown = [row.case.id for row in rows]
        self.changed.emit(None)

    def _searched(self, rows: list[CaseListRow], search: str) -> list[CaseListRow]:
        by_title = {
            re.sub(r"[\W_]", "", title.casefold()): field for title, field in self.fields.items()
        }
        for minus, title, phrase, word in _TERM.findall(search.casefold()):
            text = phrase or word
            if field := by_title.get(title.replace("_", "")):
                found = [text in str(field(row) or "").casefold() for row in rows]
            else:
                text = f"{title}:{text}" if title else text
                found = [text in self._words[row.case.id] for row in rows]
            rows = list(compress(rows, map(not_, found) if minus else found))
        return rows

    def _sorted(self, rows: list[CaseListRow], field: Field, descending: bool) -> list[CaseListRow]:
        """Cases with no value come last, either way."""
        values = list(map(field, rows))
        keys = {
            at: self._sort_key(value) if isinstance(value, str) else value
            for at, value in enumerate(values)
            if value not in (None, "")
        }
        known = sorted(keys, key=keys.__getitem__, reverse=descending)
        return [rows[at] for at in known] + [row for at, row in enumerate(rows) if at not in keys]

    def _take_rows(self, found: tuple[dict[str, CaseListRow], dict[str, str], list[str]]) -> None:
        self.rows, self._words, self._columns = found
        self.tally = Counter(key for row in self.rows.values() for key in _tallied(row))
        # These changed while the rows were being read.
        self.update([each for each in self._updated if each in self.rows])
        self._arrange()
        self.changed.emit(None)
        self._compare_annotators(self.rows.values())
        self.loaded.emit()

    def _fill_in_quality(self) -> None:
        """Give the rows the cards that are known, and ask for the next few."""
        due = []
        for case_id, row in self.rows.items():
            key = row.case.recording.key
            if key not in self._qualities:
                due.append(row.case)
            elif row.quality is not self._qualities[key]:
                self.rows[case_id] = replace(row, quality=self._qualities[key])
        if due and not self._tasks.is_running("quality"):
            self._tasks.run(
                "quality", partial(_some_qualities, self._study, due), self._take_qualities
            )

    def _take_qualities(self, found: dict[str, Quality | None]) -> None:
        self._qualities |= found
        self._arrange()

    def _compare_annotators(self, rows: Collection[CaseListRow]) -> None:
        ids = [row.case.id for row in rows if len(row.readings) > 1]
        if ids and self._identity and not self._identity.blind:
            work = partial(_lowest_agreements, self._study, ids, self._agreements, self._tasks)
            self._tasks.enqueue("agreements", work, self._take_agreements)

    def _take_agreements(self, lowest: dict[str, float]) -> None:
        for case_id in lowest.keys() & self.rows.keys():
            self.rows[case_id] = replace(self.rows[case_id], agreement=lowest[case_id])
        self._unsorted |= len(lowest) > 1
        if lowest:  # One row's change is enough to have the list drawn again.
            self.changed.emit(next(iter(lowest)))


def _fields(identity: Identity | None, columns: list[str]) -> dict[str, Field]:
    if identity is None or identity.blind:
        return case_rows.OPEN_FIELDS
    own = {
        title: case_rows.column_field(title) for title in columns if title not in case_rows.FIELDS
    }
    return case_rows.FIELDS | own


def _tallied(row: CaseListRow) -> list[str]:
    """The counts that a row adds to: its status, "cases", "disputed", "mine" and so on."""
    if not row.counts:
        return []
    keys = ["cases", row.status]
    if row.disputed:
        keys.append("disputed")
    if row.is_shared:
        keys.append("shared")
    if row.is_mine:
        keys += ["mine", f"mine {row.status}"]
    return [*keys, "labelled"] if row.readings else keys


def _searchable(row: CaseListRow, fields: dict[str, Field]) -> str:
    values = (field(row) for field in fields.values())
    return "\n".join(value for value in values if isinstance(value, str)).casefold()


def _read_rows(
    study: Study, identity: Identity, model: Outliner | None
) -> tuple[dict[str, CaseListRow], dict[str, str], list[str]]:
    """The rows, their text for searching, and the case table's columns."""
    manifest = study.manifest
    columns = list(dict.fromkeys(title for case in manifest.cases for title in case.columns))
    rows = {
        case.id: case_rows.case_row(study, case, identity, model, removed)
        for cases, removed in ((manifest.cases, False), (manifest.removed, True))
        for case in cases
    }
    fields = _fields(identity, columns)
    return rows, {case_id: _searchable(row, fields) for case_id, row in rows.items()}, columns


def _some_qualities(study: Study, cases: list[Case]) -> dict[str, Quality | None]:
    """By recording key, the cards that a moment allows. A case that cannot be read has None."""
    found = {}
    deadline = time.monotonic() + _QUALITY_BATCH_SECONDS
    for case, card in qualities(study, cases, ignore_progress):
        found[case.recording.key] = card if isinstance(card, Quality) else None
        if time.monotonic() > deadline:
            break
    return found


def _lowest_agreements(
    study: Study, case_ids: list[str], known: dict[object, float], tasks: Tasks
) -> dict[str, float]:
    """Each case's lowest Dice between two annotators. `known` caches it by the masks' files."""
    lowest = {}
    for case_id in case_ids:
        annotators = agreement.independent_annotators(study, study.statuses(case_id))
        key = tuple(study.mask_versions(case_id, each)[-1].path for each in annotators)
        if len(key) > 1 and not tasks.closed:
            if key not in known:
                pairs = agreement.agreements(agreement.approved_masks(study, case_id))
                known[key] = min(each.scores["dice"] for each in pairs)
            lowest[case_id] = known[key]
    return lowest
