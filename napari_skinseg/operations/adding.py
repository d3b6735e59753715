"""Adding files to a study that exists. The command and the dialog can also make one."""

from napari_skinseg.errors import joined
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.intake.spec import AddSpec
from napari_skinseg.operations.operation import Change, Outcome, Runner, operation
from napari_skinseg.study.folder import Study


@operation(
    AddSpec,
    "Adding",
    runner=Runner.TASK,
    reveals="the diagnoses and masks, which adding would show",
    has_command=False,
)
def add(study: Study, spec: AddSpec, on_progress: ProgressCallback) -> Outcome:
    """Add images, masks or a case table."""
    from napari_skinseg.intake.adding import run_intake

    plan = run_intake(study.folder, spec, on_progress)
    left_out = tuple(each.problem for each in plan.problems)
    said = f"{'Found' if spec.dry_run else 'Added'} {plan.tally()} {joined(plan.remarks).cause}"
    return Outcome(said, left_out=left_out, change=Change.STUDY)
