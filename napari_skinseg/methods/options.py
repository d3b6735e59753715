"""Each method's settings. A paper's recipe is a set of values for these."""

from typing import ClassVar, Literal

from pydantic import Field

from napari_skinseg.formats.checked import Checked

Range = tuple[float, float]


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


class AutoOptions(NetworkOptions):
    encoder: Literal[
        "default", "convnext", "convnext-tiny", "mobilenet", "efficientnet", "resnet18", "dinov2"
    ] = Field(
        "default",
        description="The default is convnext, or convnext-tiny for a fit of six minutes or more",
    )


class WhaleOptions(NetworkOptions):
    whales: int = Field(
        4, ge=2, le=150, description="The population that searches for the architecture"
    )
    generations: int = Field(3, ge=1, le=100, description="Rounds of that search")


class SvmOptions(Options):
    searched: ClassVar = {"spectra": (500, 8000), "window": (0.02, 0.9)}

    spectra: int = Field(
        3000, ge=20, le=100_000, description="How many spectra to sample from the masks"
    )
    window: float = Field(
        0, ge=0, le=1, description="Keep the bands with this share of the best separation"
    )
    trials: int = Field(40, ge=1, le=1000, description="The most trials for tuning the SVM")
    folds: int = Field(5, ge=2, le=10, description="Folds for tuning the SVM")


class CnsvmOptions(SvmOptions, GradientOptions):
    searched: ClassVar = {
        "learning_rate": (1e-3, 2e-2),
        "weight_decay": (1e-5, 1e-2),
        "window": (0.02, 0.9),
    }

    use_svm: bool = Field(True, description="Off classifies with the network's own last layer")
