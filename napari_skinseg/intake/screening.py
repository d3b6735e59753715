"""Warnings about cubes that open but may mislead."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from napari_skinseg.errors import Problem, Remedy
from napari_skinseg.formats.cubes.mosaics import mosaic_side
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.sources import refusal
from napari_skinseg.imaging.alignment import drift
from napari_skinseg.imaging.calibration import calibration_doubts
from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.saturation import MUCH_SATURATED, saturated_share
from napari_skinseg.study.records import Case

_MOVED_PIXELS = 1


def refuse_unusable(cube: Cube, options: Reading) -> None:
    if not options.mosaic and (side := mosaic_side(cube)):
        raise refusal(
            cube.path,
            "mosaic",
            f"looks like a snapshot camera's raw frame, under a mosaic of {side} × {side} filters.",
            Remedy("Read it as a cube", "mosaic", value=f"{side}x{side}"),
            Remedy("Add it as a picture", "mosaic", value="1x1"),
        )
    blocks = (cube.read(ALL, rows) for rows in chain(cube.sampled_rows(), cube.strips()))
    if cube.scale != "photograph" and not any(np.isfinite(each).any() for each in blocks):
        why = ", as its white is no brighter than its dark" if cube.calibration else ""
        raise refusal(cube.path, "no-data", f"has no data in any pixel{why}.")


def cautions(cube: Cube) -> list[Problem]:
    """Each cause is a clause that follows the case's name."""
    found = [*(remark.rstrip(".") for remark in cube.remarks), *calibration_doubts(cube)]
    if cube.scale == "photograph":
        return list(map(Problem, found))
    if (share := saturated_share(cube)) > MUCH_SATURATED:
        found.append(f"saturated in about {share:.0%} of its pixels")
    if cube.scale == "counts" and re.match("white|dark|black", cube.path.name.lower()):
        found.append("named like a reference, but is added as a case")
    if cube.path.is_dir() and cube.wavelengths is None:
        found.append(
            "its grey pictures are taken for bands; if they are photographs, add them one by one"
        )
    problems = list(map(Problem, found))
    if cube.wavelengths is None:
        state = Remedy("Give the wavelengths", "wavelengths", "FIRST:LAST:BANDS")
        problems.append(Problem("no wavelengths, so no true colour or maps", (state,)))
    if cube.shifts is not None:
        most = np.hypot(*cube.shifts.T).max()
        problems.append(Problem(f"its bands were aligned, by up to {most:.1f} pixels"))
    elif not cube.line_scan and drift(cube) > _MOVED_PIXELS:
        moved = "its bands are shifted against each other, as if the patient moved"
        problems.append(Problem(moved, (Remedy("Align them", "align", value=True),)))
    return problems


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
