"""Which processor or graphics card trains, and how tensors are best laid out on it."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import torch
from torch import Tensor, nn

from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.threads import usable_threads

_CUDA_BUILD = "--force-reinstall --no-deps torch torchvision --index-url https://download.pytorch.org/whl/cu130"

if "vispy" in sys.modules:
    # For training from napari's console: timm would load Triton, which nothing here uses and whose
    # copy of LLVM crashes beside the graphics driver's.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]


# Out of memory or a missing operator; a type that MPS lacks; a build without that device.
_CARD_ERRORS = (RuntimeError, TypeError, AssertionError, ImportError)

# Why each graphics card was given up, by its name. It is not tried again in this process.
_failures: dict[str, str] = {}


def device() -> torch.device:
    """The stated device, else CUDA or Apple's GPU if present. If that has failed, the processor."""
    name = _wanted_device()
    _try_out(name)
    return torch.device("cpu" if name in _failures else name)


def device_notice() -> str:
    """Why a graphics card is not used, or nothing."""
    return _failures.get(_wanted_device()) or _unused_card()


def with_fallback[Result](work: Callable[[], Result]) -> Result:
    """Call `work`. If it fails on a graphics card, call it again on the processor."""
    if device().type == "cpu":
        return work()
    name = _wanted_device()
    with _given_up_if_it_fails(name):
        return work()
    try:
        return work()
    except _CARD_ERRORS:
        del _failures[name]  # The card was not to blame.
        raise


@contextmanager
def _given_up_if_it_fails(name: str) -> Iterator[None]:
    try:
        yield
    except _CARD_ERRORS as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        _failures[name] = f"The graphics card '{name}' failed, so the processor took over: {cause}."


@cache
def _try_out(name: str) -> None:
    """Run one kernel, so that a process which only predicts never picks a card that cannot."""
    with _given_up_if_it_fails(name):
        nn.functional.conv2d(*torch.ones(2, 1, 1, 3, 3, device=name)).add(1)


def describe_device() -> str:
    """A sentence or two for the user."""
    chosen = device()
    if chosen.type == "cuda":
        return f"Training uses the graphics card {torch.cuda.get_device_name(chosen)}."
    if chosen.type != "cpu":
        return "Training uses the graphics processor."
    threads = pluralise(usable_threads(), "thread")
    return f"Training uses the processor, with {threads}. {device_notice()}".strip()


def memory_format(device_type: str, torch_version: str) -> torch.memory_format:
    """Channels last, which is faster, except with older releases of torch on Apple's GPU.

    Those then get batch normalisation's gradients wrong.
    """
    if device_type == "mps" and torch.torch_version.TorchVersion(torch_version) < "2.14":
        return torch.contiguous_format
    return torch.channels_last


def laid_out(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=memory_format(images.device.type, torch.__version__))


def on_device[Network: nn.Module](network: Network) -> Network:
    if device().type == "cpu":
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1):
                # This changes no value. On one thread, torch then uses its fast kernel and not a
                # fallback that takes twice as long.
                layer.dilation = (2, 2)
    layout = memory_format(device().type, torch.__version__)
    return network.to(device(), memory_format=layout)  # type: ignore[call-overload]


def has_room_for(size: int) -> bool:
    """Whether that many bytes of training data can stay on the device beside a network."""
    if device().type == "cuda":
        return size < torch.cuda.mem_get_info(device())[0] / 2
    return device().type != "mps" or size < torch.mps.recommended_max_memory() / 4


def mixed_precision(wanted: bool) -> AbstractContextManager[object]:
    """Use bfloat16 where the device has it natively; emulated, it is slower than float32."""
    device_type = device().type
    if device_type == "cpu":
        # Older releases of torch do not say.
        capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
        native = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    else:
        native = device_type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(
        "cuda" if device_type == "cuda" else "cpu", torch.bfloat16, enabled=wanted and native
    )


def _wanted_device() -> str:
    return os.environ.get("SKINSEG_DEVICE") or _best_device()


@cache
def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _unused_card() -> str:
    if os.environ.get("SKINSEG_DEVICE") or torch.version.cuda or not shutil.which("nvidia-smi"):
        return ""
    return (
        "This computer has an NVIDIA card, which the installed PyTorch cannot use. To use it, close"
        f' this program and run: "{sys.executable}" -m pip install {_CUDA_BUILD}'
    )
