"""How unsure a model is, from its probabilities alone."""

import numpy as np


def uncertainty(probabilities: np.ndarray) -> np.ndarray:
    """Per pixel of (class, row, column): 0 where one class is certain, 1 where two are level."""
    ranked = np.sort(probabilities, 0)
    return 1 - (ranked[-1] - ranked[-2])


def doubt(lesion_probability: np.ndarray) -> float:
    """The mean uncertainty between lesion and the rest within the outline. With none it is 1.

    What lies outside is left out: spots that the model weighed and rejected say little about
    whether its outline is right (`benchmarks/doubt.py`).
    """
    inside = lesion_probability[lesion_probability > 0.5]
    return float(2 * (1 - inside.mean())) if inside.size else 1.0
