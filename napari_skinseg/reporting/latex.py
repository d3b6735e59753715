"""Tables as LaTeX that needs only the booktabs package."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

# About how many characters fit across a page, at the normal size and at the size of a footnote.
_NORMAL_LINE = 80
_SMALL_LINE = 105
# In characters: the space between two columns, and the most that one word can claim.
_COLUMN_GAP = 2
_WIDEST_WORD = 20
_BEFORE_INTERVAL = re.compile(r"(?<=\d) (?=\(-?[\d.]+ to )")

# LaTeX prints a bar as a dash, and takes [ or * at the start of a row for the line break's own.
_IN_A_TABLE = str.maketrans({"|": r"\textbar{}", "\n": r"\newline ", "[": "{[}", "*": "{*}"})


def tabular(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A tabular environment. One that is too wide for a page is set smaller, and its cells wrap."""
    if _widths([header, *rows], "\n").sum() > _NORMAL_LINE:
        stacked = [[_BEFORE_INTERVAL.sub("\n", cell) for cell in row] for row in rows]
        least = np.minimum(_widths([header, *rows], " "), _WIDEST_WORD)
        # With more columns than can fit, wrapped cells would print over each other.
        if least.sum() <= _SMALL_LINE:
            return _wrapped(header, stacked, least)
    return _environment("l" * len(header), header, rows, _escaped)


def _widths(rows: Sequence[Sequence[str]], separator: str) -> np.ndarray:
    """Each column's width in characters, if its cells are broken at every `separator`."""
    columns = (separator.join(column).split(separator) for column in zip(*rows, strict=True))
    return np.array([max(map(len, pieces)) for pieces in columns]) + _COLUMN_GAP


def _wrapped(header: Sequence[str], rows: Sequence[Sequence[str]], least: np.ndarray) -> str:
    """Each column gets at least its `least` width, and the widest give way until all fit."""
    wanted = np.maximum(_widths([*rows, [""] * len(header)], "\n"), least)
    options = (wanted.clip(least, np.maximum(least, most)) for most in range(_SMALL_LINE, 0, -1))
    widths = next(each for each in options if each.sum() <= _SMALL_LINE)
    shares = 0.99 * widths / widths.sum()
    layout = "".join(f"p{{\\dimexpr{share:.3f}\\linewidth-2\\tabcolsep}}" for share in shares)
    table = _environment(layout, header, rows, _ragged)
    return f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{3pt}}%\n{table}}}\n"


def _environment(
    layout: str, header: Sequence[str], rows: Sequence[Sequence[str]], cell: Callable[[str], str]
) -> str:
    table = pd.DataFrame(rows, columns=[cell(text) for text in header]).map(cell)
    return str(table.to_latex(index=False, column_format=layout)).rstrip() + "%\n"


def _ragged(text: str) -> str:
    # The box keeps \raggedright from taking over the line break that ends a row.
    return f"\\parbox[t]{{\\linewidth}}{{\\raggedright {_escaped(text)}\\strut}}"


def _escaped(text: str) -> str:
    with_minus_signs = re.sub(r"(?<![^\s(])-(?=\d)", "−", text)
    return unicode_to_latex(with_minus_signs, unknown_char_warning=False).translate(_IN_A_TABLE)
