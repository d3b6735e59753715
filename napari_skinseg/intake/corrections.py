"""A user's corrections to the table, which outlast scanning again with other options."""

from collections import defaultdict
from dataclasses import replace

from napari_skinseg.intake.plan import Plan
from napari_skinseg.intake.table import MASK_COLUMNS, Row


class Corrections:
    """A cell that is not about a mask holds for every row of its case."""

    def __init__(self) -> None:
        self._cells: dict[tuple[str, str | None], Row] = defaultdict(dict)

    def record(self, scanned: Row, cells: Row) -> None:
        if "mask" in cells:  # What was guessed of the earlier mask goes with it.
            cells = {"mask_part": "", "mask_as": "", "remarks": ""} | cells
        of_case, of_row = _keys(scanned)
        self._cells[of_row if cells.keys() & {"add", *MASK_COLUMNS} else of_case] |= cells

    def applied_to(self, plan: Plan) -> Plan:
        """A preview reads every image whose row was corrected."""
        rows = []
        unread = set(plan.scan.unread)
        for row in plan.rows:
            of_case, of_row = (self._cells.get(key, {}) for key in _keys(row))
            rows.append(row | of_case | of_row)
            if of_case or of_row.keys() - {"add"}:
                unread.discard(row.get("image", ""))
        return replace(plan, rows=rows, scan=replace(plan.scan, unread=unread))


def _keys(row: Row) -> tuple[tuple[str, None], tuple[str, str]]:
    case = row.get("image") or row["case"]
    return (case, None), (case, row.get("annotator", ""))
