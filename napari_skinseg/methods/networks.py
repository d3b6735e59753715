"""What all segmentation networks share. A subclass supplies `build`."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from napari_skinseg.imaging.classes import BACKGROUND, LESION, NOT_LESION
from napari_skinseg.imaging.colour import colour_matrix
from napari_skinseg.imaging.hair import remove_hair
from napari_skinseg.imaging.progress import counting
from napari_skinseg.imaging.resizing import Shape, resize
from napari_skinseg.methods import augmentation, trainer
from napari_skinseg.methods.contract import Arrays, Fit, Output, Segmenter, set_aside
from napari_skinseg.methods.crops import Batch, Crops
from napari_skinseg.methods.framing import choose_framing, rounded
from napari_skinseg.methods.layers import Standardised
from napari_skinseg.methods.lesson import Lesson
from napari_skinseg.methods.objective import Channel, Objective
from napari_skinseg.methods.options import NetworkOptions
from napari_skinseg.methods.scans import Scan, sees_colour
from napari_skinseg.methods.tiling import tiled

_MOST_WATCHED = 12


class NetworkSegmenter(Segmenter):
    options: NetworkOptions
    network: Standardised
    multiple = 32

    @abstractmethod
    def build(self, pretrained: bool) -> Standardised:
        """A new network from `self.bands` inputs to one logit for each of `self.channels`."""

    @property
    def bands(self) -> int:
        return 3 if sees_colour(self.card) else self.card.bands

    @property
    def to_colour(self) -> np.ndarray:
        if sees_colour(self.card):
            return np.eye(3, dtype=np.float32)
        wavelengths = self.card.wavelengths
        return colour_matrix(None if wavelengths is None else np.array(wavelengths), self.bands)

    @property
    def channels(self) -> list[Channel]:
        types = self.card.layout["types"] or [None]
        return [
            (value, kind)
            for value in self.card.classes
            for kind in (types if value == LESION else [None])
        ]

    @property
    def trains_on_crops(self) -> bool:
        return list(self.card.layout["canvas"]) != list(self.card.layout["shape"])

    @property
    def zooms(self) -> tuple[float, ...]:
        """A prediction is the mean over these sizes of the picture, largest first."""
        return (1,)

    def inputs(self, scan: Scan, shape: Shape) -> np.ndarray:
        """(input, row, column). The papers' methods read the real bands."""
        if not self.options.remove_hair:
            return scan.bands(shape) / scan.digest.white
        cleaned = remove_hair(scan.bands((2 * shape[0], 2 * shape[1])) / scan.digest.white)
        return resize(np.stack([cv2.medianBlur(plane, 3) for plane in cleaned]), shape)

    def vary(self, batch: Batch) -> Tensor:
        """Changes of value, as opposed to geometry."""
        if self.options.augmentation == "twente-noise":
            return augmentation.degrade(batch.inputs)
        if self.options.augmentation != "standard":
            return batch.inputs
        return self.relight(
            batch, augmentation.lighting(len(batch.cases), self.card.layout["canvas"])
        )

    def relight(self, batch: Batch, light: Tensor) -> Tensor:
        lesion = batch.targets[:, list(self.card.classes).index(LESION), None]
        return augmentation.recolour(
            batch.inputs, lesion, light, BACKGROUND not in self.card.classes
        )

    def teach(self, lesson: Lesson) -> None:
        if not hasattr(self, "network"):
            self.network = self.fresh_network(lesson)
        self.train(self.network, lesson, lesson.cases)

    def fit(self, fit: Fit) -> None:
        if not self.options.learn_background and len(self.card.classes) > 2:
            self.card.classes.pop(BACKGROUND, None)
        if not hasattr(self, "network"):
            masks = ((example.targets(), example.complete) for example in fit.examples)
            self.card.layout = choose_framing(masks, self.options.size, self.multiple)
            types = sorted({example.diagnosis for example in fit.examples if example.diagnosis})
            split = self.options.type_classes and self.options.lesion_types and len(types) > 1
            self.card.layout["types"] = types if split else []
        self.teach(self._lesson(replace(fit, watched=fit.watched[:_MOST_WATCHED])))
        self.card.parameters = trainer.count_parameters(self.network)

    def fresh_network(self, lesson: Lesson) -> Standardised:
        network = self.build(self.options.pretrained)
        step = max(4, int((len(lesson.cases) * np.prod(lesson.crops.shape) / 50_000) ** 0.5))
        thinned = lesson.crops.planes[: len(lesson.cases), : lesson.crops.channels, ::step, ::step]
        network.adapt(thinned.float().transpose(0, 1).flatten(1).T)
        return _placed(network)

    def train(self, network: nn.Module, lesson: Lesson, cases: Sequence[int]) -> None:
        """Any `branches` each go on from a first fit, and their weights are averaged."""
        count = self.options.branches + 1
        trunk, *legs = lesson.legs([1 / count] * count)
        self._descend(network, trunk, cases)
        if legs:
            mean = AveragedModel(network, use_buffers=True)
            for leg in legs:
                branch = copy.deepcopy(network)
                self._descend(branch, leg, cases)
                mean.update_parameters(branch)
            network.load_state_dict(mean.module.state_dict())

    def _descend(self, network: nn.Module, lesson: Lesson, cases: Sequence[int]) -> None:
        options, budget, check = self.options, lesson.fit.budget, None
        if options.patience:
            examples = [lesson.fit.examples[case] for case in cases]
            kept, aside = (
                [cases[at] for at in side] for side in set_aside(examples, 0.15, budget.seed)
            )
            if aside:
                cases, check = kept, partial(self.score, network, lesson, aside)
        batches = lesson.crops.batches(
            cases, options.batch_size, self.card.layout["canvas"], options.augmentation
        )

        def next_loss() -> Tensor:
            batch = next(batches)
            inputs = self.vary(batch).to(trainer.device())
            with trainer.quick_precision():
                logits = network(inputs)
            return lesson.objective.loss(logits, batch)

        show = partial(self.score, network, lesson, lesson.watched) if lesson.watched else None
        epoch = max(40, len(cases) // options.batch_size)
        steps, seconds = trainer.optimise(
            network, next_loss, options, budget, lesson.fit.on_progress, show, check, epoch
        )
        self.card.steps += steps
        self.card.seconds += seconds

    def score(self, network: nn.Module, lesson: Lesson, cases: Sequence[int]) -> float:
        """Mean lesion Dice at working resolution."""
        scores = []
        for start in range(0, len(cases), 6):
            batch = lesson.crops.whole(list(cases[start : start + 6]))
            with torch.no_grad(), trainer.quick_precision():
                scores.append(lesson.objective.score(self._logits(network, batch.inputs), batch))
        return float(torch.cat(scores).mean())

    def predict(self, scan: Scan) -> Output:
        sides = np.sort(scan.cube.shape[1:])
        working = sides * (np.prod(self.card.layout["shape"]) / sides.prod()) ** 0.5
        shapes = [rounded(working * zoom, self.multiple) for zoom in self.zooms]
        inputs = self._landscape(scan, shapes[0])
        outputs = np.mean(
            [resize(self._chances(resize(inputs, shape)), shapes[0]) for shape in shapes], 0
        )
        if _is_portrait(scan):
            outputs = np.ascontiguousarray(outputs.transpose(0, 2, 1))
        return self._fold(outputs)

    def arrays(self) -> Arrays:
        return trainer.weights_of(self.network)

    def restore(self, arrays: Arrays) -> None:
        self.network = _placed(self.build(pretrained=False))
        trainer.with_weights(self.network, arrays)

    @torch.no_grad()
    def _chances(self, inputs: np.ndarray) -> np.ndarray:
        flips = [[], [-1], [-2], [-1, -2]] if self.options.flips_at_test else [[]]
        mirrored = torch.stack([torch.from_numpy(inputs).flip(axes) for axes in flips])
        chances = self._logits(self.network, mirrored).softmax(1).cpu()
        return (
            torch.stack([view.flip(axes) for view, axes in zip(chances, flips, strict=True)])
            .mean(0)
            .numpy()
        )

    def _fold(self, outputs: np.ndarray) -> Output:
        """Sum the outputs of each class; those of the lesion's types vote over the lesion."""
        values = np.array([value for value, _ in self.channels])
        chances = np.stack([outputs[values == value].sum(0) for value in self.card.classes])
        lesion = list(self.card.classes).index(LESION)
        votes = outputs[values == LESION][:, chances.argmax(0) == lesion].sum(1) + 1e-9
        types = dict(zip(self.card.layout["types"], (votes / votes.sum()).tolist(), strict=False))
        return Output(self.finish(chances, lesion), types)

    def finish(self, probabilities: np.ndarray, lesion: int) -> np.ndarray:
        return probabilities

    def _landscape(self, scan: Scan, shape: Shape) -> np.ndarray:
        """Upright pictures are laid on their side, so that all share one working shape."""
        if _is_portrait(scan):
            return np.ascontiguousarray(
                self.inputs(scan, shape[::-1]).transpose(0, 2, 1), np.float32
            )
        return np.asarray(self.inputs(scan, shape), np.float32)

    def _lesson(self, fit: Fit) -> Lesson:
        everyone, crops = [*fit.examples, *fit.watched], None
        shape: Shape = tuple(self.card.layout["shape"])
        for case, example in enumerate(counting(everyone, "Reading cubes", fit.on_progress)):
            scan, labels = fit.load(example, self.card)
            inputs = self._landscape(scan, shape)
            crops = crops or Crops(
                len(everyone), len(inputs), [*self.card.classes, NOT_LESION], shape
            )
            crops.put(
                case, inputs, np.ascontiguousarray(labels.T) if _is_portrait(scan) else labels
            )
        assert crops is not None
        known = self.card.layout["types"]
        diagnoses = [
            example.diagnosis if example.diagnosis in known else None for example in everyone
        ]
        objective = Objective(
            crops, self.channels, diagnoses, range(len(fit.examples)), self.options
        )
        return Lesson(fit, crops, objective)

    def _logits(self, network: nn.Module, inputs: Tensor) -> Tensor:
        inputs = inputs.to(trainer.device())
        if self.trains_on_crops:
            return tiled(network, inputs, self.card.layout["canvas"], len(self.channels))
        return network(inputs).float()


def _is_portrait(scan: Scan) -> bool:
    return scan.cube.shape[1] > scan.cube.shape[2]


def _placed(network: Standardised) -> Standardised:
    return network.to(trainer.device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
