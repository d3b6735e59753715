"""The one training loop."""

import copy
import math
import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

import torch
from torch import nn

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.progress import Progress, ProgressCallback
from napari_skinseg.methods.contract import Arrays, Budget
from napari_skinseg.methods.options import GradientOptions

_REPORT_SECONDS = 0.25
_SCORES_SHOWN = 8
_CYCLES = 4

if "vispy" in sys.modules:
    # For training from napari's console: timm would load Triton, which nothing here uses and whose
    # copy of LLVM crashes beside the graphics driver's.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]


class DivergedError(SkinsegError):
    """The loss stopped being a number."""


@cache
def device() -> torch.device:
    """CUDA or Apple's GPU when present, unless SKINSEG_DEVICE names another."""
    found = (
        "cuda"
        if torch.cuda.is_available()
        else "mps"
        if torch.backends.mps.is_available()
        else "cpu"
    )
    return torch.device(os.environ.get("SKINSEG_DEVICE", found))


def quick_precision() -> AbstractContextManager[object]:
    """bfloat16 where the processor has it natively; emulated, it is slower than float32."""
    kind = device().type
    if kind == "cpu":
        # Older releases of torch do not say.
        has: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
        native = bool(has.get("avx512_bf16") or has.get("amx_bf16"))
    else:
        native = kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda" if kind == "cuda" else "cpu", torch.bfloat16, enabled=native)


def optimise(
    network: nn.Module,
    next_loss: Callable[[], torch.Tensor],
    options: GradientOptions,
    budget: Budget,
    on_progress: ProgressCallback,
    show: Callable[[], float] | None = None,
    check: Callable[[], float] | None = None,
    check_every: int = 1,
) -> tuple[int, float]:
    """Descend on `next_loss` until the budget is spent. Returns the steps and seconds taken.

    `show` scores the network for the live curve alone. `check` scores it for early stopping.
    """
    optimiser = _optimiser(network, options)
    stopper = _EarlyStopping(network, options.patience)
    peaks = [group["lr"] for group in optimiser.param_groups]
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    began = time.perf_counter()
    steps, spent, reported, shown, losses = 0, 0.0, 0.0, 0, []
    network.train()
    while spent < 1 and not stopper.has_stalled:
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * _rate(options.schedule, spent)
        loss = next_loss()
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise DivergedError("Training diverged. Lower the learning rate and try again.")
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 5.0 if options.optimiser == "sgd" else 1.0, foreach=True)
        optimiser.step()
        steps += 1
        if check and steps % check_every == 0:
            stopper.note(_scored(network, check))
        elapsed = time.perf_counter() - began
        # A timed fit stops if one more step would overrun.
        spent = budget.spent(steps, elapsed * (1 + 1 / steps))
        due = show and int(spent * _SCORES_SHOWN) > shown
        if due or spent >= 1 or elapsed - reported > _REPORT_SECONDS:
            score = _scored(network, show) if show and due else None
            done = min(spent, 1.0)
            on_progress(
                Progress(
                    "Training", done, elapsed * (1 - done) / done, sum(losses) / len(losses), score
                )
            )
            reported, shown, losses = elapsed, int(spent * _SCORES_SHOWN), []
    if check:
        stopper.note(_scored(network, check))
        stopper.rewind()
    network.eval()
    return steps, time.perf_counter() - began


def weights_of(network: nn.Module) -> Arrays:
    return {
        name: tensor.detach().cpu().contiguous().numpy()
        for name, tensor in network.state_dict().items()
    }


def with_weights(network: nn.Module, arrays: Arrays) -> nn.Module:
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network.to(device()).eval()


def count_parameters(network: nn.Module) -> int:
    return sum(weight.numel() for weight in network.parameters())


class _EarlyStopping:
    def __init__(self, network: nn.Module, patience: int) -> None:
        self.network, self.patience = network, patience
        self.best, self.waited, self.state = -math.inf, 0, network.state_dict()

    @property
    def has_stalled(self) -> bool:
        return 0 < self.patience <= self.waited

    def note(self, score: float) -> None:
        self.waited += 1
        if score > self.best:
            self.best = score
            self.waited = 0
            self.state = copy.deepcopy(self.network.state_dict())

    def rewind(self) -> None:
        self.network.load_state_dict(self.state)


def _scored(network: nn.Module, score: Callable[[], float]) -> float:
    network.eval()
    with torch.no_grad():
        value = score()
    network.train()
    return value


def _optimiser(network: nn.Module, options: GradientOptions) -> torch.optim.Optimizer:
    learning = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    pretrained = [name for name in learning if name.startswith("encoder.") and options.pretrained]
    groups = [
        {
            "params": [learning.pop(name) for name in pretrained],
            "lr": options.learning_rate * options.encoder_rate,
        },
        {"params": list(learning.values()), "lr": options.learning_rate},
    ]
    if options.optimiser == "sgd":
        return torch.optim.SGD(
            groups, momentum=0.9, weight_decay=options.weight_decay, foreach=True
        )
    kind = torch.optim.AdamW if options.optimiser == "adamw" else torch.optim.Adam
    return kind(groups, weight_decay=options.weight_decay, fused=True)


def _rate(schedule: str, spent: float) -> float:
    if schedule == "decay":
        return min(0.02 + spent / 0.05, 1.0) * min(1.0, (1 - spent) / 0.7)
    if schedule == "cyclic":  # Triangles, each half as high as the last.
        cycle, phase = divmod(spent * _CYCLES, 1)
        return 0.01 + 0.99 * (1 - abs(2 * phase - 1)) / 2**cycle
    return 1.0
