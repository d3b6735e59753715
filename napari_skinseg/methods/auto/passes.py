"""Predicting in two passes: one finds the lesions, and one looks closely at each for its border."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np
from scipy.special import expit, logit, softmax

from napari_skinseg.assist.boxes import Box, Patch
from napari_skinseg.assist.regions import edge_of, filled, parts_of, touching
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.resizing import Shape, likeliest, resize, within
from napari_skinseg.methods.auto.network import GuidedNetwork, network_inputs
from napari_skinseg.methods.auto.spectral import SpectralClassifier
from napari_skinseg.methods.auto.training_windows import SMALLEST_SEEN, WindowLayout
from napari_skinseg.methods.auto.windows import ZOOM, Role, cut_window, skin_spectrum
from napari_skinseg.methods.contract import Output
from napari_skinseg.methods.networks.inference import MIRRORS, merge_channels, mirrored_outputs
from napari_skinseg.methods.networks.layout import round_shape, with_lesion_probability
from napari_skinseg.methods.networks.objective import Channel
from napari_skinseg.methods.networks.tiling import tiled
from napari_skinseg.methods.scans import Scan

_PROBABILITY_PIXELS = 100_000
_MAX_REFINED = 24
_MAX_LOGIT = 10.0
# A region counts as a lesion if its logit reaches this somewhere.
_LESION_LOGIT = 1.0
# Tiles show many freckles, so a lesion there must reach this all over its core.
_SMALL_LESION_LOGIT = 4.0
# Where lesions come one to a picture, a second needs this mean logit and this share of the area.
_SECOND_LESION_LOGIT = 3.0
_SECOND_LESION_SHARE = 0.15
_FIRST_PASS_WEIGHT = 0.4
# A part with under this share of the largest part's area is dropped.
_MIN_PART_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class TwoPassPredictor:
    """Applies one model to one scan."""

    scan: Scan
    network: GuidedNetwork
    classifier: SpectralClassifier | None
    layout: WindowLayout
    channels: Sequence[Channel]
    mirrors: Sequence[list[int]]

    def predict(self) -> Output:
        whole = self.scan.picture.whole
        first = self._run_network(whole, Role.WHOLE)
        candidates = list(self._candidates(first))
        refined = _MAX_REFINED if self._needs_second_pass else 0
        lesions = [*map(self._refine, candidates[:refined]), *candidates[refined:]]
        others = [value for value in self.scan.spec.classes if value != LESION]
        # Under a lesion that is dropped, the other classes are all next to nothing.
        rest = np.delete(first.probabilities, self._lesion, 0) + 1e-20
        labels = likeliest(rest / rest.sum(0), others, whole.shape)
        grid = within(whole.shape, _PROBABILITY_PIXELS * max(1, self.layout.tiles))
        probabilities = resize(first.probabilities, grid)
        likelihood = np.minimum(probabilities[self._lesion], 0.45)
        for lesion in lesions:
            lesion.paint(labels, LESION)
            likelihood = np.maximum(likelihood, expit(lesion.on(whole, grid)))
        probabilities = with_lesion_probability(probabilities, self._lesion, likelihood)
        return Output(probabilities, first.types, labels)

    @property
    def _lesion(self) -> int:
        return list(self.scan.spec.classes).index(LESION)

    @property
    def _needs_second_pass(self) -> bool:
        """A close window helps where the surroundings are even, or where it adds resolution."""
        is_even = self.classifier is None or bool(self.classifier.own_skin)
        return is_even or max(self.scan.picture.shape) > self.layout.side

    @cached_property
    def _skin(self) -> np.ndarray:
        return skin_spectrum(self.scan)

    def _run_network(self, box: Box, role: Role, lesion: np.ndarray | None = None) -> Output:
        side = self.layout.side
        shape: Shape = (side, side)
        network = self.network.forward
        mirrors = self.mirrors
        if role == Role.TILE:
            shape = round_shape(
                [each * side / self.layout.tile_side(box.shape) for each in box.shape], 32
            )
            network = partial(tiled, self.network, patch_size=(side, side))
            mirrors = MIRRORS[:1]
        window = cut_window(self.scan, box, shape, role, lesion)
        inputs = network_inputs(window, self._skin, self.classifier)
        return merge_channels(softmax(mirrored_outputs(network, inputs, mirrors), 0), self.channels)

    def _lesion_logits(self, output: Output) -> np.ndarray:
        levels = logit(output.probabilities[self._lesion].astype(float).clip(1e-9, 1 - 1e-9))
        return levels.clip(-_MAX_LOGIT, _MAX_LOGIT).astype(np.float32)

    def _candidates(self, first: Output) -> Iterator[Patch]:
        """Rough outlines, the most convincing first. Small ones come from the tiles."""
        whole = self.scan.picture.whole
        level = self._lesion_logits(first)
        if not self.layout.tiles:
            yield from self._regions(level, self.layout.one_lesion)
            return
        small = np.pi * (SMALLEST_SEEN / self.layout.side) ** 2 * whole.height * whole.width
        large = [
            each for each in self._regions(level, self.layout.one_lesion) if _area(each) > small
        ]
        yield from large
        core = small / (4 * self.layout.tiles) ** 2
        for each in self._regions(
            self._lesion_logits(self._run_network(whole, Role.TILE)), expect_one=False
        ):
            is_new = not any(
                (other.on(each.box, each.level.shape)[each.mask] > 0).any() for other in large
            )
            if is_new and _area(each) < 4 * small and _core_logit(each, core) > _SMALL_LESION_LOGIT:
                yield each

    def _regions(self, level: np.ndarray, expect_one: bool) -> Iterator[Patch]:
        """The convincing regions in the whole picture's logits, each in a window of its own."""
        whole = self.scan.picture.whole
        count, parts = cv2.connectedComponents((level > 0).view(np.uint8))
        areas = np.bincount(parts.ravel())
        totals = np.bincount(parts.ravel(), level.ravel())
        convincing = set(np.unique(parts[level > _LESION_LOGIT]).tolist())
        order = sorted(convincing & set(range(1, count)), key=lambda part: -totals[part])
        for part in order:
            is_minor = (
                totals[part] < _SECOND_LESION_LOGIT * areas[part]
                or areas[part] < _SECOND_LESION_SHARE * areas[order[0]]
            )
            if part == order[0] or not (expect_one and is_minor):
                own = np.where((parts == part) | (parts == 0), level, -_MAX_LOGIT)
                box = whole.around(parts == part).window(ZOOM, whole.shape)
                grid = (self.layout.side, self.layout.side)
                patch = self._patch(box, whole.project(own.astype(np.float32), box, grid))
                if patch.mask.any():
                    yield patch

    def _refine(self, candidate: Patch, again: bool = True) -> Patch:
        """The border as a window around the lesion shows it, at up to the picture's resolution."""
        whole = self.scan.picture.whole
        box = candidate.box
        level = self._lesion_logits(self._run_network(box, Role.CLOSE, candidate.mask))
        # In an enlarged window, the noise of single pixels would fray the border.
        level = cv2.GaussianBlur(level, (0, 0), 0.6 * len(level) / box.height + 0.01)
        # The first pass counts as far as it saw this window in as much detail.
        weight = _FIRST_PASS_WEIGHT * (box.height * box.width / whole.height / whole.width) ** 0.5
        level += weight * (candidate.level - level)
        parts = parts_of(touching(level > 0, candidate.mask))
        if not parts:
            return candidate
        kept = np.any([part for part in parts if part.sum() > _MIN_PART_SHARE * parts[0].sum()], 0)
        level[(level > 0) & ~kept] = -2
        lesion = self._patch(box, level)
        wider = lesion.bounds.window(ZOOM, whole.shape)
        is_cut_off = (lesion.mask & edge_of(level.shape)).any() and wider != box
        if again and (is_cut_off or wider.height > 1.4 * box.height):
            return self._refine(Patch(wider, lesion.on(wider, level.shape)), again=False)
        return lesion

    def _patch(self, box: Box, level: np.ndarray) -> Patch:
        if self.layout.no_holes:
            level[filled(level > 0) & (level <= 0)] = 2
        return Patch(box, level)


def _area(patch: Patch) -> float:
    return float(patch.mask.mean()) * patch.box.height * patch.box.width


def _core_logit(patch: Patch, area: float) -> float:
    """The logit that the patch reaches over at least `area` of the picture's pixels."""
    cells = area * patch.level.size / (patch.box.height * patch.box.width)
    return float(np.quantile(patch.level, 1 - min(1, cells / patch.level.size)))
