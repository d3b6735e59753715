"""The settings and the description of `auto`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field, field_validator, model_validator

from napari_skinseg.methods.method import Method
from napari_skinseg.methods.options import Length, NetworkOptions, Options

if TYPE_CHECKING:
    from napari_skinseg.formats.model_cards import ModelCard

STARTER = "starter"
STEP_SECONDS = 0.06
"""Roughly what a step of retraining the starter takes on a laptop."""

IMAGENET_ENCODERS = {
    "convnext": "convnext_atto.d2_in1k",
    "convnext-tiny": "convnext_tiny.fb_in22k",
    "mobilenet": "mobilenetv3_large_100.ra_in1k",
    "efficientnet": "efficientnet_b0.ra_in1k",
    "resnet18": "resnet18.a1_in1k",
    "dinov2": "vit_small_patch14_dinov2.lvd142m",
}

_LOOKS = (
    ", which looks at the whole picture and then at a window around each lesion; in cubes it is"
    " guided by a two-layer perceptron on each pixel's spectrum"
)
_IMAGENET_DEFAULTS = {"batch_size": 8, "encoder_rate": 0.15, "bfloat16": True}


class AutoOptions(NetworkOptions):
    searched: ClassVar = {**NetworkOptions.searched, "batch_size": (2, 8)}

    encoder: Literal[
        "starter", "convnext", "convnext-tiny", "mobilenet", "efficientnet", "resnet18", "dinov2"
    ] = Field("starter", description="The built-in starter, or general weights that are downloaded")
    encoder_rate: float = Field(
        0.15, ge=0, le=1, description="The pretrained part's share of that rate"
    )
    batch_size: int = Field(4, ge=1, le=1024, description="Crops in each step")
    bfloat16: bool = Field(False, description="Train in bfloat16 where the device has it natively")
    flips_at_test: bool = Field(True, description="Average predictions over mirror images")

    @field_validator("encoder", mode="before")
    @classmethod
    def _default_is_the_starter(cls, encoder: object) -> object:
        return STARTER if encoder == "default" else encoder

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_the_encoder(cls, stated: dict[str, Any]) -> dict[str, Any]:
        return _IMAGENET_DEFAULTS | stated if stated.get("encoder") in IMAGENET_ENCODERS else stated

    @property
    def starts_from_starter(self) -> bool:
        return self.encoder == STARTER and self.pretrained

    @property
    def general_encoder(self) -> str:
        """Which of `IMAGENET_ENCODERS` it has if it does not start from the starter."""
        return "convnext" if self.encoder == STARTER else self.encoder

    def usual_length(self, cases: int, warm: bool) -> Length:
        if not self.starts_from_starter:
            return super().usual_length(cases, warm)
        steps = 100 if warm else min(80 + 3 * cases, 3000)
        # A slow or busy computer gets several times the usual time to finish its steps.
        return Length(steps, 6 * STEP_SECONDS * steps, STEP_SECONDS)


def is_from_release_2(card: ModelCard) -> bool:
    """Whether a stored model has the network of that release's starter."""
    return card.format < 3 and card.options.get("encoder") == STARTER


@dataclass(frozen=True)
class _Auto(Method):
    def weights_for(self, options: Options) -> str | None:
        assert isinstance(options, AutoOptions)
        return IMAGENET_ENCODERS.get(options.encoder) if options.pretrained else None

    def describe(self, card: ModelCard) -> dict[str, str]:
        described = super().describe(card)
        options = AutoOptions(**card.options)
        if not (options.starts_from_starter or is_from_release_2(card)):
            encoder = options.general_encoder
            return described | {
                "architecture": f"a {IMAGENET_ENCODERS[encoder]} encoder under a feature-pyramid"
                " decoder, with a branch for each pixel's spectrum in cubes",
                "input": described["input"].replace(self.input_size, "at about 128 × 160 pixels"),
                "citation": "napari-skinseg; encoder from timm (Wightman, PyTorch Image Models)",
            }
        dermoscopy = "images of the ISIC 2017 challenge (Codella et al., arXiv:1710.05006)"
        if is_from_release_2(card):
            described |= {
                "architecture": "a ConvNeXt-Atto encoder with a light decoder" + _LOOKS,
                "input": described["input"].replace(self.input_size, "at up to 192 × 192 pixels"),
                "citation": "napari-skinseg; encoder from timm (Wightman, PyTorch Image Models)",
                "pretraining": "none",
            }
            origin = f"ImageNet weights on 400 {dermoscopy}"
        else:
            origin = (
                f"DINOv2 on 1,619 {dermoscopy}, on model-labelled photographs of PAD-UFES-20"
                " (Pacheco et al., doi:10.17632/zr7vgbcyr2.1)"
            )
        if card.from_starter:
            described["pretraining"] = (
                f"the starter of napari-skinseg, which was trained from {origin} and on synthetic"
                " pictures"
            )
        return described


AUTO = _Auto(
    "auto",
    "Recommended",
    "The built-in starter, retrained on colour and all bands; the default",
    "napari_skinseg.methods.auto.factory:auto_segmenter",
    AutoOptions,
    architecture="a frozen ViT-S/14 encoder with a light decoder" + _LOOKS,
    input_size="in windows of 224 × 224 pixels",
    citation="napari-skinseg; encoder from DINOv2 (Oquab et al., arXiv:2304.07193)",
)
