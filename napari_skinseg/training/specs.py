"""What to run: one typed spec for the button, the command line and the cluster."""

from typing import Any, Literal

from pydantic import Field

from napari_skinseg.formats.checked import Checked
from napari_skinseg.methods.registry import DEFAULT_METHOD
from napari_skinseg.study.records import Recipe

Snapshot = dict[str, tuple[str, int]]
"""Case id to the annotator and version of its truth."""


class FitSpec(Checked):
    """What all specs that train have in common. `TrainingSpec` describes the fields."""

    minutes: float | None = Field(
        None, gt=0, le=100_000, description="The time for one fit; 0 lets training choose"
    )
    steps: int | None = Field(
        None, ge=1, le=100_000_000, description="With a seed, gives a repeatable fit; 0 for none"
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, description="Seeds every random choice")
    bands: tuple[float, ...] = ()
    band_width: float | None = Field(None, gt=0)
    options: dict[str, Any] = {}
    use_recipe: bool = True
    masks: Snapshot = {}

    def recipe(self, stored: Recipe, **changes: Any) -> Recipe:
        """The study's `stored` recipe, with what this spec states and `changes` in its place."""
        stored = stored if self.use_recipe else Recipe()
        stated = self.model_dump(include=set(Recipe.model_fields), exclude_unset=True) | changes
        # Settings belong to their method, and a width to its bands.
        if stated.get("method", stored.method) == stored.method:
            stated["options"] = stored.options | stated.get("options", {})
        else:
            stated.setdefault("options", {})
        if "bands" in stated:
            stated.setdefault("band_width", None)
        return Recipe(**dict(stored) | stated)


class TrainingSpec(FitSpec):
    """How to train a model. The study's recipe gives what is not stated.

    Parameters
    ----------
    minutes, steps
        The most time or steps to optimise for. With neither, training chooses its own length.
    seed
        With `steps`, it gives a fit that can be repeated on the same processor and threads.
    bands, band_width
        Use only these wavelengths in nm: for each the nearest band, or the mean over that width.
    options
        Changes to the method's settings, by name.
    use_recipe
        If False, what is not stated has its default, whatever the study's recipe says.
    remember
        Make this method, and these options, bands and `all`, the study's recipe.
    masks
        Freezes the labels at these versions. Empty means as they are.
    kind
        Tells a job which spec this is.
    method
        A name from `skinseg methods`.
    all
        Hold no patient out, for a final model.
    fresh
        Do not build on the current model.
    automatic
        A round of Keep learning. Its model is stored only if it is better, and later ones may
        replace it.

    Examples
    --------
    >>> skinseg.TrainingSpec(minutes=2, options={"batch_size": 8}).method
    'auto'
    """

    kind: Literal["train"] = "train"
    method: str = DEFAULT_METHOD
    all: bool = Field(
        False, title="hold no patient out", description="Hold no patient out, for a final model"
    )
    fresh: bool = Field(
        False, title="start afresh", description="Do not build on the current model"
    )
    remember: bool = False
    automatic: bool = False


class PredictionSpec(Checked):
    kind: Literal["predict"] = "predict"
    images: tuple[str, ...]
    out: str
