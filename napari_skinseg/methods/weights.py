"""Finding pretrained weights: in a folder, in Hugging Face's cache, or by a pinned download."""

import logging
import os
import shutil
import threading
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.storage import atomically

TEXTURE_ENCODER = "vit_small_patch14_dinov2.lvd142m"

REVISIONS = {
    "convnext_atto.d2_in1k": "435c0a8d02d5b872e90c8cde36887465982cb399",
    "convnext_tiny.fb_in22k": "342f2588bb2ea79d793d0712c9be16ec6ae0149a",
    "efficientnet_b0.ra_in1k": "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    "mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
    "resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet34.a1_in1k": "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf",
    "vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    TEXTURE_ENCODER: "4610ca143709d58a633b6397a74412c2c3842454",
}
"""The commit of each of timm's repositories that has been tested. No other is downloaded."""

staged_weights: ContextVar[Path | None] = ContextVar("staged_weights", default=None)
"""A folder that `stage_weights` filled, for a worker with no internet."""

_FILE = "model.safetensors"
_ANSWER_SECONDS = 4


class NoWeightsError(SkinsegError):
    """Pretrained weights are not on this computer, and cannot be downloaded."""


def weights_file(name: str) -> Path:
    """Find weights in the SKINSEG_WEIGHTS folder, else Hugging Face's cache, else Hugging Face."""
    for folder in filter(None, [os.environ.get("SKINSEG_WEIGHTS"), staged_weights.get()]):
        for path in (Path(folder, f"{name}.safetensors"), Path(folder, name, _FILE)):
            if path.is_file():
                return path
    import huggingface_hub as hub  # Slow to import.

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    repository, revision = f"timm/{name}", REVISIONS.get(name)
    with suppress(OSError):
        return Path(
            hub.hf_hub_download(repository, _FILE, revision=revision, local_files_only=True)
        )
    if revision is None:
        raise _missing(name, "are not downloaded, because no revision of them has been tested")
    try:
        _require_answer(hub.hf_hub_url(repository, _FILE, revision=revision))
        return Path(hub.hf_hub_download(repository, _FILE, revision=revision))
    except Exception as error:
        cause = f"could not be downloaded ({type(error).__name__}), so this computer may be offline"
        raise _missing(name, cause) from error


def weights_available(name: str) -> bool:
    with suppress(NoWeightsError):
        return weights_file(name).is_file()
    return False


def stage_weights(encoder: str | None, textures: bool, folder: Path) -> None:
    """Copy what a fit will need into a folder that the workers can read."""
    names = [encoder]
    if textures and weights_available(TEXTURE_ENCODER):
        names.append(TEXTURE_ENCODER)
    for name in filter(None, names):
        if not (folder / f"{name}.safetensors").exists():
            source = weights_file(name)
            with atomically(folder / f"{name}.safetensors", durable=False) as scratch:
                shutil.copyfile(source, scratch)


def _require_answer(url: str) -> None:
    """Ask once, since a download retries for minutes behind a firewall.

    The question has its own thread, as no timeout covers looking up the host's name.
    """
    from huggingface_hub import get_hf_file_metadata

    answer: Future[object] = Future()

    def ask() -> None:
        try:
            answer.set_result(get_hf_file_metadata(url, timeout=_ANSWER_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    answer.result(_ANSWER_SECONDS)


def _missing(name: str, cause: str) -> NoWeightsError:
    return NoWeightsError(
        f"The pretrained weights {name} {cause}. Fetch {_FILE} from huggingface.co/timm/{name}"
        f" elsewhere, save it as {name}.safetensors in a folder, and name that folder in the"
        " environment variable SKINSEG_WEIGHTS.",
        Remedy("Train without them", "options", value={"pretrained": False}, flag="set"),
    )
