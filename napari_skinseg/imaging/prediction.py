"""What a model makes of a cube."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.parts import join_parts, split_parts

NO_LESION = "none"
UNSURE = "unsure"


@dataclass(frozen=True)
class TypedLesion:
    """One of several predicted lesions. `pixel` is a (row, column) in it."""

    pixel: tuple[int, int]
    lesion_type: str
    types: dict[str, float]


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's labels and probabilities for one cube.

    `labels` has the cube's size. `probabilities` is (class, row, column) at the model's own
    resolution, in the order of `values`. `parts` holds the values of any parts of the lesions, and
    0 elsewhere. Their pixels are lesion in `labels`.

    `types` gives each diagnosis's probability for the largest lesion, and `lesion_type` is "unsure"
    if none reaches `sure_from`. If there are several lesions, `lesions` types each on its own.
    """

    labels: np.ndarray
    probabilities: np.ndarray
    values: tuple[int, ...]
    lesion_type: str | None = None
    types: dict[str, float] = field(default_factory=dict)
    lesions: tuple[TypedLesion, ...] = ()
    sure_from: float = 0
    parts: np.ndarray | None = None

    @property
    def lesion_probability(self) -> np.ndarray:
        return self.probabilities[self.values.index(LESION)]

    def with_classes_as_parts(self, values: Collection[int]) -> Prediction:
        """For a model that learnt as plain classes what have since become parts of a lesion."""
        moved = [at for at, value in enumerate(self.values) if value in values]
        if not moved:
            return self
        labels, parts = split_parts(self.labels, values)
        probabilities = self.probabilities.copy()
        probabilities[self.values.index(LESION)] += probabilities[moved].sum(0)
        return replace(
            self,
            labels=labels,
            probabilities=np.delete(probabilities, moved, 0),
            values=tuple(value for value in self.values if value not in values),
            parts=self.parts if parts is None else join_parts(parts, self.parts),
        )
