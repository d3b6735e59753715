"""Following lesions over their visits."""

from pathlib import Path

from napari_skinseg.formats.spec import Spec, option
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.operations.operation import Outcome, Runner, operation
from napari_skinseg.study.folder import Study


class VisitsSpec(Spec):
    out: Path | None = option(None, "A folder to write the growth maps to.", "DIR")


@operation(VisitsSpec, "Visits", runner=Runner.TASK, reveals="the other visits", has_json=True)
def visits(study: Study, spec: VisitsSpec, on_progress: ProgressCallback) -> Outcome:
    """List how each lesion that was seen on several dates has changed."""
    from napari_skinseg.study.visits import VISIT_COLUMNS, visit_rows

    if not (rows := visit_rows(study, spec.out, on_progress)):
        return Outcome("No lesion id occurs in two cases with approved masks.", summary=rows)
    cells = [
        [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row.values()]
        for row in rows
    ]
    notes = []
    if spec.out is not None:
        count = sum(row["area_gained"] is not None for row in rows)
        notes.append(f"Wrote {pluralise(count, 'growth map')} to {spec.out}")
    return Outcome(notes=tuple(notes), listing=[list(VISIT_COLUMNS), *cells], summary=rows)
