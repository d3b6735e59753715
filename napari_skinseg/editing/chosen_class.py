"""The class that a tool reshapes: the lesion, one of its parts, or an added class such as ink."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.imaging.classes import BACKGROUND, LESION, SKIN, UNLABELLED

_UNCLAIMED = (UNLABELLED, BACKGROUND, SKIN)


@dataclass(frozen=True)
class ChosenClass:
    value: int = LESION
    is_part: bool = False

    def is_in(self, mask: Annotation) -> bool:
        return self.value in self._layer(mask).values

    def as_lesion(self, mask: Annotation) -> Tiles:
        """Labels whose lesion is this class, so that whatever reshapes a lesion can reshape it."""
        if self.value == LESION:
            return mask.labels
        table = np.full(256, SKIN, np.uint8)
        table[self.value] = LESION
        return self._layer(mask).mapped(table)

    def may_cover(self, by_hand: bool) -> tuple[int, ...]:
        """What it may grow over. Only a person takes a part past its lesion, which then follows."""
        if not self.is_part:
            return _UNCLAIMED
        return (LESION, *_UNCLAIMED) if by_hand else (LESION,)

    def reshaped(
        self,
        mask: Annotation,
        added: Tiles,
        removed: Tiles,
        kind: Literal["stroke", "clean-up", "assistant"],
    ) -> Annotation:
        """With this class under `added`, as far as it `may_cover`, and not under `removed`."""
        gained = mask.joined.among(self.may_cover(by_hand=kind == "stroke"), added)
        lost = self._layer(mask).among([self.value], removed)
        if not self.is_part:
            cut = Origin(kind, lesion_only=mask.lesion_only)
            return mask.painted(gained, self.value, Origin(kind)).painted(lost, SKIN, cut)
        origin = Origin(kind, of_part=True)
        return mask.with_parts(gained, self.value, origin).with_parts(lost, 0, origin)

    def _layer(self, mask: Annotation) -> Tiles:
        return mask.parts if self.is_part else mask.labels
