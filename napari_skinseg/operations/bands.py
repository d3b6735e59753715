"""Which few bands would be enough, and which the model uses."""

from napari_skinseg.errors import Remedy
from napari_skinseg.evaluation.specs import BandCurveSpec, RelianceSpec
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.operations.estimates import curve_seconds, duration
from napari_skinseg.operations.evaluating import run_fits
from napari_skinseg.operations.modelling import check_settings, method_choices, require_model
from napari_skinseg.operations.operation import Change, Outcome, Runner, operation
from napari_skinseg.spectra.specs import BandChoiceSpec
from napari_skinseg.study.folder import Study


@operation(BandChoiceSpec, "Band choice", runner=Runner.JOB, has_command=False)
def bands(study: Study, spec: BandChoiceSpec, on_progress: ProgressCallback) -> Outcome:
    """Find the few bands that together best tell the approved lesions from their skin."""
    from napari_skinseg.spectra.band_choice import choose_bands

    choice = choose_bands(study, spec.count, spec.width, on_progress)
    width = {"band_width": choice.width} if choice.width else {}
    train = Remedy(
        "Train on them alone",
        "bands",
        value=choice.wavelengths,
        operation="train",
        alongside=width | {"remember": True},
    )
    return Outcome(choice.message(), (train,), summary=choice.summary(), change=Change.STUDY)


@operation(
    BandCurveSpec,
    "Cross-validation of bands",
    runner=Runner.JOB,
    check=check_settings,
    choices=method_choices,
    forecast=duration(curve_seconds),
    has_command=False,
)
def curve(study: Study, spec: BandCurveSpec, on_progress: ProgressCallback) -> Outcome:
    """Cross-validate each number of bands, beside RGB and all bands. Each fold chooses its own."""
    from napari_skinseg.evaluation.cross_validation import band_curve

    found, notice = run_fits(band_curve, study, spec, on_progress)
    return Outcome(found.message() + notice, summary=found.summary(), change=Change.STUDY)


@operation(
    RelianceSpec,
    "The test of the model's bands",
    runner=Runner.JOB,
    reveals="the model",
    choices=require_model,
    has_json=True,
)
def reliance(study: Study, spec: RelianceSpec, on_progress: ProgressCallback) -> Outcome:
    """Show how much the current model's held-out Dice falls without each range of wavelengths."""
    from napari_skinseg.evaluation.reliance import band_reliance

    found = band_reliance(study, spec.ranges, on_progress)
    return Outcome(found.message(), summary=found.summary(), change=Change.STUDY)
