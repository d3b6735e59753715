"""Writing a report's files, over nothing but an earlier report's."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from napari_skinseg.experiments.paper.plot import Plot
from napari_skinseg.experiments.paper.table import Table
from napari_skinseg.formats.outputs import guard_outputs
from napari_skinseg.formats.tables.files import write_table
from napari_skinseg.storage import atomically, write_text, writing

MARK = "A report by napari-skinseg"

# In each folder, the endings of one table's or figure's files. The first kind carries the mark.
_KINDS = {"tables": (".tex", ".csv"), "figures": (".svg", ".pdf", ".csv")}


def write_report(
    out: Path,
    html: str,
    tables: Sequence[Table],
    plots: Sequence[Plot],
    mark: str,
    inputs: Collection[Path],
) -> Path:
    """Write the page, tables and figures, and delete what is left of an earlier report."""
    page = out / "report.html"
    items: list[Table | Plot] = [*tables, *plots]
    targets = {path for item in items for path in _files_of(out / item.path)}
    protected = {path.resolve() for path in inputs}
    earlier = {path for path in _earlier_files(out) if path.resolve() not in protected}
    guard_outputs([page, *sorted(targets - earlier)], inputs, [f"<!doctype html><!-- {MARK}"])
    for table in tables:
        write_text(out / f"{table.path}.tex", f"% {mark}: {table.name}.\n{table.latex()}")
        _write_frame(out / f"{table.path}.csv", table.frame())
    for plot in plots:
        for kind in ("svg", "pdf"):
            with atomically(out / f"{plot.path}.{kind}") as scratch:
                scratch.write_bytes(plot.rendered(kind, f"{mark}: {plot.name}."))
        _write_frame(out / f"{plot.path}.csv", plot.data)
    write_text(page, html)
    for path in earlier - targets:
        with writing(path):
            path.unlink(missing_ok=True)
    return page


def _files_of(stem: Path) -> list[Path]:
    return [stem.with_name(stem.name + suffix) for suffix in _KINDS[stem.parent.name]]


def _earlier_files(out: Path) -> list[Path]:
    """An earlier report's files. A mark holds its file's name, so a renamed copy is the user's."""
    found = []
    for folder, (marked, *_) in _KINDS.items():
        for path in (out / folder).glob(f"*{marked}"):
            with suppress(OSError), path.open("rb") as stream:
                start = stream.read(2000).decode(errors="replace")
                if re.search(rf"{MARK}[a-z, ]*(: {re.escape(path.stem)}\.|\n)", start):
                    found += _files_of(path.with_suffix(""))
    return found


def _write_frame(path: Path, frame: pd.DataFrame) -> None:
    write_table(path, list(frame.columns), frame.to_dict("records"))
