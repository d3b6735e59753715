"""Every method by name. Adding one takes a module with a `Segmenter` and a line here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from napari_skinseg.errors import SkinsegError
from napari_skinseg.methods import options as method_options

if TYPE_CHECKING:
    from napari_skinseg.formats.model_cards import ModelCard
    from napari_skinseg.methods.contract import Segmenter


@dataclass(frozen=True)
class Method:
    """A method's entry in the registry.

    `class_path` is "module.Class" in this package. `recipe` overrides the options' defaults.
    """

    name: str
    title: str
    summary: str
    class_path: str
    options_type: type[method_options.Options]
    recipe: Mapping[str, Any] = field(default_factory=dict)

    def options(self, changes: Mapping[str, Any] | None = None) -> method_options.Options:
        try:
            return self.options_type(**{**self.recipe, **(changes or {})})
        except SkinsegError as error:
            raise SkinsegError(f"{error} See 'skinseg methods {self.name}'.") from None

    def segmenter(self, card: "ModelCard") -> "Segmenter":
        module, name = self.class_path.split(".")
        return getattr(import_module(f"napari_skinseg.methods.{module}"), name)(
            card, self.options(card.options)
        )


_AUTO = {"encoder_rate": 0.15, "flips_at_test": True}
_KARHU = {
    "optimiser": "adam",
    "learning_rate": 1e-3,
    "weight_decay": 0,
    "batch_size": 4,
    "type_classes": True,
}
_TWENTE = {
    "optimiser": "sgd",
    "learning_rate": 3e-3,
    "weight_decay": 5e-4,
    "schedule": "constant",
    "batch_size": 2,
    "patience": 10,
    "augmentation": "twente",
    "class_weights": True,
    "dice_weight": 0,
}
_STACKED = {
    "optimiser": "adam",
    "learning_rate": 1e-3,
    "weight_decay": 0,
    "batch_size": 4,
    "augmentation": "flips",
    "class_weights": True,
    "border_weight": 10,
    "dice_weight": 0,
    "remove_hair": True,
}
_WHALE = {"optimiser": "adam", "weight_decay": 0, "augmentation": "flips", "dice_weight": 0}
_COURTENAY = {
    "optimiser": "sgd",
    "learning_rate": 1e-2,
    "weight_decay": 1e-4,
    "schedule": "cyclic",
    "batch_size": 128,
    "window": 0.3,
}


def _twente(name: str, title: str, summary: str, class_path: str, **changes: Any) -> Method:
    return Method(
        name,
        title,
        f"{summary} (Twente)",
        class_path,
        method_options.NetworkOptions,
        _TWENTE | changes,
    )


METHODS = {
    method.name: method
    for method in [
        Method(
            "auto",
            "Recommended",
            "A small pretrained network on colour and all bands; the default",
            "auto.Auto",
            method_options.AutoOptions,
            _AUTO,
        ),
        Method(
            "unet",
            "U-Net, all bands",
            "U-Net on all bands, with a pixel class per diagnosis (Karhu)",
            "unets.Karhu",
            method_options.NetworkOptions,
            _KARHU,
        ),
        Method(
            "resnet-unet",
            "ResNet U-Net, all bands",
            "ResNet34 U-Net on all bands, with a pixel class per diagnosis (Karhu)",
            "encoder_decoders.EncoderDecoder",
            method_options.NetworkOptions,
            _KARHU | {"encoder_rate": 0.3},
        ),
        *(
            _twente(
                f"sgn{depth}", f"Plain U-Net, depth {depth}", f"U-Net of depth {depth}", "unets.Sgn"
            )
            for depth in range(1, 7)
        ),
        _twente(
            "vgg16",
            "VGG16, pretrained",
            "Pretrained VGG16 encoder-decoder",
            "encoder_decoders.EncoderDecoder",
        ),
        _twente(
            "vgg19",
            "VGG19, pretrained",
            "Pretrained VGG19 encoder-decoder",
            "encoder_decoders.EncoderDecoder",
        ),
        _twente(
            "sgn-vgg16",
            "VGG16, from scratch",
            "VGG16 encoder-decoder from random weights",
            "encoder_decoders.EncoderDecoder",
        ),
        *(
            _twente(
                f"fcn{stride}",
                f"Fully convolutional, stride {stride}",
                f"Fully convolutional VGG16 at stride {stride}",
                "fcn.Fcn",
            )
            for stride in (8, 16, 32)
        ),
        Method(
            "stacked",
            "Stacked ensemble",
            "Hair removal, then a U-Net and a narrow ResNet under a meta-model",
            "stacked.Stacked",
            method_options.NetworkOptions,
            _STACKED,
        ),
        Method(
            "whale-cnn",
            "Whale-optimised network",
            "Small CNN, designed and refined by whale optimisation",
            "whale_cnn.WhaleCnn",
            method_options.WhaleOptions,
            _WHALE,
        ),
        Method(
            "cnsvm",
            "Spectral network with SVM",
            "1-D Inception network and an SVM on each spectrum (Courtenay)",
            "cnsvm.Cnsvm",
            method_options.CnsvmOptions,
            _COURTENAY,
        ),
        Method(
            "svm",
            "Spectral SVM",
            "RBF support vector machine on each spectrum",
            "svm.Svm",
            method_options.SvmOptions,
        ),
    ]
}


def find_method(name: str) -> Method:
    key = name.strip().lower()
    if key not in METHODS:
        raise SkinsegError(f"There is no method '{name}'. Choose from {', '.join(METHODS)}.")
    return METHODS[key]
