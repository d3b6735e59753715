"""A study's margin, and the cases that cannot have one."""

import math

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.text import abbreviate_list
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.records import WIDEST_MARGIN_MM


def set_margin(study: StudyLike, margin_mm: float) -> None:
    """Set the distance of the line that is drawn, measured and exported round each lesion.

    Parameters
    ----------
    study
        The study to change. Its masks stay as they are.
    margin_mm
        The distance in millimetres, or 0 for no margin. Only a case with a pixel size gets one.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.set_margin(study, 4)
    >>> study.manifest.margin_mm
    4.0
    >>> skinseg.set_margin(study, 0)
    """
    check_margin(margin_mm)
    with as_study(study).editing() as manifest:
        manifest.margin_mm = float(margin_mm) or None


def check_margin(margin_mm: float) -> None:
    if not 0 <= margin_mm <= WIDEST_MARGIN_MM:
        raise SkinsegError(f"A margin must be from 0 to {WIDEST_MARGIN_MM} mm, not {margin_mm:g}.")


def check_pixel_size(pixel_mm: float | None) -> None:
    if pixel_mm is not None and not 0 < pixel_mm < math.inf:
        raise SkinsegError(f"The size of a pixel must be above 0, not {pixel_mm}.")


def without_margin(study: Study) -> tuple[str, ...]:
    """A sentence on the cases that do not get the study's margin, if there are any."""
    names = [case.name for case in study.cases if not (case.pixel_mm or case.excluded)]
    if not (names and study.manifest.margin_mm):
        return ()
    return (f"No margin is drawn where there is no pixel size: {abbreviate_list(names)}.",)
