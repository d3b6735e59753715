"""How unsure a model is, from its probabilities alone."""

import numpy as np


def uncertainty(probabilities: np.ndarray) -> np.ndarray:
    """Per pixel of (class, row, column): 0 where one class is certain, 1 where two are level."""
    ranked = np.sort(probabilities, 0)
    return 1 - (ranked[-1] - ranked[-2])


def doubt(lesion_probability: np.ndarray) -> float:
    """One minus the Jaccard between a strict and a lenient outline. No lesion at all is 1."""
    strict, lenient = (np.count_nonzero(lesion_probability > level) for level in (0.9, 0.1))
    return float(1 - strict / lenient) if lenient else 1.0
