"""A snapshot camera's raw frame, on which a square of filters repeats."""

from dataclasses import dataclass, replace

import numpy as np

from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.sources import Source

_USUAL_SIDES = (3, 4, 5)
_GLANCE_SIDE = 240
_LEAST_PATTERN = 0.02


@dataclass(frozen=True)
class _MosaicSource:
    """Each filter is a band, counted along the square's rows. Each square is a pixel."""

    frame: Source
    side: int

    @property
    def shape(self) -> tuple[int, ...]:
        _, rows, columns = self.frame.shape
        return self.side**2, rows // self.side, columns // self.side

    def read(self, bands: slice, rows: slice, columns: slice) -> np.ndarray:
        side = self.side
        window = (slice(part.start * side, part.stop * side) for part in (rows, columns))
        plane = self.frame.read(slice(0, 1), *window)[0]
        return np.stack(
            [plane[band // side :: side, band % side :: side] for band in range(side**2)[bands]]
        )

    def release(self) -> None:
        self.frame.release()


def demosaiced(frame: Cube, side: int) -> Cube:
    """The cube in a frame, in the frame's own values."""
    if frame.shape[0] > 3:
        return frame
    if min(frame.shape[1:]) < side or not _is_grey(frame, _middle(frame)):
        return replace(
            frame, remarks=(*frame.remarks, "it is not one grey frame, so it is no mosaic")
        )
    remarks = frame.remarks
    if (seen := mosaic_side(frame)) != side:
        looks = f"{seen} × {seen}" if seen else "a plain picture"
        remarks += (f"its mosaic looks like {looks}, and not {side} × {side}",)
    cube = replace(
        frame,
        remarks=remarks,
        source=_MosaicSource(frame.source, side),
        stored_wavelengths=None,
        pixel_mm=frame.pixel_mm and side * frame.pixel_mm,
    )
    if frame.stated_scale == "photograph":
        return replace(cube, gain=1.0, stated_scale=None)
    return replace(cube, gain=np.ravel(frame.gain)[0], offset=np.ravel(frame.offset)[0])


def mosaic_side(frame: Cube) -> int | None:
    """The side of the square of filters, if this looks like a raw frame.

    Under filters, a pixel's place in its square says whether the next one is brighter, both along
    the rows and down the columns. In a picture it does not, however strong the texture.
    """
    if frame.shape[0] > 3 or min(frame.shape[1:]) < 4 * max(_USUAL_SIDES):
        return None
    if not _is_grey(frame, block := _middle(frame)):
        return None
    plane = block[0].astype(np.float32)
    # A colour camera's 2 × 2 filters repeat in 4 × 4 too, and must not be taken for those.
    strengths = {
        side: min(_pattern_strength(lines, side) for lines in (plane, plane.T))
        for side in (2, *_USUAL_SIDES)
    }
    least = max(_LEAST_PATTERN, 0.9 * max(strengths.values()))
    side = next((side for side, strength in strengths.items() if strength > least), None)
    return side if side in _USUAL_SIDES else None


def _pattern_strength(plane: np.ndarray, side: int) -> float:
    """From 0 to 1: how much the place in a square says of the step down, beyond chance."""
    steps, margin = np.diff(plane, axis=0), 0.005 * np.abs(plane[1:])
    signs = (steps > margin).astype(np.float32) - (steps < -margin)
    rows, columns = (size // side for size in signs.shape)
    pattern = signs[: rows * side, : columns * side].reshape(rows, side, columns, side).mean((0, 2))
    return float(pattern.var(0).mean()) - 3 / (rows * columns)


def _middle(frame: Cube) -> np.ndarray:
    return frame.stored(slice(3), *frame.middle(_GLANCE_SIDE))


def _is_grey(frame: Cube, block: np.ndarray) -> bool:
    """A grey picture is opened with three equal channels."""
    is_picture = frame.stated_scale == "photograph"
    return frame.shape[0] == 1 or (is_picture and bool(np.all(block == block[0])))
