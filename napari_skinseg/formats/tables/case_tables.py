"""Tables of patient, diagnosis, lesion, date, split and mask, one row a case."""

import datetime
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from napari_skinseg.errors import Problem, Remedy, SkinsegError
from napari_skinseg.formats.tables import columns as guess
from napari_skinseg.formats.tables.columns import FIELDS
from napari_skinseg.formats.tables.dates import DateOrder, read_dates, read_serial_dates
from napari_skinseg.formats.tables.files import read_table
from napari_skinseg.formats.text import abbreviate_list, folded, stated_pairs, words

# An export's cases.csv begins with these. The last four describe that export, not the cases.
EXPORTED = ("case", "patient", "diagnosis", "status", "truth", "filled_by", "calibration")

_BLANKS = {"", "-", "–", "?", "n/a", "n.a.", "#n/a", "nan", "null", "none", "unknown"}


@dataclass(frozen=True)
class TableOptions:
    """`columns` gives a field's column by its title, or an empty title for none."""

    columns: Mapping[str, str] = field(default_factory=dict)
    diagnosis_values: str | Mapping[str, str] | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class CaseRow:
    """`names` holds each cell that may name the row's case, best first. `fields` holds what the
    row says of the case, by the names that `Case.updated` takes. `masks` holds the cells
    that name the case's masks, by annotator if the table names one."""

    line: int
    names: tuple[str, ...]
    fields: dict[str, object]
    columns: dict[str, str]
    masks: dict[str | None, str] = field(default_factory=dict)


@dataclass
class CaseTable:
    """`used` gives the titles of each field's columns. `codes` are diagnoses that need a name."""

    path: Path
    header: list[str]
    rows: list[CaseRow] = field(default_factory=list)
    used: dict[str, list[str]] = field(default_factory=dict)
    codes: list[str] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)


class _Sheet:
    """A table's cells by column, and the columns that hold each field."""

    def __init__(self, path: Path, options: TableOptions) -> None:
        table = read_table(path, partial(_header_score, set(map(_key, options.columns.values()))))
        if not table:
            raise SkinsegError(
                f"{path} has no header that names the cases. Call one column 'case', 'image_id' or "
                "'file', and others 'patient' and 'diagnosis'.",
                _choose_column("case"),
            )
        (_, self.header), *rows = table
        self.path = path
        width = len(self.header)
        for line, cells in rows:
            if any(cells[width:]):
                raise SkinsegError(
                    f"{path}, line {line}, has more cells than the header. Put quotes around any "
                    "text that holds the separator."
                )
        padded = {line: (cells + [""] * width)[:width] for line, cells in rows}
        self.lines = [line for line, cells in padded.items() if cells != self.header]
        self.columns = [[padded[line][at] for line in self.lines] for at in range(width)]
        self.marked: list[int] = []
        self.places: dict[str, list[int]] = {}

    def place_of(self, title: str) -> list[int]:
        found = [at for at, each in enumerate(self.header) if _key(each) == _key(title)]
        if title and not found:
            raise SkinsegError(
                f"{self.path} has no column '{title}'. Choose from:"
                f" {abbreviate_list(filter(None, self.header), 40)}."
            )
        return found[:1] if title else []

    def cells(self, name: str) -> list[str]:
        """The cells of a field's first column, with those that only say "unknown" emptied."""
        places = self.places[name]
        return (
            list(map(unless_blank, self.columns[places[0]])) if places else [""] * len(self.lines)
        )


def read_case_table(
    path: Path,
    options: TableOptions | None = None,
    names_a_case: Callable[[str], bool] = lambda _: False,
) -> CaseTable:
    """Read a table of cases. With `names_a_case`, their column can be found by its cells."""
    options = options or TableOptions()
    if unknown := set(options.columns) - set(FIELDS):
        raise SkinsegError(
            f"'{min(unknown)}' is not a field. The fields are {', '.join(FIELDS)}.",
            Remedy("Choose a field's column", "columns", "FIELD=TITLE", flag="column"),
        )
    sheet = _Sheet(path, options)
    _choose_columns(sheet, options, names_a_case)
    table = CaseTable(path, [title for title in sheet.header if title])
    places = sheet.places | {"diagnosis": sheet.places["diagnosis"] + sheet.marked}
    table.used = {name: [sheet.header[at] for at in found] for name, found in places.items()}
    fields: dict[str, Sequence[object]] = {
        "patient": sheet.cells("patient"),
        "diagnosis": _diagnoses(sheet, options, table),
        "lesion": [None if folded(cell) == "na" else cell for cell in sheet.cells("lesion")],
        "date": _dates(sheet, options.date_order, table),
        "test": [guess.is_test(cell) if cell else None for cell in sheet.cells("split")],
    }
    own = _exported_columns(sheet)
    fields |= {name: sheet.columns[at] for name, at in own.items() if name not in EXPORTED}
    kept = [at for at in _kept_columns(sheet, fields["date"]) if at not in own.values()]
    masks = sheet.columns[sheet.places["mask"][0]] if sheet.places["mask"] else []
    sheet.places["annotator"] = guess.titled("annotator", sheet.header)
    annotators = sheet.cells("annotator")
    for row, line in enumerate(sheet.lines):
        names = tuple(filter(None, (sheet.columns[at][row] for at in sheet.places["case"])))
        said = {name: cells[row] for name, cells in fields.items() if cells[row] not in ("", None)}
        others = {sheet.header[at]: sheet.columns[at][row] for at in kept}
        mask = {annotators[row] or None: masks[row]} if masks and unless_blank(masks[row]) else {}
        table.rows.append(CaseRow(line, names, said, others, mask))
    table.notes += _column_notes(table, sheet, kept)
    return table


def merge_rows(path: Path, rows: Sequence[CaseRow]) -> tuple[CaseRow, list[Problem]]:
    """One row from all those of a case, whose fields agree. Other columns keep every value."""
    fields = {name: value for row in rows for name, value in row.fields.items()}
    values = {
        title: [text for text in dict.fromkeys(row.columns[title] for row in rows) if text]
        for title in rows[0].columns
    }
    columns = {title: "; ".join(texts) for title, texts in values.items()}
    masks = {annotator: cell for row in rows for annotator, cell in row.masks.items()}
    notes = []
    if differing := [title for title, texts in values.items() if len(texts) > 1]:
        lines = abbreviate_list(row.line for row in rows)
        cause = (
            f"Lines {lines} of {path.name} are about one case, and differ in"
            f" {abbreviate_list(differing)}. All their values are kept, separated by semicolons."
        )
        notes.append(Problem(cause, code="repeated-row", subject=rows[0].names[0]))
    return replace(rows[0], fields=fields, columns=columns, masks=masks), notes


def _choose_column(name: str) -> Remedy:
    return Remedy(f"Choose the {name} column", "columns", f"{name}=TITLE", flag="column")


def _kept_columns(sheet: _Sheet, dates: Sequence[object]) -> list[int]:
    """The columns that are kept as they are, because no field holds all that they say."""
    taken = {found[0] for found in sheet.places.values() if found} | set(sheet.marked)
    if len(sheet.places["diagnosis"] + sheet.marked) > 1:
        taken -= set(sheet.places["diagnosis"])
    if any(cell and not date for date, cell in zip(dates, sheet.cells("date"), strict=True)):
        taken -= set(sheet.places["date"])
    return [at for at, title in enumerate(sheet.header) if title and at not in taken]


def _choose_columns(sheet: _Sheet, options: TableOptions, is_case: Callable[[str], bool]) -> None:
    header = sheet.header
    columns = sheet.columns
    lesions = guess.titled("lesion", header)
    stated = {name: sheet.place_of(title) for name, title in options.columns.items()}
    free = [at for at in guess.mask_columns(header, columns) if [at] not in stated.values()]
    masks = stated.get("mask", free[:1])
    sheet.places = {
        "case": _case_columns(sheet, is_case, masks),
        "patient": guess.titled("patient", header),
        "diagnosis": guess.diagnosis_columns(header, columns),
        "lesion": [at for at in lesions if not guess.holds_diagnoses(columns[at])][:1],
        "date": guess.titled("date", header)[:1],
        "split": guess.split_columns(header, columns)[:1],
        "mask": masks,
    }
    sheet.places |= stated
    for name in ("patient", "diagnosis"):
        titles = [_key(header[at]) for at in sheet.places[name]]
        if len(titles) > 1 and titles[0] == titles[1]:
            twice = header[sheet.places[name][0]]
            raise SkinsegError(f"{sheet.path} has two columns called '{twice}'. Remove one.")
    sheet.places["patient"] = sheet.places["patient"][:1]
    diagnoses = [columns[at] for at in sheet.places["diagnosis"]]
    full = next(
        (at for at, cells in enumerate(diagnoses, 1) if all(map(unless_blank, cells))), None
    )
    sheet.places["diagnosis"] = sheet.places["diagnosis"][:full]
    if "diagnosis" not in options.columns and not full:
        sheet.marked = guess.marked_columns(header, columns)
    if not sheet.places["case"]:
        raise SkinsegError(
            f"{sheet.path} has no column that names the cases. Its columns are:"
            f" {abbreviate_list(filter(None, header), 40)}.",
            _choose_column("case"),
        )


def _case_columns(sheet: _Sheet, is_case: Callable[[str], bool], masks: list[int]) -> list[int]:
    """The columns with a fitting title, unless another's cells name far more of the cases."""
    titled = guess.titled("case", sheet.header)

    def matches(at: int) -> int:
        cells = set(sheet.columns[at])
        # A column of ages or scores would match cases that are named by numbers.
        if at not in titled and (titled or len(cells) < len(sheet.lines)):
            cells = {cell for cell in cells if not cell.isdigit()}
        return sum(map(is_case, cells))

    most = max(map(matches, titled), default=0)
    if most == len(sheet.lines):
        return titled
    best = max((at for at in range(len(sheet.header)) if at not in masks), key=matches)
    return [best] if matches(best) > 2 * most else titled


def _diagnoses(sheet: _Sheet, options: TableOptions, table: CaseTable) -> list[str]:
    stated = options.diagnosis_values or {}
    pairs = stated_pairs(stated) if isinstance(stated, str) else stated
    if unnamed := [code for code, name in pairs.items() if not name]:
        raise SkinsegError(f"'{unnamed[0]}' is not understood. Write it like 0=nevus,2=melanoma.")
    meanings = {_code(str(code)): name for code, name in pairs.items()}
    cells = _first_filled(sheet)
    found = [meanings.get(_code(cell or "none"), cell) for cell in cells]
    if absent := sorted(meanings.keys() - {_code(cell or "none") for cell in cells}):
        cause = f"Named diagnoses that {sheet.path.name} does not use: {abbreviate_list(absent)}."
        table.notes.append(Problem(cause))
    table.codes = sorted({_code(cell) for cell in found if _code(cell).isdigit()})
    if table.codes:
        listed = abbreviate_list(table.codes, 10)
        cause = f"These diagnoses in {sheet.path.name} are only codes: {listed}."
        remedy = Remedy("Name them", "diagnosis_values", f"{table.codes[0]}=nevus")
        table.notes.append(Problem(cause, (remedy,)))
    if sheet.marked and not all(found):
        table.codes.append("none")
        cause = f"Rows of {sheet.path.name} that mark no diagnosis: {found.count('')}."
        remedy = Remedy("Name their diagnosis", "diagnosis_values", "none=nevus")
        table.notes.append(Problem(cause, (remedy,)))
    return found


def _first_filled(sheet: _Sheet) -> list[str]:
    """Of several columns of diagnoses, each row takes the first that says anything."""
    sources = [list(map(unless_blank, sheet.columns[at])) for at in sheet.places["diagnosis"]]
    for at in sheet.marked:
        title = sheet.header[at]
        ticks = list(map(guess.mark_in, sheet.columns[at]))
        sources.append([title if tick else "" for tick in ticks])
    if len(sheet.marked) == len(sources) == sum(map(guess.names_diagnosis, sheet.header)) == 1:
        # A lone column such as `melanoma` also says which cases are not that.
        at = sheet.marked[0]
        denied = [bool(cell) and guess.mark_in(cell) is False for cell in sheet.columns[at]]
        sources.append([f"not {sheet.header[at]}" if each else "" for each in denied])
    rows = zip([""] * len(sheet.lines), *sources, strict=True)
    return [next((cell for cell in row if cell and folded(cell) != "na"), "") for row in rows]


def _dates(sheet: _Sheet, order: DateOrder | None, table: CaseTable) -> list[datetime.date | None]:
    cells = sheet.cells("date")
    dates, unclear = read_dates(cells, order)
    if unclear:
        cause = (
            f"These dates in {sheet.path.name} were not read, as either the day or the month may"
            f" come first: {abbreviate_list(unclear)}."
        )
        remedy = Remedy("Say which comes first", "date_order", "day-first or month-first")
        table.notes.append(Problem(cause, (remedy,)))
    if serials := read_serial_dates(cells):
        dates |= serials
        listed = abbreviate_list((f"{cell} as {date}" for cell, date in serials.items()), 3)
        cause = f"Numbers in {sheet.path.name} were read as Excel's dates: {listed}."
        table.notes.append(Problem(cause))
    if others := sorted(set(cells) - {"", *dates, *unclear}):
        cause = (
            f"These cells of {sheet.path.name} were not read as dates: {abbreviate_list(others)}."
            " Write them like 2024-01-31."
        )
        table.notes.append(Problem(cause))
    return [dates.get(cell) for cell in cells]


def _exported_columns(sheet: _Sheet) -> dict[str, int]:
    """By title, the columns that have their meaning only in an export's own table."""
    if tuple(sheet.header[: len(EXPORTED)]) != EXPORTED:
        return {}
    own = (*EXPORTED, "excluded", "pixel_mm")
    return {title: at for at, title in enumerate(sheet.header) if title in own}


def _column_notes(table: CaseTable, sheet: _Sheet, kept: list[int]) -> list[Problem]:
    """What became of every column."""
    name = table.path.name
    used = [
        f"{each} from {abbreviate_list(titles)}" for each, titles in table.used.items() if titles
    ]
    summary = f"{name} gives the {'; '.join(used)}."
    if kept:
        summary += f" Kept as they are: {abbreviate_list((sheet.header[at] for at in kept), 30)}."
    notes = [Problem(summary)]
    if not table.used["diagnosis"]:
        cause = f"{name} has no diagnosis column that could be recognised."
        notes.append(Problem(cause, (_choose_column("diagnosis"),)))
    read = {at for places in sheet.places.values() for at in places}
    columns = enumerate(zip(sheet.header, sheet.columns, strict=True))
    untitled = [
        at + 1 for at, (title, cells) in columns if any(cells) and not title and at not in read
    ]
    if untitled:
        listed = abbreviate_list(untitled)
        notes.append(Problem(f"Columns of {name} that have no title, and were not read: {listed}."))
    return notes


def unless_blank(cell: str) -> str:
    """The cell, or nothing if it only says "unknown"."""
    return "" if _code(cell) in _BLANKS else " ".join(cell.split())


def _code(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().casefold().removesuffix(".0")


def _key(title: str) -> str:
    return "".join(words(title)) or title


def _header_score(stated: set[str], cells: list[str]) -> int:
    if sum(map(bool, cells)) < 2:
        return 0
    case, patient, diagnosis = (bool(guess.titled(name, cells)) for name in FIELDS[:3])
    chosen = len(stated & set(map(_key, filter(None, cells))))
    one_hot = sum(map(guess.names_diagnosis, cells)) > 2 and not any(map(str.isdigit, cells))
    known = 4 * chosen + 2 * case + patient + diagnosis + one_hot
    return 1000 * known + sum(map(bool, cells)) if known else 0
