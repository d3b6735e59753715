"""Writing a report's files, over nothing but an earlier report's unedited ones."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from napari_skinseg.formats.export_record import ExportRecord
from napari_skinseg.formats.tables.files import write_table
from napari_skinseg.reporting.plot import ReportFigure
from napari_skinseg.reporting.table import Table
from napari_skinseg.storage import atomically

MARK = "A report by napari-skinseg"

_FOLDERS = ("tables", "figures")


def write_report(
    out: Path,
    html: str,
    tables: Sequence[Table],
    plots: Sequence[ReportFigure],
    results: pd.DataFrame,
    mark: str,
    inputs: Collection[Path],
) -> Path:
    """Write the page, tables and figures, and delete what is left of an earlier report."""
    files: dict[str, bytes | pd.DataFrame] = {"tables/results.csv": results}
    for table in tables:
        files[f"{table.path}.tex"] = f"% {mark}: {table.name}.\n{table.latex()}".encode()
        files[f"{table.path}.csv"] = table.frame()
    for plot in plots:
        for kind in ("svg", "pdf"):
            files[f"{plot.path}.{kind}"] = plot.rendered(kind, f"{mark}: {plot.name}.")
        files[f"{plot.path}.csv"] = plot.data
    files["report.html"] = html.encode()
    record = ExportRecord(out, inputs)
    # Also those that would only be left over, which may name people whom this report does not.
    record.guard(dict.fromkeys([*(out / name for name in files), *record.earlier(_FOLDERS)]))
    for name, content in files.items():
        if isinstance(content, bytes):
            with atomically(out / name) as scratch:
                scratch.write_bytes(content)
        else:
            write_table(out / name, list(content.columns), content.to_dict("records"))
        record.add([out / name])
    record.withdraw_earlier(_FOLDERS)
    return out / "report.html"
