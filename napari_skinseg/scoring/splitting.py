"""Dividing cases or spectra so that no patient is on two sides."""

import random
from collections.abc import Collection, Sequence

import numpy as np


def split_patients(
    patients: Sequence[str] | np.ndarray,
    share: float,
    seed: int,
    strata: np.ndarray | None = None,
    first: Collection[str] = (),
) -> np.ndarray:
    """Choose about `share` of the patients, and return whether each item is theirs.

    Of two or more patients, at least one is chosen and at least one is not. With `strata`, each
    item's class from 0, the share is of each class's items. Patients in `first` are taken first.
    """
    names, patient = np.unique(patients, return_inverse=True)
    order = list(range(len(names)))
    random.Random(seed).shuffle(order)
    order.sort(key=lambda at: names[at] not in first)
    if strata is None:
        chosen = order[: round(share * len(names))]
    else:
        counts = np.zeros((len(names), strata.max() + 1))
        np.add.at(counts, (patient, strata), 1)
        wanted = counts.sum(0) * share
        chosen = []
        for at in order:
            if np.abs(wanted - counts[at]).sum() < np.abs(wanted).sum():
                chosen.append(at)
                wanted -= counts[at]
    return np.isin(patient, (chosen or order[:1])[: len(names) - 1])


def patient_folds(
    patients: Sequence[str], strata: Sequence[str], count: int, seed: int
) -> list[np.ndarray]:
    """The items of each fold, grouped by patient and stratified. It needs `count` patients."""
    from sklearn.model_selection import StratifiedGroupKFold  # Slow to import.

    # Repeating every item changes no proportion, and lets a stratum be rarer than the folds.
    groups = np.tile(patients, count)
    classes = np.tile(strata, count)
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    return [fold[fold < len(patients)] for _, fold in splitter.split(groups, classes, groups)]
