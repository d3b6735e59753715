"""Each case's quality card, cached by its recording's key."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict
from skimage.measure import blur_effect

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.imaging.alignment import drift
from napari_skinseg.imaging.calibration import calibration_doubts
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest, make_digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.flaws import EMPTY, GLARE, SATURATED
from napari_skinseg.imaging.noise import noise_shares
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.imaging.resizing import resize_picture, within
from napari_skinseg.storage import write_text
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import Case, Recording

_LAYOUT = 1
_FOCUS_PIXELS = 250_000

FIGURES = {
    "left_out": ("Left out (%)", 100),
    "saturated": ("Saturated (%)", 100),
    "empty": ("Empty (%)", 100),
    "glare": ("Glare (%)", 100),
    "noise": ("Noise (%)", 100),
    "focus": ("Focus", 1),
    "movement": ("Movement (px)", 1),
}
"""The title of each of a card's numbers, and the factor that it is shown with."""


class Quality(BaseModel):
    """Shares run from 0 to 1, and None means that a figure does not apply or cannot be measured.

    `left_out` is the share of pixels that are not valid. `noise_by_band` is a share of each band's
    signal, and `noise` is its median. `focus` runs from 0 to 1 for the sharpest, and `movement` is
    how many pixels apart the bands lie.
    """

    model_config = ConfigDict(frozen=True)

    left_out: float
    saturated: float
    empty: float
    glare: float | None
    noise: float | None
    focus: float | None
    movement: float | None
    calibration: str
    calibration_doubts: list[str]
    wavelengths: list[float] | None
    noise_by_band: list[float | None]

    def shown(self, name: str) -> float | None:
        """One of the `FIGURES`, in the unit of its title."""
        value = getattr(self, name)
        return None if value is None else value * FIGURES[name][1]

    def cells(self) -> list[str]:
        return ["–" if each is None else f"{each:.2f}" for each in map(self.shown, FIGURES)]


def case_quality(study: Study, case: Case) -> Quality:
    """Once cached, the cube is not opened."""
    path = study.inside("cache", "quality", f"{case.recording.key}.{_LAYOUT}.json")
    with suppress(SkinsegError), reading(path):
        return Quality.model_validate_json(path.read_bytes())
    cube = open_case(study, case)
    try:
        card = _measure(cube, _digest(cube, study.digest_folder), case.recording)
    finally:
        cube.release()
    with suppress(SkinsegError, OSError):
        write_text(path, card.model_dump_json())
    return card


def qualities(
    study: Study, cases: Sequence[Case], on_progress: ProgressCallback
) -> Iterator[tuple[Case, Quality | SkinsegError]]:
    """Each case with its card, or with why it has none."""
    for case in counting(cases, "Checking quality", on_progress):
        try:
            yield case, case_quality(study, case)
        except SkinsegError as refusal:
            yield case, refusal


def calibration_words(recording: Recording) -> str:
    """How the values were calibrated. No file is named, as its name might be a patient's."""
    if not recording.calibration:
        return {
            "photograph": "As stored, not calibrated",
            "counts": "Raw counts, not calibrated",
            "reflectance": "Reflectance, as stored in the file",
        }[recording.scale]
    white = "tile in the picture" if recording.options.white_region else "reference"
    dark = "no" if recording.calibration.endswith(", no dark") else "a"
    return f"Reflectance, from a white {white} and {dark} dark reference"


def _digest(cube: Cube, cache: Path) -> Digest:
    # A photograph's digest is larger than its file, and a study may have tens of thousands.
    return make_digest(cube) if cube.scale == "photograph" else digest_of(cube, cache)


def _measure(cube: Cube, digest: Digest, recording: Recording) -> Quality:
    is_photograph = cube.scale == "photograph"
    saturated = digest.colour.min(2) == 255 if is_photograph else digest.flaws & SATURATED > 0
    noise = noise_shares(cube)
    known = noise[np.isfinite(noise)]
    return Quality(
        left_out=np.mean(~digest.valid_mask),
        saturated=np.mean(saturated),
        empty=np.mean(digest.flaws & EMPTY > 0),
        glare=None if is_photograph else np.mean(digest.flaws & GLARE > 0),
        noise=np.median(known) if len(known) else None,
        focus=_focus(digest.painted_over().colour),
        movement=None if is_photograph else drift(cube),
        calibration=calibration_words(recording),
        calibration_doubts=calibration_doubts(cube),
        wavelengths=None if cube.wavelengths is None else cube.wavelengths.tolist(),
        noise_by_band=[each if np.isfinite(each) else None for each in noise.tolist()],
    )


def _focus(picture: np.ndarray) -> float | None:
    """One less the blur of Crété and others (2007), at one size so that cameras compare."""
    small = resize_picture(picture, within(picture.shape, _FOCUS_PIXELS))
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    return 1 - float(blur_effect(grey)) if min(grey.shape) > 4 and np.ptp(grey) else None
