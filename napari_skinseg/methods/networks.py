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
from napari_skinseg.methods.contract import Arrays, Fit, Output, Segmenter, split_by_patient
from napari_skinseg.methods.crops import Batch, Crops
from napari_skinseg.methods.layers import StandardisedNetwork
from napari_skinseg.methods.objective import Channel, Objective
from napari_skinseg.methods.options import NetworkOptions
from napari_skinseg.methods.resolution import plan_resolution, round_shape
from napari_skinseg.methods.scans import Scan, uses_colour_input
from napari_skinseg.methods.tiling import tiled
from napari_skinseg.methods.training_data import TrainingData

_MAX_VALIDATION_EXAMPLES = 12


class NetworkSegmenter(Segmenter):
    options: NetworkOptions
    network: StandardisedNetwork
    size_multiple = 32

    @abstractmethod
    def build(self, pretrained: bool) -> StandardisedNetwork:
        """A new network from `self.bands` inputs to one logit for each of `self.channels`."""

    @property
    def bands(self) -> int:
        return 3 if uses_colour_input(self.card) else self.card.bands

    @property
    def to_colour(self) -> np.ndarray:
        if uses_colour_input(self.card):
            return np.eye(3, dtype=np.float32)
        wavelengths = self.card.wavelengths
        return colour_matrix(None if wavelengths is None else np.array(wavelengths), self.bands)

    @property
    def channels(self) -> list[Channel]:
        types = self.card.layout["types"] or [None]
        return [
            (value, lesion_type)
            for value in self.card.classes
            for lesion_type in (types if value == LESION else [None])
        ]

    @property
    def trains_on_crops(self) -> bool:
        return list(self.card.layout["canvas"]) != list(self.card.layout["shape"])

    @property
    def test_scales(self) -> tuple[float, ...]:
        """The scales of the picture that a prediction averages over, largest first."""
        return (1,)

    def inputs(self, scan: Scan, shape: Shape) -> np.ndarray:
        """The (input, row, column) network inputs. The papers' methods read the real bands."""
        if not self.options.remove_hair:
            return scan.bands(shape) / scan.digest.white
        cleaned = remove_hair(scan.bands((2 * shape[0], 2 * shape[1])) / scan.digest.white)
        return resize(np.stack([cv2.medianBlur(plane, 3) for plane in cleaned]), shape)

    def augment(self, batch: Batch) -> Tensor:
        """Augment the values of a batch. `Crops` has already varied its geometry."""
        if self.options.augmentation == "twente-noise":
            return augmentation.degrade(batch.inputs)
        if self.options.augmentation != "standard":
            return batch.inputs
        return self.augment_lighting(
            batch, augmentation.lighting(len(batch.cases), self.card.layout["canvas"])
        )

    def augment_lighting(self, batch: Batch, light: Tensor) -> Tensor:
        lesion = batch.targets[:, list(self.card.classes).index(LESION), None]
        return augmentation.jitter_colour(
            batch.inputs, lesion, light, BACKGROUND not in self.card.classes
        )

    def fit_network(self, data: TrainingData) -> None:
        if not hasattr(self, "network"):
            self.network = self.new_network(data)
        self.train(self.network, data, data.cases)

    def fit(self, fit: Fit) -> None:
        if not self.options.learn_background and len(self.card.classes) > 2:
            self.card.classes.pop(BACKGROUND, None)
        if not hasattr(self, "network"):
            masks = ((example.targets(), example.complete) for example in fit.examples)
            resolution_plan = plan_resolution(masks, self.options.size, self.size_multiple)
            types = sorted({example.diagnosis for example in fit.examples if example.diagnosis})
            split = self.options.type_classes and self.options.lesion_types and len(types) > 1
            self.card.layout = resolution_plan | {"types": types if split else []}
        self.fit_network(
            self._training_data(
                replace(fit, validation_examples=fit.validation_examples[:_MAX_VALIDATION_EXAMPLES])
            )
        )
        self.card.parameters = trainer.count_parameters(self.network)

    def new_network(self, data: TrainingData) -> StandardisedNetwork:
        network = self.build(self.options.pretrained)
        step = max(4, int((len(data.cases) * np.prod(data.crops.shape) / 50_000) ** 0.5))
        subsampled = data.crops.planes[: len(data.cases), : data.crops.channels, ::step, ::step]
        network.fit_normalisation(subsampled.float().transpose(0, 1).flatten(1).T)
        return _to_device(network)

    def train(self, network: nn.Module, data: TrainingData, cases: Sequence[int]) -> None:
        """Train on `cases`. Any `branches` each continue a first phase, and are averaged."""
        count = self.options.branches + 1
        first_phase, *phases = data.phases([1 / count] * count)
        self._train_phase(network, first_phase, cases)
        if phases:
            mean = AveragedModel(network, use_buffers=True)
            for phase in phases:
                branch = copy.deepcopy(network)
                self._train_phase(branch, phase, cases)
                mean.update_parameters(branch)
            network.load_state_dict(mean.module.state_dict())

    def _train_phase(self, network: nn.Module, data: TrainingData, cases: Sequence[int]) -> None:
        options = self.options
        budget = data.fit.budget
        stopping_score = None
        if options.patience:
            examples = [data.fit.examples[case] for case in cases]
            training, stopping = (
                [cases[index] for index in side]
                for side in split_by_patient(examples, 0.15, budget.seed)
            )
            if stopping:
                cases = training
                stopping_score = partial(self.score, network, data, stopping)
        batches = data.crops.batches(
            cases, options.batch_size, self.card.layout["canvas"], options.augmentation
        )

        def next_loss() -> Tensor:
            batch = next(batches)
            inputs = self.augment(batch).to(trainer.device())
            with trainer.mixed_precision():
                logits = network(inputs)
            return data.objective.loss(logits, batch)

        validation_score = (
            partial(self.score, network, data, data.validation_cases)
            if data.validation_cases
            else None
        )
        epoch = max(40, len(cases) // options.batch_size)
        steps, seconds = trainer.optimise(
            network,
            next_loss,
            options,
            budget,
            data.fit.on_progress,
            validation_score,
            stopping_score,
            epoch,
        )
        self.card.steps += steps
        self.card.seconds += seconds

    def score(self, network: nn.Module, data: TrainingData, cases: Sequence[int]) -> float:
        """Mean lesion Dice at working resolution."""
        scores = []
        for start in range(0, len(cases), 6):
            batch = data.crops.full_images(list(cases[start : start + 6]))
            with torch.no_grad(), trainer.mixed_precision():
                scores.append(data.objective.score(self._logits(network, batch.inputs), batch))
        return float(torch.cat(scores).mean())

    def predict(self, scan: Scan) -> Output:
        sides = np.sort(scan.cube.shape[1:])
        working = sides * (np.prod(self.card.layout["shape"]) / sides.prod()) ** 0.5
        shapes = [round_shape(working * zoom, self.size_multiple) for zoom in self.test_scales]
        inputs = self._landscape_inputs(scan, shapes[0])
        outputs = np.mean(
            [resize(self._probabilities(resize(inputs, shape)), shapes[0]) for shape in shapes], 0
        )
        if _is_portrait(scan):
            outputs = np.ascontiguousarray(outputs.transpose(0, 2, 1))
        return self._merge_channels(outputs)

    def arrays(self) -> Arrays:
        return trainer.state_arrays(self.network)

    def restore(self, arrays: Arrays) -> None:
        self.network = _to_device(self.build(pretrained=False))
        trainer.load_state_arrays(self.network, arrays)

    @torch.no_grad()
    def _probabilities(self, inputs: np.ndarray) -> np.ndarray:
        flips = [[], [-1], [-2], [-1, -2]] if self.options.flips_at_test else [[]]
        mirrored = torch.stack([torch.from_numpy(inputs).flip(axes) for axes in flips])
        probabilities = self._logits(self.network, mirrored).softmax(1).cpu()
        return (
            torch.stack([view.flip(axes) for view, axes in zip(probabilities, flips, strict=True)])
            .mean(0)
            .numpy()
        )

    def _merge_channels(self, outputs: np.ndarray) -> Output:
        """Sum the outputs of each class; those of the lesion's types vote over the lesion."""
        values = np.array([value for value, _ in self.channels])
        probabilities = np.stack([outputs[values == value].sum(0) for value in self.card.classes])
        lesion = list(self.card.classes).index(LESION)
        votes = outputs[values == LESION][:, probabilities.argmax(0) == lesion].sum(1) + 1e-9
        types = dict(zip(self.card.layout["types"], (votes / votes.sum()).tolist(), strict=False))
        return Output(self.postprocess(probabilities, lesion), types)

    def postprocess(self, probabilities: np.ndarray, lesion: int) -> np.ndarray:
        return probabilities

    def _landscape_inputs(self, scan: Scan, shape: Shape) -> np.ndarray:
        """The inputs, transposed if the picture is upright, so that all share one shape."""
        if _is_portrait(scan):
            return np.ascontiguousarray(
                self.inputs(scan, shape[::-1]).transpose(0, 2, 1), np.float32
            )
        return np.asarray(self.inputs(scan, shape), np.float32)

    def _training_data(self, fit: Fit) -> TrainingData:
        examples = [*fit.examples, *fit.validation_examples]
        crops = None
        shape: Shape = tuple(self.card.layout["shape"])
        for case, example in enumerate(counting(examples, "Reading cubes", fit.on_progress)):
            scan, labels = fit.load(example, self.card)
            inputs = self._landscape_inputs(scan, shape)
            crops = crops or Crops(
                len(examples), len(inputs), [*self.card.classes, NOT_LESION], shape
            )
            crops.put(
                case, inputs, np.ascontiguousarray(labels.T) if _is_portrait(scan) else labels
            )
        assert crops is not None
        known = self.card.layout["types"]
        diagnoses = [
            example.diagnosis if example.diagnosis in known else None for example in examples
        ]
        objective = Objective(
            crops, self.channels, diagnoses, range(len(fit.examples)), self.options
        )
        return TrainingData(fit, crops, objective)

    def _logits(self, network: nn.Module, inputs: Tensor) -> Tensor:
        inputs = inputs.to(trainer.device())
        if self.trains_on_crops:
            return tiled(network, inputs, self.card.layout["canvas"], len(self.channels))
        return network(inputs).float()


def _is_portrait(scan: Scan) -> bool:
    return scan.cube.shape[1] > scan.cube.shape[2]


def _to_device(network: StandardisedNetwork) -> StandardisedNetwork:
    return network.to(trainer.device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
