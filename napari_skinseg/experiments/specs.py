"""What to run: one typed spec for the button, the command line and the cluster."""

from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from napari_skinseg.formats.checked import Checked

Snapshot = dict[str, tuple[str, int]]
"""Case id to the annotator and version of its truth."""


class FitSpec(Checked):
    """`options` changes a method's settings. `masks` freezes the labels; empty means as they
    are."""

    minutes: float | None = Field(
        None, gt=0, le=100_000, description="The time for one fit; 0 lets training choose"
    )
    steps: int | None = Field(
        None, ge=1, le=100_000_000, description="With a seed, gives a repeatable fit; 0 for none"
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, description="Seeds every random choice")
    options: dict[str, Any] = {}
    masks: Snapshot = {}


class TrainingSpec(FitSpec):
    kind: Literal["train"] = "train"
    method: str = "auto"
    all: bool = Field(
        False, title="hold no patient out", description="Hold no patient out, for a final model"
    )
    fresh: bool = Field(
        False, title="start afresh", description="Do not build on the current model"
    )


class EvaluationSpec(FitSpec):
    """With `model`, that stored model is scored on the study instead."""

    kind: Literal["evaluate"] = "evaluate"
    methods: tuple[str, ...] = ("auto",)
    folds: int = Field(
        5, ge=2, le=1000, description="How many groups of patients take turns as the test"
    )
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
    model: str | None = None
    scheduler: str | None = None


class TuningSpec(FitSpec):
    """`minutes` bounds the whole search, and `steps` each trial's fit."""

    kind: Literal["tune"] = "tune"
    method: str = "auto"
    search: Literal["parzen", "whale", "random"] = Field(
        "parzen", description="Parzen estimator, whale optimisation or chance"
    )
    trials: int | None = Field(
        None, ge=1, le=100_000, description="Stop at this many trials in all; 0 for no limit"
    )
    scheduler: str | None = None


class ReportSpec(Checked):
    kind: Literal["report"] = "report"
    out: str
    by: tuple[str, ...] = ()
    identified: bool = Field(
        False, title="show case and patient ids", description="Show case and patient ids"
    )


class PredictionSpec(Checked):
    kind: Literal["predict"] = "predict"
    images: tuple[str, ...]
    out: str


Spec = TrainingSpec | EvaluationSpec | TuningSpec | ReportSpec | PredictionSpec
SPECS: TypeAdapter[Spec] = TypeAdapter(Annotated[Spec, Field(discriminator="kind")])
