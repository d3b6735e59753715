"""Reflectance from raw counts and references, computed as blocks are read."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.saturation import MUCH_SATURATED, saturated_share

Region = tuple[int, int, int, int]
"""Top, left, bottom and right in pixels; bottom and right are excluded."""


@dataclass(frozen=True, eq=False)
class Reference:
    """A white or dark recording: used pixel by pixel, or averaged over its lines or a region."""

    cube: Cube
    full_frame: bool = False
    region: Region | None = None

    def read(self, bands: slice, rows: slice, columns: slice) -> np.ndarray:
        if self.full_frame:
            return self.cube.read(bands, rows, columns)
        return self._average[bands, :, columns if self._average.shape[2] > 1 else ALL]

    @cached_property
    def _average(self) -> np.ndarray:
        top, left, bottom, right = self.region or (0, 0, *self.cube.shape[1:])
        axes = (1, 2) if self.region else (1,)
        total = np.zeros(())
        count = np.zeros(())
        for strip in self.cube.strips():
            rows = slice(max(strip.start, top), min(strip.stop, bottom))
            if rows.start < rows.stop:
                block = self.cube.read(ALL, rows, slice(left, right))
                finite = np.isfinite(block)
                total = total + np.sum(block, axes, float, keepdims=True, where=finite)
                count = count + finite.sum(axes, keepdims=True)
        return (total / np.where(count > 0, count, np.nan)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Reflectance = (raw − dark) / (white − the white's dark) × `exposure_ratio`."""

    white: Reference
    dark: Reference | None
    white_dark: Reference | None
    exposure_ratio: float
    description: str

    def apply(self, values: np.ndarray, bands: slice, rows: slice, columns: slice) -> None:
        """Calibrate a block in place. A pixel whose white is no brighter than its dark is dead."""
        dark = self.dark.read(bands, rows, columns) if self.dark else np.float32(0)
        white_dark = self.white_dark.read(bands, rows, columns) if self.white_dark else dark
        span = self.white.read(bands, rows, columns) - white_dark
        if not span.min() > 0:
            span[span <= 0] = np.nan
        if self.exposure_ratio != 1:
            span /= self.exposure_ratio
        values -= dark
        values /= span

    @property
    def cubes(self) -> list[Cube]:
        return [part.cube for part in (self.white, self.dark, self.white_dark) if part is not None]

    def release(self) -> None:
        for cube in self.cubes:
            cube.release()


def mismatch(cube: Cube, reference: Cube) -> str | None:
    """Why `reference` cannot calibrate `cube`, if it cannot."""
    if reference.shape[0] != cube.shape[0]:
        return f"it has {reference.shape[0]} bands, not {cube.shape[0]}"
    if reference.shape[2] not in (1, cube.shape[2]):
        return f"it has {reference.shape[2]} columns, not {cube.shape[2]}"
    cube_nm = cube.wavelengths
    reference_nm = reference.wavelengths
    if (
        cube_nm is not None
        and reference_nm is not None
        and not np.allclose(cube_nm, reference_nm, atol=1)
    ):
        return "its wavelengths differ"
    return None


def calibrated(
    cube: Cube, white: Cube | Region, dark: Cube | None = None, white_dark: Cube | None = None
) -> Cube:
    """`cube` as reflectance. `white` is a recording, or a region of the cube that shows a tile."""
    if cube.calibration is not None or cube.stated_scale in ("reflectance", "photograph"):
        raise SkinsegError(
            f"{cube.path} holds {cube.scale} values already, and is never calibrated twice. "
            "Use the references with the raw capture."
        )
    darks = [_reference(cube, part) if part else None for part in (dark, white_dark)]
    if isinstance(white, Cube):
        ratio = white.exposure / cube.exposure if white.exposure and cube.exposure else 1.0
        white_reference = _reference(cube, white)
        description = f"white {white.path.name}"
    else:
        ratio = 1.0
        white_reference = _tile(cube, white)
        description = f"white from the region {white}"
        darks[1] = darks[0] and _tile(_broadcast(darks[0], cube), white)
    description += f", dark {dark.path.name}" if dark else ", no dark"
    calibration = Calibration(white_reference, darks[0], darks[1], ratio, description)
    return replace(cube, calibration=calibration)


def calibration_doubts(cube: Cube) -> list[str]:
    """Why a calibrated cube's reflectance may be wrong."""
    calibration = cube.calibration
    if not isinstance(calibration, Calibration):
        return []
    white = calibration.white
    doubts = []
    if (share := saturated_share(white.cube, white.region)) > MUCH_SATURATED:
        doubts.append(
            f"its white is saturated in {share:.0%} of its pixels, so its reflectance is too high"
            " there. Record the white with a shorter exposure"
        )
    if white.region is None and bool(cube.exposure) != bool(white.cube.exposure):
        which = "the cube" if cube.exposure else "its white"
        doubts.append(
            f"only {which} states an exposure, so both were taken to have the same. If they do"
            " not, its reflectance is wrong"
        )
    white_dark = calibration.white_dark or calibration.dark
    for name, own, dark in (("cube", cube, calibration.dark), ("white", white.cube, white_dark)):
        # A dark that states no exposure is taken to have the cube's.
        exposure = dark and (
            dark.cube.exposure or (cube.exposure if dark is calibration.dark else None)
        )
        if exposure and own.exposure and not math.isclose(exposure, own.exposure, rel_tol=0.01):
            doubts.append(
                f"the {name} has an exposure of {own.exposure:g} but its dark one of {exposure:g},"
                " so its reflectance may be off. Record a dark for each exposure"
            )
    return doubts


def _reference(cube: Cube, reference: Cube) -> Reference:
    if reason := mismatch(cube, reference):
        raise SkinsegError(
            f"{reference.path} cannot calibrate {cube.path.name}: {reason}. "
            "Choose a reference recorded with the same camera settings."
        )
    if reference.stored_wavelengths is None:
        reference = replace(reference, stored_wavelengths=cube.stored_wavelengths)
    return Reference(reference, full_frame=reference.shape == cube.shape and not cube.line_scan)


def _broadcast(reference: Reference, cube: Cube) -> Cube:
    """A reference spread over the whole of `cube`, without copying it."""
    if reference.full_frame:
        return reference.cube
    return Cube.from_array(np.broadcast_to(reference.read(ALL, ALL, ALL), cube.shape))


def _tile(cube: Cube, region: Region) -> Reference:
    top, left, bottom, right = region
    if not (0 <= top < bottom <= cube.shape[1] and 0 <= left < right <= cube.shape[2]):
        raise SkinsegError(
            f"The white region {region} does not lie inside {cube.path.name}. "
            "Draw it on the reference tile."
        )
    return Reference(cube, region=region)
