"""The peer for Retrain: a pretrained U-Net with no rules, as a researcher would write it."""

import time
from collections.abc import Iterator, Sequence

import numpy as np
import segmentation_models_pytorch as smp
import torch
from torch.nn import functional

from benchmarks.real_skin import Photograph
from napari_skinseg.imaging.colour import as_planes
from napari_skinseg.imaging.resizing import resize
from napari_skinseg.imaging.threads import usable_threads
from napari_skinseg.methods.pretrained import make_encoder
from tests.simulated_user import jaccard

ENCODER = "mobilenetv3_large_100.ra_in1k"
SIDE = 288
CROP = 128
BATCH = 8


def unet_scores(
    cases: Sequence[Photograph], tests: Sequence[Photograph], seconds: Sequence[float], seed: int
) -> Iterator[float]:
    """The mean Jaccard index after each of these lengths of training, in one run.

    What is scored is a running average of the weights, which does what a falling rate would.
    """
    torch.set_num_threads(usable_threads())
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = smp.Unet(f"tu-{ENCODER}", encoder_weights=None)
    network.encoder.model.load_state_dict(make_encoder(ENCODER, True).state_dict())
    network.to(memory_format=torch.channels_last)
    average = torch.optim.swa_utils.AveragedModel(
        network, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(0.9), use_buffers=True
    )
    optimiser = torch.optim.AdamW(network.parameters(), 1e-3)
    dice = smp.losses.DiceLoss("binary")
    pictures = [_planes(case) for case in cases]
    spent = 0.0
    for limit in seconds:
        while spent < limit:
            began = time.perf_counter()
            chosen = random.integers(len(pictures), size=BATCH)
            batch = torch.stack([_crop(pictures[at], random) for at in chosen])
            logits = network(batch[:, :3].contiguous(memory_format=torch.channels_last))
            truth = batch[:, 3:].contiguous()
            loss = functional.binary_cross_entropy_with_logits(logits, truth) + dice(logits, truth)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            average.update_parameters(network)
            spent += time.perf_counter() - began
        yield float(np.mean([_jaccard(average.eval(), case) for case in tests]))


def _planes(case: Photograph) -> torch.Tensor:
    """Standardised colours, and then the mask."""
    planes = [*(as_planes(case.picture()) - 0.45) / 0.225, case.lesion()]
    return torch.from_numpy(resize(np.array(planes, np.float32), (SIDE, SIDE)))


def _crop(planes: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    """Half of the crops are on a lesion."""
    corner = random.integers(SIDE - CROP + 1, size=2)
    if random.random() < 0.5:
        pixel = random.choice(np.argwhere(planes[3].numpy() > 0))
        corner = np.clip(pixel - random.integers(CROP // 4, 3 * CROP // 4, 2), 0, SIDE - CROP)
    crop = planes[:, corner[0] : corner[0] + CROP, corner[1] : corner[1] + CROP]
    return crop.rot90(int(random.integers(4)), (1, 2)).flip([1] if random.random() < 0.5 else [])


@torch.no_grad()
def _jaccard(network: torch.nn.Module, case: Photograph) -> float:
    logits = network(_planes(case)[None, :3])[0, 0].numpy()
    return jaccard(resize(logits, case.lesion().shape) > 0, case.lesion())
