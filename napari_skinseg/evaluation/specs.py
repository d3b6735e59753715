"""What to evaluate, tune or report: one typed spec for the button, the command line and Python."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from napari_skinseg.formats.spec import FROM_LIST, Spec, option
from napari_skinseg.methods.registry import DEFAULT_METHOD
from napari_skinseg.spectra.specs import MOST_BANDS, width_option
from napari_skinseg.training.specs import FitSpec, method_option

REASONS = "excluded"
"""The name by which a report is asked to show why cases were excluded."""


class ClusterSpec(FitSpec):
    """An experiment of many fits, which a cluster can share."""

    scheduler: str | None = option(
        None,
        "A Dask scheduler, or 'slurm:queue=NAME,jobs=5', for the window or the command line.",
        "ADDRESS",
        title="cluster",
        form="advanced",
    )


class FoldsSpec(ClusterSpec):
    folds: int = option(
        5, "How many groups of patients take turns as the test.", "N", ge=2, le=1000
    )


class EvaluationSpec(FoldsSpec):
    """What `evaluate` runs. The study's recipe gives the method, options and bands not stated.

    Examples
    --------
    >>> skinseg.EvaluationSpec(methods=("auto", "svm"), minutes=2).folds
    5
    """

    methods: tuple[str, ...] = option(
        (DEFAULT_METHOD,),
        "The methods to compare on the same folds. By default it is the study's.",
        "NAME",
        flag="method",
        min_length=1,
    )
    rgb: bool = option(
        True,
        "Also run the first method on colour alone, to see if the spectra help.",
        title="compare with plain colour",
    )
    learning_curve: bool = option(
        False,
        "Also train on a quarter and a half of the patients.",
        title="see if more cases would help",
    )
    baseline: bool = option(
        True,
        "Also score the starter, if it has neither seen the cases nor drawn their masks.",
        title="compare with the starter",
        form="advanced",
    )
    model: str | None = option(
        None,
        "Train nothing, and score this stored model: a study's folder, a model's, or 'starter'.",
        "STUDY|MODEL|starter",
        form="absent",
    )


class TuningSpec(ClusterSpec):
    """What `tune` runs. The study's recipe gives the method, bands and settings not searched.

    Settings that are given as `options` are held fixed.

    Examples
    --------
    >>> skinseg.TuningSpec(method="svm", minutes=5).search
    'parzen'
    """

    method: str = method_option("The method whose settings are searched.")
    minutes: float | None = option(
        None,
        "The time for the whole search. It is 10 if there is no limit on trials either.",
        "M",
        gt=0,
        le=100_000,
    )
    steps: int | None = option(
        None, "The steps in each trial, 100 by default.", "N", ge=1, le=100_000_000, form="advanced"
    )
    search: Literal["parzen", "whale", "random"] = option(
        "parzen",
        "How trials are chosen: by a Parzen estimator, by whale optimisation, or at random.",
        form="advanced",
    )
    trials: int | None = option(
        None, "Stop at this many trials in all.", "N", ge=1, le=100_000, form="advanced"
    )
    remember: bool = option(
        False,
        "Put the best settings, with their method and bands, into the study's recipe.",
        title="use the best settings from now on",
    )


class BandCurveSpec(FoldsSpec):
    """What `band_curve` runs. The study's recipe gives the method and options not stated.

    Examples
    --------
    >>> skinseg.BandCurveSpec(counts=(2, 4), band_width=20).folds
    5
    """

    counts: Annotated[tuple[Annotated[int, Field(ge=1, le=MOST_BANDS)], ...], FROM_LIST] = option(
        (1, 2, 3, 5, 8),
        "The numbers of bands to try.",
        "K",
        flag="count",
        title="numbers of bands",
        min_length=1,
    )
    method: str = method_option("The method that is trained on them.")
    bands: tuple[float, ...] = Field((), description="Must be empty, as each fold chooses its own.")
    band_width: float | None = width_option()


class ReportSpec(Spec):
    out: Path = option(
        ..., "The folder to write to.", "DIR", folder="Choose a folder for the report"
    )
    evaluation: int | None = option(
        None, "Its number. By default it is the newest cross-validation.", "N"
    )
    by: tuple[str, ...] = option(
        (),
        f"Show this column of the case table, and the scores by it. '{REASONS}' shows why cases"
        " were excluded.",
        "COLUMN",
        title="columns",
    )
    pictures: bool = option(
        False,
        "Show the whole pictures of the best, median and worst case, which may show a face.",
        title="show pictures of three cases",
    )
    identified: bool = option(
        False,
        "Show case and patient ids, annotators' names, reasons for excluding, and rare values.",
        title="show ids, names and rare values",
    )


class RelianceSpec(Spec):
    ranges: int = option(
        8, "Into how many ranges the model's bands are divided.", "N", ge=1, le=200
    )
