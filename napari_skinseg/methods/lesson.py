"""What a network trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from napari_skinseg.imaging.progress import between
from napari_skinseg.methods.contract import Fit
from napari_skinseg.methods.crops import Crops
from napari_skinseg.methods.objective import Objective


@dataclass(frozen=True)
class Lesson:
    """A fit's cases, ready to train on. Positions past the examples are the watched cases."""

    fit: Fit
    crops: Crops
    objective: Objective

    @property
    def cases(self) -> list[int]:
        return list(range(len(self.fit.examples)))

    @property
    def watched(self) -> list[int]:
        return list(range(len(self.fit.examples), len(self.crops.planes)))

    def legs(self, shares: Sequence[float]) -> list["Lesson"]:
        """One after another, each with that share of the budget and of the progress."""
        fit, starts = self.fit, np.cumsum([0, *shares]) / sum(shares)
        return [
            replace(
                self,
                fit=replace(
                    fit, budget=fit.budget.share(share), on_progress=between(fit.on_progress, *span)
                ),
            )
            for share, span in zip(shares, pairwise(starts.tolist()), strict=True)
        ]
