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


def mixed_precision() -> AbstractContextManager[object]:
    """Use bfloat16 where the processor has it natively; emulated, it is slower than float32."""
    device_type = device().type
    if device_type == "cpu":
        # Older releases of torch do not say.
        capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
        native = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    else:
        native = device_type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(
        "cuda" if device_type == "cuda" else "cpu", torch.bfloat16, enabled=native
    )


def optimise(
    network: nn.Module,
    next_loss: Callable[[], torch.Tensor],
    options: GradientOptions,
    budget: Budget,
    on_progress: ProgressCallback,
    validation_score: Callable[[], float] | None = None,
    stopping_score: Callable[[], float] | None = None,
    check_every: int = 1,
) -> tuple[int, float]:
    """Minimise `next_loss` until the budget is spent. Returns the steps and seconds taken.

    `validation_score` is for the live curve alone. `stopping_score` is for early stopping.
    """
    optimiser = _optimiser(network, options)
    stopper = _EarlyStopping(network, options.patience)
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    start_time = time.perf_counter()
    steps = 0
    spent = 0.0
    last_report = 0.0
    scores_shown = 0
    losses = []
    network.train()
    while spent < 1 and not stopper.should_stop:
        for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
            group["lr"] = peak * _schedule_factor(options.schedule, spent)
        loss = next_loss()
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise DivergedError("Training diverged. Lower the learning rate and try again.")
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 5.0 if options.optimiser == "sgd" else 1.0, foreach=True)
        optimiser.step()
        steps += 1
        if stopping_score and steps % check_every == 0:
            stopper.update(_evaluate(network, stopping_score))
        elapsed = time.perf_counter() - start_time
        # A timed fit stops if one more step would overrun.
        spent = budget.spent(steps, elapsed * (1 + 1 / steps))
        score_due = validation_score and int(spent * _SCORES_SHOWN) > scores_shown
        if score_due or spent >= 1 or elapsed - last_report > _REPORT_SECONDS:
            score = _evaluate(network, validation_score) if validation_score and score_due else None
            done = min(spent, 1.0)
            on_progress(
                Progress(
                    "Training", done, elapsed * (1 - done) / done, sum(losses) / len(losses), score
                )
            )
            last_report = elapsed
            scores_shown = int(spent * _SCORES_SHOWN)
            losses = []
    if stopping_score:
        stopper.update(_evaluate(network, stopping_score))
        stopper.restore_best()
    network.eval()
    return steps, time.perf_counter() - start_time


def state_arrays(network: nn.Module) -> Arrays:
    return {
        name: tensor.detach().cpu().contiguous().numpy()
        for name, tensor in network.state_dict().items()
    }


def load_state_arrays(network: nn.Module, arrays: Arrays) -> nn.Module:
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network.to(device()).eval()


def count_parameters(network: nn.Module) -> int:
    return sum(weight.numel() for weight in network.parameters())


class _EarlyStopping:
    def __init__(self, network: nn.Module, patience: int) -> None:
        self.network = network
        self.patience = patience
        self.best = -math.inf
        self.waited = 0
        self.state = network.state_dict()

    @property
    def should_stop(self) -> bool:
        return 0 < self.patience <= self.waited

    def update(self, score: float) -> None:
        self.waited += 1
        if score > self.best:
            self.best = score
            self.waited = 0
            self.state = copy.deepcopy(self.network.state_dict())

    def restore_best(self) -> None:
        self.network.load_state_dict(self.state)


def _evaluate(network: nn.Module, score: Callable[[], float]) -> float:
    network.eval()
    with torch.no_grad():
        value = score()
    network.train()
    return value


def _optimiser(network: nn.Module, options: GradientOptions) -> torch.optim.Optimizer:
    trainable = {
        name: weight for name, weight in network.named_parameters() if weight.requires_grad
    }
    pretrained = [name for name in trainable if name.startswith("encoder.") and options.pretrained]
    groups = [
        {
            "params": [trainable.pop(name) for name in pretrained],
            "lr": options.learning_rate * options.encoder_rate,
        },
        {"params": list(trainable.values()), "lr": options.learning_rate},
    ]
    if options.optimiser == "sgd":
        return torch.optim.SGD(
            groups, momentum=0.9, weight_decay=options.weight_decay, foreach=True
        )
    optimiser_class = torch.optim.AdamW if options.optimiser == "adamw" else torch.optim.Adam
    return optimiser_class(groups, weight_decay=options.weight_decay, fused=True)


def _schedule_factor(schedule: str, spent: float) -> float:
    if schedule == "decay":
        return min(0.02 + spent / 0.05, 1.0) * min(1.0, (1 - spent) / 0.7)
    if schedule == "cyclic":  # Triangles, each half as high as the last.
        cycle, phase = divmod(spent * _CYCLES, 1)
        return 0.01 + 0.99 * (1 - abs(2 * phase - 1)) / 2**cycle
    return 1.0
