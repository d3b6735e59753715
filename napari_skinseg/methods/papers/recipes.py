"""Each paper's methods, with its recipe as a set of values for the options."""

from typing import Any

from napari_skinseg.methods.method import Method
from napari_skinseg.methods.options import NetworkOptions
from napari_skinseg.methods.papers.options import CnsvmOptions, SvmOptions, WhaleOptions

_PACKAGE = "napari_skinseg.methods.papers"
_NETWORK_INPUT = "at about 128 × 160 pixels, or in crops of that size if the lesions are small"
_PIXEL_INPUT = "one pixel at a time, at up to 40,000 pixels a picture"
_COURTENAY_PAPER = "Courtenay et al., 2022, doi:10.3390/jcm11092315"
_ADAM = {"optimiser": "adam", "learning_rate": 1e-3, "weight_decay": 0, "batch_size": 4}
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
_STACKED = _ADAM | {
    "augmentation": "flips",
    "class_weights": True,
    "border_weight": 10,
    "dice_weight": 0,
    "remove_hair": True,
}
_COURTENAY = {
    "optimiser": "sgd",
    "learning_rate": 1e-2,
    "weight_decay": 1e-4,
    "schedule": "cyclic",
    "batch_size": 128,
    "window": 0.3,
}
_VGG16 = "vgg16.tv_in1k"
_VGG19 = "vgg19.tv_in1k"
_RESNET34 = "resnet34.a1_in1k"


def _karhu(name: str, title: str, network: str, factory: str, **more: Any) -> Method:
    return Method(
        name,
        title,
        f"{network} on all bands, with a pixel class per diagnosis (Karhu)",
        f"{_PACKAGE}.{factory}",
        NetworkOptions,
        _ADAM | {"type_classes": True, "encoder_rate": 0.3 if "weights" in more else 1},
        architecture=f"a {network} with a pixel class for each diagnosis",
        input_size=_NETWORK_INPUT,
        citation="Karhu, Deep Semantic Segmentation for Skin Cancer Detection from Hyperspectral"
        " Images, Master's thesis, University of Jyväskylä, 2020",
        **more,
    )


def _twente(name: str, title: str, summary: str, factory: str, **more: Any) -> Method:
    return Method(
        name,
        title,
        f"{summary} (Twente)",
        f"{_PACKAGE}.{factory}",
        NetworkOptions,
        _TWENTE,
        architecture=summary,
        input_size=_NETWORK_INPUT,
        citation="Semantic Segmentation of Skin Lesions using a Small Data Set, University of"
        " Twente",
        **more,
    )


def _vgg(name: str, title: str, summary: str, encoder: str, pretrained: bool) -> Method:
    arguments = {"encoder": encoder, "has_weights": pretrained}
    weights = encoder if pretrained else None
    factory = "encoder_decoders:EncoderDecoder"
    return _twente(name, title, summary, factory, arguments=arguments, weights=weights)


PAPER_METHODS = (
    _karhu("unet", "U-Net, all bands", "U-Net", "unets:Karhu"),
    _karhu(
        "resnet-unet",
        "ResNet U-Net, all bands",
        "ResNet34 U-Net",
        "encoder_decoders:EncoderDecoder",
        arguments={"encoder": _RESNET34, "has_weights": True},
        weights=_RESNET34,
    ),
    *(
        _twente(
            f"sgn{depth}",
            f"Plain U-Net, depth {depth}",
            f"U-Net of depth {depth}",
            "unets:Sgn",
            arguments={"depth": depth},
        )
        for depth in range(1, 7)
    ),
    _vgg("vgg16", "VGG16, pretrained", "Pretrained VGG16 encoder-decoder", _VGG16, True),
    _vgg("vgg19", "VGG19, pretrained", "Pretrained VGG19 encoder-decoder", _VGG19, True),
    _vgg(
        "sgn-vgg16",
        "VGG16, from scratch",
        "VGG16 encoder-decoder from random weights",
        _VGG16,
        False,
    ),
    *(
        _twente(
            f"fcn{stride}",
            f"Fully convolutional, stride {stride}",
            f"Fully convolutional VGG16 at stride {stride}",
            "fcn:Fcn",
            arguments={"encoder": _VGG16, "skips": skips},
            weights=_VGG16,
        )
        for stride, skips in ((8, 2), (16, 1), (32, 0))
    ),
    Method(
        "stacked",
        "Stacked ensemble",
        "Hair removal, then a U-Net and a narrow ResNet under a meta-model",
        f"{_PACKAGE}.stacked:Stacked",
        NetworkOptions,
        _STACKED,
        architecture="hair removal, then a U-Net and a narrow ResNet under a learned meta-model",
        input_size=_NETWORK_INPUT,
        citation="A multi-level closing based segmentation framework for dermatoscopic images using"
        " ensemble deep network, doi:10.21203/rs.3.rs-3417922/v1",
    ),
    Method(
        "whale-cnn",
        "Whale-optimised network",
        "Small CNN, designed and refined by whale optimisation",
        f"{_PACKAGE}.whale_cnn:WhaleCnn",
        WhaleOptions,
        {"optimiser": "adam", "weight_decay": 0, "augmentation": "flips", "dice_weight": 0},
        architecture="a three-stage convolutional network, designed and refined by whale"
        " optimisation",
        input_size=_NETWORK_INPUT,
        citation="Optimization of the Convolutional Neural Networks for Automatic Detection of Skin"
        " Cancer",
    ),
    Method(
        "cnsvm",
        "Spectral network with SVM",
        "1-D Inception network and an SVM on each spectrum (Courtenay)",
        f"{_PACKAGE}.cnsvm:Cnsvm",
        CnsvmOptions,
        _COURTENAY,
        architecture="two 1-D Inception modules and four dense layers, under a support vector"
        " machine with a radial basis kernel",
        input_size=_PIXEL_INPUT,
        citation=_COURTENAY_PAPER,
    ),
    Method(
        "svm",
        "Spectral SVM",
        "RBF support vector machine on each spectrum",
        f"{_PACKAGE}.svm:Svm",
        SvmOptions,
        architecture="a support vector machine with a radial basis kernel",
        input_size=_PIXEL_INPUT,
        citation=f"scikit-learn, tuned as in {_COURTENAY_PAPER}",
    ),
)
