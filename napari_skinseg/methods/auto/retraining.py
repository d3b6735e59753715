"""Training a version's decoder on a study's windows. The encoder stays as it is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_skinseg.assist.network import Network
from napari_skinseg.assist.prompts import GRID, PLANES
from napari_skinseg.assist.settings import OutlineSettings
from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.imaging.classes import LESION, NOT_LESION
from napari_skinseg.imaging.progress import counting
from napari_skinseg.imaging.whitening import whitening
from napari_skinseg.methods import trainer
from napari_skinseg.methods.auto.decoder import Decoder, Head
from napari_skinseg.methods.auto.recipe import STEP_SECONDS, AutoOptions
from napari_skinseg.methods.auto.spectral_fitting import FittedSpectra, fit_spectra
from napari_skinseg.methods.auto.windows import LabelledWindows, WindowReader
from napari_skinseg.methods.channels import Channel, output_channels
from napari_skinseg.methods.contract import Arrays, Budget, Effort, Example, Fit, prefix
from napari_skinseg.methods.networks.augmentation import GEOMETRIES
from napari_skinseg.methods.networks.crops import Batch, Crops
from napari_skinseg.methods.networks.objective import Objective
from napari_skinseg.methods.networks.training import train_network
from napari_skinseg.methods.networks.training_data import Augmentation, TrainingData
from napari_skinseg.methods.options import NetworkOptions
from napari_skinseg.methods.scans import uses_colour_input

# The tokens are stored as planes of the grid's size, each cell's values in a square of this side.
_TOKEN_CELL = 8
_TOKENS, _COLOURS, _EVIDENCE = slice(4), slice(4, 7), slice(7, None)

_MAX_VALIDATION_EXAMPLES = 6
_FEWEST_CASES = 12
# Encoding a window takes as long as training on five.
_DRAWS_PER_WINDOW = 8
_MOST_VIEWS = 6
# The few weights on the evidence must move far in a short fit, so they learn this much faster.
_EVIDENCE_GAIN = 8
# So must those on the tokens, which alone can tell what a new kind of lesion is.
_TOKEN_GAIN = 100
_TOKEN_DROPOUT = 0.5
# Directions of the tokens with under this share of the mean variance are mostly rounding.
_TOKEN_FLOOR = 0.01
_WINDOWS_WHITENED = 64
_RECALL_WEIGHT = 0.04


class _Learner(nn.Module):
    """What `Viewer.look` works out, from stored windows. `classes` have spectral evidence.

    The tokens' variance differs by a factor of 100,000 between directions, and the faint ones hold
    what the starter never needed. Their weights learn in whitened units, and so many times sooner.
    They could as soon learn rough masks by heart, so each step leaves out the change in half of the
    directions, and keeps the starter's weights there (Lee et al., arXiv:1909.11299).
    """

    pretrained_parts = ("decoder.", "head.weight", "token_change")

    def __init__(
        self, channels: Sequence[Channel], classes: Sequence[int], tokens: Tensor, varied: bool
    ) -> None:
        super().__init__()
        self.varied = varied
        self.decoder = Decoder()
        # Training the layers that read the colours and the prompts costs time and gains nothing.
        for layer in (self.decoder.entry, self.decoder.down1, self.decoder.down2):
            layer.requires_grad_(False)
        self.head = Head(len(channels))
        self.trust = nn.Parameter(torch.zeros(len(channels)))
        self.token_change = nn.Parameter(torch.zeros_like(self.decoder.from_tokens.weight))
        self.whitening = nn.Buffer(_TOKEN_GAIN * _token_whitening(tokens), persistent=False)
        self.lesion = classes.index(LESION) if classes else None
        values = torch.tensor([value for value, _ in channels])
        self.is_lesion = nn.Buffer((values == LESION)[:, None, None].float(), persistent=False)
        self.evidence_of = nn.Buffer(
            (values[:, None] == torch.tensor(classes)).float(), persistent=False
        )

    def load(self, arrays: Arrays, spectral_weights: np.ndarray) -> None:
        state = {name: arrays[name] for name in arrays if name.startswith(("decoder.", "head."))}
        state["trust"] = spectral_weights / _EVIDENCE_GAIN
        trainer.load_state_arrays(self, trainer.state_arrays(self) | state)

    def arrays(self) -> Arrays:
        """The weights as `Network` takes them."""
        arrays = trainer.state_arrays(self)
        del arrays["token_change"]
        arrays["decoder.from_tokens.weight"] = self._token_weight(False).detach().cpu().numpy()
        arrays["spectral_weights"] = _EVIDENCE_GAIN * arrays.pop("trust")
        return arrays

    def forward(self, inputs: Tensor) -> Tensor:
        evidence = inputs[:, _EVIDENCE]
        prompts = inputs.new_zeros(len(inputs), PLANES, GRID, GRID)
        axes = []
        if self.training and self.varied:
            axes = [axis for axis in (2, 3) if torch.rand(()) < 0.5]
            # The evidence is surer of the training cases than it will be of new ones.
            weakened = evidence * (0.5 + 0.5 * torch.rand_like(inputs[:, :1, :1, :1]))
            evidence = weakened + 0.5 * torch.randn_like(evidence[..., :1, :1])
        if self.lesion is not None:
            prompts[:, -1] = torch.tanh(evidence[:, self.lesion] / 2)
        features, _ = torch.func.functional_call(
            self.decoder,
            {"from_tokens.weight": self._token_weight(self.training)},
            tuple(each.flip(axes) for each in (_tokens(inputs), inputs[:, _COLOURS], prompts)),
        )
        weights = _EVIDENCE_GAIN * self.trust[:, None] * self.evidence_of
        logits = self.head(features).flip(axes) + torch.einsum("ok,nkhw->nohw", weights, evidence)
        rest = logits.masked_fill(self.is_lesion > 0, -math.inf).logsumexp(1, keepdim=True)
        return logits - (1 - self.is_lesion) * rest

    def _token_weight(self, with_dropout: bool) -> Tensor:
        kept = functional.dropout(torch.ones_like(self.whitening[0]), _TOKEN_DROPOUT, with_dropout)
        change = kept * self.token_change.flatten(1) @ self.whitening
        return self.decoder.from_tokens.weight + change[..., None, None]


def _tokens(inputs: Tensor) -> Tensor:
    return functional.pixel_unshuffle(inputs[:, _TOKENS], _TOKEN_CELL)


def _token_whitening(tokens: Tensor) -> Tensor:
    cells = tokens.cpu().transpose(0, 1).flatten(1).numpy()
    floor = _TOKEN_FLOOR * cells.var(1).mean() + 1e-9
    return torch.from_numpy(whitening(cells @ cells.T / cells.shape[1], floor))


@dataclass(frozen=True)
class _Windows(TrainingData):
    """Several `views` of each case. Once they have been drawn enough, they are cut afresh in turn.

    A longer fit therefore keeps meeting new windows, and takes no more memory. The first view
    stays, as it shows the case as a prediction does, and the network would otherwise forget it.
    """

    views: int
    reader: WindowReader
    spectra: FittedSpectra | None
    random: np.random.Generator

    def batches(self, cases: Sequence[int], size: int) -> Iterator[Batch]:
        worn = cycle(product(range(1, self.views), self.random.permutation(cases).tolist()))
        cut = len(self.pictures_of(cases)) // self.views
        for step, batch in enumerate(super().batches(cases, size), 1):
            yield batch
            if step * size > cut * _DRAWS_PER_WINDOW and self.views > 1:
                view, case = next(worn)
                example = self.fit.examples[case]
                places = np.reshape(self.pictures_of([case]), (self.views, -1))[view].tolist()
                self.put(example, self.reader.vary(example, self.random), places)
                cut += len(places)

    def put(self, example: Example, windows: LabelledWindows, places: Sequence[int]) -> None:
        """The windows are repeated if there are more places."""
        classes = list(self.reader.spec.classes)
        for place, number in zip(places, cycle(range(len(windows.labels)))):
            tokens = functional.pixel_shuffle(torch.tensor(windows.tokens[number]), _TOKEN_CELL)
            inputs = [tokens.numpy(), windows.colours[number]]
            if self.spectra is not None:
                classifier = self.spectra.for_training_on(example, self.random)
                inputs.append(classifier.evidence(windows.spectra[number], windows.skin, classes))
            self.crops.put(place, np.concatenate(inputs), windows.labels[number])


def retrain(
    fit: Fit,
    spec: ModelSpec,
    options: AutoOptions,
    start: Network,
    settings: OutlineSettings,
) -> tuple[Arrays, Effort]:
    reader = WindowReader(fit, spec, start, settings)
    channels = output_channels(spec.classes, settings.types)
    cases = _cases_to_read(fit, options)
    arrays = dict(start.arrays)
    spectra = None
    if not uses_colour_input(spec):
        spectra = fit_spectra(reader, [fit.examples[case] for case in cases])
        arrays |= prefix("spectral", spectra.classifier.arrays)
    data = _training_data(reader, options, cases, spectra)
    sample = data.random.permutation(len(data.example_of))[:_WINDOWS_WHITENED]
    tokens = _tokens(data.crops.whole(sample.tolist()).inputs)
    classes = list(spec.classes) if spectra else []
    learner = _Learner(channels, classes, tokens, options.augmentation != "none")
    # The decoder has learnt how far to trust the evidence of lesion, but knows no other.
    first_weights = np.array([value != LESION for value, _ in channels], np.float32)
    learner.load(arrays, arrays.get("spectral_weights", first_weights))
    effort = train_network(learner, data, cases)
    return arrays | learner.arrays(), effort


def _draws(budget: Budget, options: NetworkOptions) -> int:
    """About how many windows a fit trains on."""
    return options.batch_size * (budget.steps or math.ceil((budget.seconds or 0) / STEP_SECONDS))


def _cases_to_read(fit: Fit, options: AutoOptions) -> list[int]:
    """No more than the fit can draw."""
    budget = fit.budget
    weights = np.array([example.weight for example in fit.examples], float)
    # Weighted cases are the new, corrected and rare ones, so they are taken first.
    order = np.argsort(-(weights + np.random.default_rng(budget.seed).random(len(weights))))
    return sorted(order[: max(_FEWEST_CASES, _draws(budget, options) // 2)].tolist())


def _training_data(
    reader: WindowReader, options: AutoOptions, cases: Sequence[int], spectra: FittedSpectra | None
) -> _Windows:
    fit = reader.fit
    classes = list(reader.spec.classes)
    validation = fit.validation_examples[:_MAX_VALIDATION_EXAMPLES]
    examples = [*(fit.examples[case] for case in cases), *validation]
    counts = [reader.count(fit.examples[case]) for case in cases]
    views = round(_draws(fit.budget, options) / (_DRAWS_PER_WINDOW * sum(counts)))
    views = min(max(1, views), _MOST_VIEWS) if options.augmentation == "standard" else 1
    counts = [views * count for count in counts] + [1] * len(validation)
    planes = _EVIDENCE.start + (len(classes) if spectra else 0)
    crops = Crops(sum(counts), planes, [*classes, NOT_LESION], (GRID, GRID))
    example_of = np.repeat(cases, counts[: len(cases)]).tolist()
    diagnoses = np.repeat(np.array([each.diagnosis for each in examples], object), counts).tolist()
    channels = output_channels(classes, reader.settings.types)
    objective = Objective(
        crops, channels, diagnoses, range(len(example_of)), options, _RECALL_WEIGHT
    )
    unvaried = Augmentation((GRID, GRID), GEOMETRIES["none"])
    random = np.random.default_rng(fit.budget.seed)
    data = _Windows(
        fit, options, crops, example_of, objective, unvaried, views, reader, spectra, random
    )
    for at, example in enumerate(counting(examples, "Reading cases", fit.on_progress)):
        first = sum(counts[:at])
        data.put(example, reader.read(example), range(first, first + counts[at]))
    return data
