"""What to evaluate, tune or report: one typed spec for the button, the command line and Python."""

from typing import Annotated, Literal

from pydantic import Field

from napari_skinseg.formats.checked import Checked
from napari_skinseg.methods.registry import DEFAULT_METHOD
from napari_skinseg.spectra.specs import MOST_BANDS, WIDTH, BandChoiceSpec
from napari_skinseg.training.specs import FitSpec

REASONS = "excluded"
"""The name by which a report is asked to show why cases were excluded."""


Folds = Annotated[
    int, Field(ge=2, le=1000, description="How many groups of patients take turns as the test")
]


class EvaluationSpec(FitSpec):
    """What `evaluate` runs. The study's recipe gives the method, options and bands not stated.

    Parameters
    ----------
    methods
        The methods to compare on the same folds.
    folds
        How many groups of patients take turns as the test.
    rgb
        Also run the first method on true colour alone, if the cases are cubes.
    learning_curve
        Also run the first method on a quarter and a half of the training patients.
    baseline
        Also score the built-in starter, if it has neither seen the cases nor drawn their masks.
    model
        Train nothing, and score this stored model: a study's folder, a model's, or "starter".
    minutes, steps
        The length of each fit. With neither, it suits the number of cases.
    seed
        Seeds the folds and the fits.
    options
        Changes to the methods' settings, by name.
    bands, band_width
        Use only these wavelengths in nm, each averaged over that width.
    use_recipe
        If False, what is not stated has its default, whatever the study's recipe says.
    scheduler
        A Dask scheduler's address, for a job that is started from the window or the command line.

    Examples
    --------
    >>> skinseg.EvaluationSpec(methods=("auto", "svm"), minutes=2).folds
    5
    """

    kind: Literal["evaluate"] = "evaluate"
    methods: tuple[str, ...] = Field((DEFAULT_METHOD,), min_length=1)
    folds: Folds = 5
    rgb: bool = Field(
        True,
        title="compare with plain colour",
        description="Also run the first method on colour alone, to see if the spectra help",
    )
    learning_curve: bool = Field(
        False,
        title="see if more cases would help",
        description="Also train on a quarter and a half of the patients",
    )
    baseline: bool = True
    model: str | None = None
    scheduler: str | None = None


class TuningSpec(FitSpec):
    """What `tune` runs. The study's recipe gives the method, bands and settings not searched.

    Parameters
    ----------
    method
        The method whose settings are searched.
    search
        How trials are chosen: by a Parzen estimator, by whale optimisation, or at random.
    trials
        Stop at this many trials in all.
    minutes
        The time for the whole search. It is 10 if there is no limit on trials either.
    steps
        The steps in each trial, 100 by default.
    seed
        Seeds the search, the split and the fits.
    options
        Settings to hold fixed, by name.
    remember
        Put the best settings, with their method and bands, into the study's recipe.
    bands, band_width
        Use only these wavelengths in nm, each averaged over that width.
    use_recipe
        If False, what is not stated has its default, whatever the study's recipe says.
    scheduler
        A Dask scheduler's address, for a job that is started from the window or the command line.

    Examples
    --------
    >>> skinseg.TuningSpec(method="svm", minutes=5).search
    'parzen'
    """

    kind: Literal["tune"] = "tune"
    method: str = DEFAULT_METHOD
    search: Literal["parzen", "whale", "random"] = Field(
        "parzen", description="Parzen estimator, whale optimisation or chance"
    )
    trials: int | None = Field(
        None, ge=1, le=100_000, description="Stop at this many trials in all; 0 for no limit"
    )
    remember: bool = False
    scheduler: str | None = None


class ReportSpec(Checked):
    kind: Literal["report"] = "report"
    out: str
    by: tuple[str, ...] = ()
    identified: bool = Field(
        False,
        title="show ids, names and rare values",
        description="Case and patient ids, annotators' names, reasons for excluding, rare values",
    )
    pictures: bool = Field(
        False,
        title="show pictures of three cases",
        description="The whole pictures of the best, median and worst case, which may show a face",
    )
    evaluation: int | None = None


class BandCurveSpec(FitSpec):
    """What `band_curve` runs. The study's recipe gives the method and options not stated.

    Parameters
    ----------
    counts
        The numbers of bands to try.
    method
        The method that is trained on them.
    minutes, steps
        The length of each fit. With neither, it suits the number of cases.
    seed
        Seeds the folds and the fits.
    options
        Changes to the method's settings, by name.
    band_width
        The width of each band in nm, as of a filter. By default they are the camera's own.
    bands
        Must be empty, since each fold chooses its own.
    folds
        How many groups of patients take turns as the test.
    use_recipe
        If False, what is not stated has its default, whatever the study's recipe says.
    scheduler
        A Dask scheduler's address, for a job that is started from the window or the command line.

    Examples
    --------
    >>> skinseg.BandCurveSpec(counts=(2, 4), band_width=20).folds
    5
    """

    kind: Literal["curve"] = "curve"
    counts: tuple[Annotated[int, Field(ge=1, le=MOST_BANDS)], ...] = Field(
        (1, 2, 3, 5, 8), min_length=1
    )
    method: str = DEFAULT_METHOD
    band_width: float | None = WIDTH
    folds: Folds = 5
    scheduler: str | None = None


class RelianceSpec(Checked):
    kind: Literal["reliance"] = "reliance"
    ranges: int = Field(
        8, ge=1, le=200, description="Into how many ranges the model's bands are divided"
    )


EvaluatingSpec = (
    EvaluationSpec | TuningSpec | ReportSpec | BandChoiceSpec | BandCurveSpec | RelianceSpec
)
