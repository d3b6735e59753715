"""Each method's settings. A paper's recipe is a set of values for these."""

from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from napari_skinseg.formats.checked import Checked

Range = tuple[float, float]


class Length(NamedTuple):
    """How long a fit takes when the user states nothing: that many steps, or seconds if sooner.

    `step_seconds` is roughly what one step takes on a laptop.
    """

    steps: int
    seconds: float
    step_seconds: float


class Options(Checked):
    """The settings that all methods share.

    `searched` gives the range in which tuning looks for each setting, on a log scale.
    """

    searched: ClassVar[dict[str, Range]] = {}

    colour_only: bool = Field(False, description="Show the method only the true-colour picture")
    lesion_types: bool = Field(True, description="Learn lesion types when cases have diagnoses")
    pretrained: bool = Field(
        True, description="Start from pretrained weights, where a method has any"
    )
    texture: Literal["photographs", "always", "never"] = Field(
        "photographs", description="When lesion types also use texture, which needs a download"
    )
    bfloat16: bool = Field(True, description="Train in bfloat16 where the device has it natively")

    @property
    def uses_background(self) -> bool:
        return True

    @property
    def starts_from_starter(self) -> bool:
        """Whether the model will have seen the starter's training images."""
        return False

    def uses_texture(self, is_photograph: bool) -> bool:
        wanted = self.texture == "always" or (self.texture == "photographs" and is_photograph)
        return wanted and self.lesion_types and self.pretrained

    def usual_length(self, cases: int, warm: bool) -> Length:
        """`warm` says that the fit carries on from an earlier model."""
        if warm:
            return Length(150 + 3 * cases, max(25, cases / 4), 0.4)
        return Length(200 + 15 * cases, max(120, cases * 0.75), 0.4)


class GradientOptions(Options):
    searched: ClassVar = {
        "learning_rate": (1e-4, 1e-2),
        "weight_decay": (1e-5, 0.1),
        "batch_size": (2, 16),
    }

    optimiser: Literal["adamw", "adam", "sgd"] = Field("adamw", description="SGD has momentum 0.9")
    learning_rate: float = Field(2e-3, gt=0, le=1, description="The highest learning rate")
    encoder_rate: float = Field(
        1, ge=0, le=1, description="The pretrained part's share of that rate"
    )
    weight_decay: float = Field(0.01, ge=0, le=1, description="The L2 penalty")
    schedule: Literal["decay", "constant", "cyclic"] = Field(
        "decay", description="Of the learning rate"
    )
    batch_size: int = Field(8, ge=1, le=1024, description="Crops, or spectra, in each step")
    patience: int = Field(
        0, ge=0, le=1000, description="Stop after this many checks with no gain; 0 never"
    )


class NetworkOptions(GradientOptions):
    size: int = Field(
        0, ge=0, le=2048, description="The side of the working image; 0 chooses by lesion size"
    )
    augmentation: Literal["standard", "twente", "twente-noise", "flips", "none"] = Field(
        "standard", description="How training crops are varied"
    )
    class_weights: bool = Field(False, description="Weigh classes by inverse frequency")
    border_weight: float = Field(
        0, ge=0, le=100, description="Extra weight near the lesion's border"
    )
    dice_weight: float = Field(1, ge=0, le=10, description="The weight of the Dice loss")
    learn_background: bool = Field(True, description="Off leaves background out of the loss")
    remove_hair: bool = Field(False, description="Closings, flat field and a median filter first")
    type_classes: bool = Field(False, description="Give each diagnosis its own pixel class")
    branches: int = Field(
        0, ge=0, le=32, description="Average the weights of this many fits from one start"
    )
    flips_at_test: bool = Field(False, description="Average predictions over mirror images")

    @property
    def uses_background(self) -> bool:
        return self.learn_background
