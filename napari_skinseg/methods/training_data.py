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
class TrainingData:
    """A fit's cases, ready to train on. The validation cases come after the training cases."""

    fit: Fit
    crops: Crops
    objective: Objective

    @property
    def cases(self) -> list[int]:
        return list(range(len(self.fit.examples)))

    @property
    def validation_cases(self) -> list[int]:
        return list(range(len(self.fit.examples), len(self.crops.planes)))

    def phases(self, shares: Sequence[float]) -> list["TrainingData"]:
        """Split into consecutive phases, each with that share of the budget and of the progress."""
        fit = self.fit
        starts = np.cumsum([0, *shares]) / sum(shares)
        return [
            replace(
                self,
                fit=replace(
                    fit, budget=fit.budget.share(share), on_progress=between(fit.on_progress, *span)
                ),
            )
            for share, span in zip(shares, pairwise(starts.tolist()), strict=True)
        ]
