"""Showing a picture's windows to a network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from napari_skinseg.assist.boxes import Box
from napari_skinseg.assist.likeness import likeness_to_lesion
from napari_skinseg.assist.network import Network
from napari_skinseg.assist.picture import Picture
from napari_skinseg.assist.pipeline import Outline, Pipeline, Role
from napari_skinseg.assist.prompts import marked_prompts, unmarked_prompts
from napari_skinseg.assist.settings import MarkSettings, OutlineSettings
from napari_skinseg.imaging.classes import LESION

Evidence = Callable[[Box], tuple[np.ndarray, np.ndarray]]
"""What a window's spectra say: the probability of lesion, and a logit for each output."""


@dataclass(frozen=True, eq=False)
class Viewer:
    """One model version on one picture. `values` gives the label of each of its outputs."""

    picture: Picture
    network: Network
    values: Sequence[int]
    settings: OutlineSettings
    evidence: Evidence | None = None

    def outline(self) -> Outline:
        return Pipeline(self.look, self.picture.whole, self.values, self.settings).outline()

    def look(self, box: Box, role: Role, rough: np.ndarray | None) -> np.ndarray:
        probability, spectral_logits = self.evidence(box) if self.evidence else (None, 0)
        pixels, prompts = self.picture.pixels(box), unmarked_prompts(probability)
        logits, _ = self.network.answer(pixels, prompts)
        if self.settings.flips and role != "tile":
            flipped, _ = self.network.answer(np.flip(pixels, (0, 1)), np.flip(prompts, (1, 2)))
            logits = (logits + np.flip(flipped, (1, 2))) / 2
        logits += spectral_logits
        # The head weighs lesion against all the rest, so a backdrop cannot move a border.
        rest = np.array(self.values) != LESION
        logits[rest] -= logsumexp(logits[rest], 0)
        return logits


@dataclass(frozen=True, eq=False)
class MarkViewer:
    """Shows networks the marks in a window, and which pixels are like them.

    The first is the starter, and the last output of each is lesion. A study's network knows its
    lesions but has forgotten some of how to follow a mark, so their answers are averaged.
    `features` are the picture's, with a cache before them.
    """

    picture: Picture
    features: Callable[[Box], np.ndarray]
    networks: Sequence[Network]
    settings: MarkSettings

    def answer(
        self, box: Box, outline: np.ndarray, marks: Mapping[bool, np.ndarray], sample: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The lesion's logits and their quality. The masks are laid over the window: `marks` by
        whether they are inside the lesion, and `sample` in the error that is to be mended."""
        likeness = likeness_to_lesion(self.features(box), outline, sample)
        prompts = marked_prompts(outline, marks[True], marks[False], likeness)
        pixels = self.picture.pixels(box)
        answers = [network.answer(pixels, prompts) for network in self.networks]
        return np.mean([logits[-1] for logits, _ in answers], 0), answers[0][1]
