"""Which pretrained weights each method needs, and where they come from."""

import logging
import os
import shutil
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from napari_skinseg.errors import SkinsegError
from napari_skinseg.methods.contract import Budget
from napari_skinseg.methods.options import AutoOptions, Options
from napari_skinseg.storage import atomically

AUTO_ENCODERS = {
    "convnext": "convnext_atto.d2_in1k",
    "convnext-tiny": "convnext_tiny.fb_in22k",
    "mobilenet": "mobilenetv3_large_100.ra_in1k",
    "efficientnet": "efficientnet_b0.ra_in1k",
    "resnet18": "resnet18.a1_in1k",
    "dinov2": "vit_small_patch14_dinov2.lvd142m",
}
PAPER_ENCODERS = {"resnet-unet": "resnet34.a1_in1k", "vgg19": "vgg19.tv_in1k"} | dict.fromkeys(
    ("vgg16", "fcn8", "fcn16", "fcn32"), "vgg16.tv_in1k"
)
TYPES_ENCODER = AUTO_ENCODERS["dinov2"]

staged_weights: ContextVar[Path | None] = ContextVar("staged_weights", default=None)
"""A folder that `stage_weights` filled, for a worker with no internet."""

_ENCODER_RATE_FACTORS = {"convnext-tiny": 1 / 3, "convnext": 1, "mobilenet": 3}
"""How fast each default encoder should learn, relative to convnext."""
_PHASE_SECONDS = 120
_MIN_PHASES = 3
_MAX_BRANCHES = 8
_FILE = "model.safetensors"


def weights_file(name: str) -> Path:
    """Find weights in the SKINSEG_WEIGHTS folder, else Hugging Face's cache, else Hugging Face."""
    from huggingface_hub import hf_hub_download  # Slow to import.

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    for folder in filter(None, [os.environ.get("SKINSEG_WEIGHTS"), staged_weights.get()]):
        for path in (Path(folder, f"{name}.safetensors"), Path(folder, name, _FILE)):
            if path.is_file():
                return path
    with suppress(OSError):
        return Path(hf_hub_download(f"timm/{name}", _FILE, local_files_only=True))
    try:
        return Path(hf_hub_download(f"timm/{name}", _FILE))
    except Exception as error:
        raise SkinsegError(
            f"The pretrained weights {name} could not be downloaded ({type(error).__name__}): this "
            f"computer may be offline. Fetch {_FILE} from huggingface.co/timm/{name} elsewhere, "
            f"save it as {name}.safetensors in a folder, and name that folder in the environment "
            "variable SKINSEG_WEIGHTS. Or train without: untick 'pretrained' in the advanced "
            "settings, or pass --set pretrained=false."
        ) from error


def weights_available(name: str) -> bool:
    with suppress(SkinsegError):
        return weights_file(name).is_file()
    return False


def resolve_encoder(options: Options, budget: Budget) -> Options:
    """Replace the default encoder with a named one, so that a model records which it has."""
    if not isinstance(options, AutoOptions) or options.encoder != "default":
        return options
    preferred = ["convnext", "mobilenet"]
    branches = options.branches
    phases = 0 if budget.steps else int((budget.seconds or 0) / _PHASE_SECONDS)
    if phases >= _MIN_PHASES:
        # The small encoder stops gaining within minutes, so spare time goes to a larger one.
        preferred.insert(0, "convnext-tiny")
        branches = branches or min(phases - 1, _MAX_BRANCHES)
    available = (
        name for name in preferred if options.pretrained and weights_available(AUTO_ENCODERS[name])
    )
    encoder = next(available, "convnext")
    rate = min(1, options.encoder_rate * _ENCODER_RATE_FACTORS[encoder])
    return options.model_copy(
        update={"encoder": encoder, "encoder_rate": rate, "branches": branches}
    )


def stage_weights(method: str, options: Options, budget: Budget, types: bool, folder: Path) -> None:
    """Copy what a fit will need into a folder that the workers can read."""
    if not options.pretrained:
        return
    options = resolve_encoder(options, budget)
    names = [
        AUTO_ENCODERS[options.encoder]
        if isinstance(options, AutoOptions)
        else PAPER_ENCODERS.get(method)
    ]
    if types and options.lesion_types and weights_available(TYPES_ENCODER):
        names.append(TYPES_ENCODER)
    for name in filter(None, names):
        if not (folder / f"{name}.safetensors").exists():
            source = weights_file(name)
            with atomically(folder / f"{name}.safetensors", durable=False) as scratch:
                shutil.copyfile(source, scratch)
