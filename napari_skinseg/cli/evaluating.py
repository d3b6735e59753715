"""Commands that choose bands, and that classify a table of spectra."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.commands import run_operation, with_options_of
from napari_skinseg.cli.terminal import print_json, print_table, printable, progress_bar
from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.evaluation.specs import BandCurveSpec
from napari_skinseg.spectra.specs import BandChoiceSpec
from napari_skinseg.training.specs import EffortSpec


@with_options_of(BandCurveSpec)
def bands(
    study: p.StudyFolder,
    curve: Annotated[
        bool,
        Option("--curve", help="Cross-validate each number of bands beside RGB and all bands."),
    ] = False,
    as_json: p.Json = False,
    **stated: Any,
) -> None:
    """Choose the bands that best tell lesion from skin, or see how many are needed.

    Without --curve it takes one --count, 5 by default, and --width.
    """
    if curve:
        run_operation(study, BandCurveSpec(**stated), as_json)
        return
    count, *more = stated.pop("counts", [BandChoiceSpec().count])
    width = stated.pop("band_width", None)
    if more or BandCurveSpec(**stated).model_dump() != BandCurveSpec().model_dump():
        raise SkinsegError(
            "Choosing bands trains nothing, and takes only one --count, --width and --json.",
            Remedy("Train on the bands and compare them", "curve", value=True),
        )
    run_operation(study, BandChoiceSpec(count=count, width=width), as_json)


@with_options_of(EffortSpec)
def spectra(
    table: Annotated[
        Path, Argument(help="CSV or Excel: a label, perhaps a patient, and a column for each band.")
    ],
    method: Annotated[str, Option(metavar="NAME", help="cnsvm or svm.")] = "cnsvm",
    test_share: Annotated[
        float, Option(metavar="SHARE", help="How much of the table to score on.")
    ] = 0.3,
    as_json: p.Json = False,
    **stated: Any,
) -> None:
    """Train and score a spectral classifier on a table of labelled spectra."""
    from napari_skinseg.spectra.spectra_table import classify_spectra

    effort = dict(EffortSpec(**stated))
    with progress_bar() as on_progress:
        result = classify_spectra(table, method, test_share, on_progress, **effort)
    if as_json:
        print_json(result)
    else:
        _show_classification(result)


def _show_classification(result: dict[str, Any]) -> None:
    from napari_skinseg.scoring.intervals import Estimate

    print(
        "{method}: {distinct} distinct spectra of {rows}; trained on {trained_on}, tested on"
        " {tested_on}.\n{bands} bands, {patients} patient ids.".format(**result)
    )
    if result["unused_columns"]:
        print(printable(f"Columns not used: {', '.join(result['unused_columns'])}."))
    print_table([[name, Estimate(**score)] for name, score in result["scores"].items()])
