"""The built-in starter model, run by ONNX Runtime. `starter_model/README.md` is its card."""

import zlib
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from PIL import Image
from scipy.fft import dctn
from scipy.special import expit

from napari_skinseg.assist.prompts import SIDE, prompt_planes
from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.colour import as_planes
from napari_skinseg.imaging.threads import usable_threads

NAME = "starter"
FOLDER = Path(__file__).parent / "starter_model"
PARAMETERS = 3_700_000

# Two different training images differ in six bits at least.
_SAME_IMAGE_BITS = 4


@dataclass(frozen=True, eq=False)
class Encoding:
    """What the picture network saw. `lesion` and `background` are (GRID, GRID) logits, and `fine`
    and `context` are (feature, row, column)."""

    lesion: np.ndarray
    background: np.ndarray
    fine: np.ndarray
    context: np.ndarray


def encode(picture: np.ndarray) -> Encoding:
    """Run the picture network on a uint8 (SIDE, SIDE, 3) picture."""
    return _encode(picture.tobytes())


@lru_cache(maxsize=40)
def _encode(pixels: bytes) -> Encoding:
    """Cached, since each proposal goes through the windows of all the earlier marks."""
    planes = as_planes(np.frombuffer(pixels, np.uint8).reshape(SIDE, SIDE, 3))
    logits, fine, context = _session("picture").run(None, {"picture": planes[None]})
    return Encoding(logits[0, 0], logits[0, 1], fine[0], context[0])


def answer(
    encoding: Encoding, outline: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> tuple[np.ndarray, float]:
    """Run the click network on the last outline and the marks, all boolean (GRID, GRID).

    It gives the next outline's logits, and the Jaccard index that it expects of that outline.
    """
    inputs = {
        "fine": encoding.fine[None],
        "context": encoding.context[None],
        "prompts": prompt_planes(outline, inside, outside)[None],
    }
    logits, quality = _session("click").run(None, inputs)
    return logits[0, 0], float(expit(quality.item()))


def weights(network: str) -> dict[str, np.ndarray]:
    """The float32 weights of the "picture" or the "click" network, by their names in torch."""
    stored = safetensors.numpy.load((FOLDER / f"{network}.safetensors").read_bytes())
    return {name: array.astype(np.float32) for name, array in stored.items()}


@cache
def checksum() -> str:
    """A checksum of the weights, so that what was fitted to others is not applied to them."""
    return f"{zlib.crc32((FOLDER / 'picture.safetensors').read_bytes()):08x}"


def has_seen(picture: np.ndarray) -> bool:
    """Whether a uint8 (row, column, 3) picture is a training image, at any size or orientation."""
    small = Image.fromarray(picture).convert("L").resize((32, 32), Image.Resampling.LANCZOS)
    grey = np.asarray(small)
    turns = [np.rot90(side, turn) for side in (grey, grey.T) for turn in range(4)]
    hashes = np.array([perceptual_hash(turned) for turned in turns], np.uint64)
    return bool(np.bitwise_count(hashes[:, None] ^ training_hashes()).min() <= _SAME_IMAGE_BITS)


def perceptual_hash(grey: np.ndarray) -> int:
    """The 64 bits that `imagehash.phash` gives for a 32 × 32 grey picture."""
    frequencies = dctn(np.asarray(grey, float))[:8, :8]
    return int.from_bytes(np.packbits(frequencies > np.median(frequencies)).tobytes())


@cache
def training_hashes() -> np.ndarray:
    lines = (FOLDER / "training-images.txt").read_text(encoding="utf-8").splitlines()
    return np.array([int(line.split()[0], 16) for line in lines], np.uint64)


@cache
def _session(network: str) -> Any:
    # Imported on first use, so that the window opens without waiting for it.
    try:
        import onnxruntime
    except ImportError as error:
        raise SkinsegError(
            f"ONNX Runtime, which draws outlines, cannot be loaded: {error} On Windows with PyQt5,"
            " start with 'skinseg gui', or use PyQt6."
        ) from error

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(4, usable_threads())
    # Threads that spin between clicks would take the processor from drawing and from training.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    stored = weights(network)
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in stored.values()]
    options.add_external_initializers(list(stored), values)
    graph = (FOLDER / f"{network}.onnx").read_bytes()
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
