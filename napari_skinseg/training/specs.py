"""What to train: one typed spec for the button, the command line and the cluster."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from napari_skinseg.formats.spec import FROM_LIST, Pairs, Spec, option
from napari_skinseg.methods.registry import DEFAULT_METHOD
from napari_skinseg.study.records import Recipe

Snapshot = dict[str, tuple[str, int]]
"""Case id to the annotator and version of its truth."""

Settings = Annotated[
    Pairs,
    AfterValidator(lambda pairs: {name.replace("-", "_"): pairs[name] for name in pairs}),
]


def method_option(description: str) -> Any:
    return option(DEFAULT_METHOD, f"{description} By default it is the study's.", "NAME")


class EffortSpec(Spec):
    """The length and settings of a fit."""

    minutes: float | None = option(
        None, "The most time for one fit. By default, training chooses.", "M", gt=0, le=100_000
    )
    steps: int | None = option(
        None,
        "The most steps for one fit. With a seed, it can be repeated on the same processor.",
        "N",
        ge=1,
        le=100_000_000,
        form="advanced",
    )
    seed: int = option(0, "Seeds every random choice.", "N", ge=0, le=2**31 - 1, form="advanced")
    options: Settings = option(
        {}, "Changes to the method's settings, by name.", "NAME=VALUE", flag="set", form="absent"
    )


class FitSpec(EffortSpec):
    """What all specs that train on a study have in common."""

    bands: Annotated[tuple[float, ...], FROM_LIST] = option(
        (),
        "Use only the bands nearest to these wavelengths.",
        "NM,NM,...",
        is_text=True,
        form="absent",
    )
    band_width: float | None = option(
        None, "Average each of the bands over this width.", "NM", gt=0, form="absent"
    )
    use_recipe: bool = option(
        True, "Take what is not stated from the study's recipe.", flag="recipe", form="absent"
    )
    masks: Snapshot = Field({}, description="Freezes the labels at these versions.")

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

    Examples
    --------
    >>> skinseg.TrainingSpec(minutes=2, options={"batch_size": 8}).method
    'auto'
    """

    method: str = method_option("The method to train.")
    all: bool = option(
        False, "Hold no patient out, for a final model.", title="hold no patient out"
    )
    fresh: bool = option(False, "Do not build on the current model.", title="start afresh")
    remember: bool = option(
        False, "Make this method, its settings and bands the study's recipe.", form="absent"
    )
    automatic: bool = Field(
        False,
        description="A round of Keep learning. Its model is stored only if it is better, and later"
        " ones may replace it.",
    )
