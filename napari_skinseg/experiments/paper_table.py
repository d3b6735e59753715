"""A table of scores, for a page, a spreadsheet or LaTeX."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from napari_skinseg.scoring.intervals import Estimate

Cell = str | int | float | Estimate

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "≥": r"$\geq$",
    "<": "$<$",
    ">": "$>$",
    "–": "--",
    "|": r"\textbar{}",
    "[": "{[}",
}


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""

    def flat(self) -> tuple[list[str], list[dict[str, Cell]]]:
        """The columns and records for a spreadsheet, where an estimate takes three columns."""
        records: list[dict[str, Cell]] = []
        for cells in self.rows:
            records.append({})
            for title, cell in zip(self.columns, cells, strict=True):
                records[-1][title] = cell.value if isinstance(cell, Estimate) else cell
                if isinstance(cell, Estimate):
                    records[-1] |= {f"{title} low": cell.low, f"{title} high": cell.high}
        return list(dict.fromkeys(title for record in records for title in record)), records

    def latex(self, mark: str) -> str:
        rows: list[Sequence[Cell]] = [self.columns, *self.rows]
        lines = [" & ".join(_latex(shown(cell)) for cell in cells) + r" \\" for cells in rows]
        body = [
            rf"\begin{{tabular}}{{{'l' * len(self.columns)}}}",
            r"\hline",
            lines[0],
            r"\hline",
            *lines[1:],
            r"\hline",
            r"\end{tabular}",
        ]
        return "\n".join([f"% {mark}", *body, ""])


def shown(cell: Cell) -> str:
    if isinstance(cell, float):
        return "–" if math.isnan(cell) else f"{cell:.3g}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def _latex(text: str) -> str:
    return "".join(
        _LATEX.get(character) or (f"\\{character}" if character in "&%$#_{}" else character)
        for character in " ".join(text.split())
    )
