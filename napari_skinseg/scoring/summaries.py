"""The centre and the spread of many spectra."""

from typing import Literal, NamedTuple

import numpy as np

Statistic = Literal["mean", "median"]

SPREADS = {"mean": "± one standard deviation", "median": "the middle half"}


class Summary(NamedTuple):
    """One value a band in each, NaN where there is no data."""

    centre: np.ndarray
    low: np.ndarray
    high: np.ndarray


def summarise(values: np.ndarray, statistic: Statistic) -> Summary:
    """The mean ± the standard deviation, or the three quartiles, of (band, spectrum) values.

    Missing values are passed over.
    """
    present = np.isfinite(values)
    count = np.count_nonzero(present, axis=1)
    complete = bool((count == values.shape[1]).all())
    if statistic == "median":
        ordered = np.sort(values if complete else np.where(present, values, np.nan), axis=1)
        return Summary(*(_quantile(ordered, count, share) for share in (0.5, 0.25, 0.75)))
    filled = values if complete else np.where(present, values, 0)
    mean = filled.sum(1) / np.where(count, count, np.nan)
    centred = filled - mean.astype(values.dtype)[:, None]
    if not complete:
        centred[~present] = 0
    deviation = np.sqrt(np.vecdot(centred, centred) / np.maximum(count - 1, 1))
    return Summary(mean, mean - deviation, mean + deviation)


def _quantile(ordered: np.ndarray, count: np.ndarray, share: float) -> np.ndarray:
    place = share * np.maximum(count - 1, 0)
    bands = np.arange(len(ordered))
    below, above = (ordered[bands, end(place).astype(int)] for end in (np.floor, np.ceil))
    return below + (above - below) * (place % 1)
