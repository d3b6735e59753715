"""Warnings about cubes that open but may mislead."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.study.records import Case

_CEILINGS = {255, 1023, 4095, 16383, 32767, 65520, 65535}
_SATURATED_SHARE = 0.01


def cautions(cube: Cube) -> list[str]:
    found = []
    if saturated := saturation(cube):
        found.append(saturated)
    if cube.scale == "counts" and re.match("white|dark|black", cube.path.name.lower()):
        found.append("named like a reference, but is added as a case")
    if cube.path.is_dir() and cube.wavelengths is None:
        found.append(
            "its grey pictures are taken for bands; if they are photographs, add them one by one"
        )
    return found


def saturation(cube: Cube) -> str | None:
    """A warning if many values, in about twenty of the rows, are at a sensor's limit."""
    if cube.scale == "photograph":
        return None
    rows = range(0, cube.shape[1], max(1, cube.shape[1] // 20))
    peaks = np.hstack([cube.stored(ALL, slice(row, row + 1)).max(0) for row in rows])
    share = float(np.mean(peaks == peaks.max()))
    if peaks.max() in _CEILINGS and share > _SATURATED_SHARE:
        return f"saturated in about {share:.0%} of its pixels"
    return None


def oddities(new: Sequence[Case], known: Sequence[Case]) -> dict[str, list[str]]:
    """By id, how new cases repeat another case or differ from most."""
    everyone = [*known, *new]
    if not new:
        return {}
    scale = Counter(case.recording.scale for case in everyone).most_common(1)[0][0]
    grid = Counter(map(_grid, everyone)).most_common(1)[0][0]
    original = {case.recording.fingerprint: case.name for case in reversed(everyone)}
    found: dict[str, list[str]] = {case.id: [] for case in new}
    for case in new:
        if original[case.recording.fingerprint] != case.name:
            found[case.id].append(
                f"a duplicate of {original[case.recording.fingerprint]}; they share every split"
            )
        if case.recording.scale != scale:
            found[case.id].append(
                f"on another value scale: {case.recording.scale}, where most are {scale}"
            )
        elif _grid(case) != grid:
            found[case.id].append(
                f"on another wavelength grid: {_grid(case)}, where most have {grid}"
            )
    return found


def same_values(first: Cube, second: Cube) -> bool:
    """A full comparison, for when fingerprints agree."""
    return all(
        np.array_equal(first.stored(ALL, strip), second.stored(ALL, strip), equal_nan=True)
        for strip in first.strips()
    )


def _grid(case: Case) -> str:
    reach = (
        " from {:.0f} to {:.0f} nm".format(*case.recording.wavelength_range)
        if case.recording.wavelength_range
        else ""
    )
    return f"{case.recording.shape[0]} bands{reach}"
