"""The tables that the Python API returns, as DataFrames."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.masks.files import Mask
from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.progress import ProgressCallback, ignore_progress
from napari_skinseg.scoring.lesions import lesion_map, measure_regions, measurement_columns
from napari_skinseg.study.folder import StudyLike, as_study
from napari_skinseg.study.margins import check_margin, check_pixel_size
from napari_skinseg.study.part_tables import part_columns, with_part_sizes
from napari_skinseg.study.quality import Quality, qualities
from napari_skinseg.study.summary import summarise
from napari_skinseg.study.visits import VISIT_COLUMNS, visit_rows


def case_table(study: StudyLike) -> pd.DataFrame:
    """List a study's cases, with the fields that `skinseg status --json` gives.

    Parameters
    ----------
    study
        The study.

    Returns
    -------
    pandas.DataFrame
        A row for each case. The columns of your own case table follow the study's, and one whose
        name is taken ends in "_table".

    Examples
    --------
    >>> cases = skinseg.case_table(skinseg.Study("study"))
    >>> cases.query("status == 'unlabelled'")["id"].tolist()
    ['sample_011', 'sample_012']
    """
    study = as_study(study)
    cases = summarise(study)["cases"]
    own_columns = pd.DataFrame([case.pop("columns") for case in cases])
    table = pd.DataFrame(cases, columns=None if cases else ["id", "patient", "diagnosis", "status"])
    taken = {name: f"{name}_table" for name in table.columns}
    return pd.concat([table, own_columns.rename(columns=taken)], axis=1)


def quality_table(study: StudyLike, watch: ProgressCallback = ignore_progress) -> pd.DataFrame:
    """Give each case's quality card, with the fields that `skinseg quality --json` gives.

    Parameters
    ----------
    study
        The study. Each recording is read once, and its card is then cached.
    watch
        A function that is given each `Progress`.

    Returns
    -------
    pandas.DataFrame
        A row for each case. `left_out`, `saturated`, `empty` and `glare` are shares of the pixels,
        `noise` and `noise_by_band` are shares of the signal, `focus` runs from 0 to 1, and
        `movement` is in pixels. A case that cannot be read has only its `problem`.

    Examples
    --------
    >>> cards = skinseg.quality_table(skinseg.Study("study"))
    >>> cards.query("left_out > 0.1")["id"].tolist()
    []
    """
    study = as_study(study)
    rows = [
        {"id": case.name} | (dict(card) if isinstance(card, Quality) else {"problem": str(card)})
        for case, card in qualities(study, study.cases, watch)
    ]
    return pd.DataFrame(rows, columns=["id", *Quality.model_fields, "problem"])


def measure_lesions(
    labels: np.ndarray,
    picture: Cube | np.ndarray,
    pixel_mm: float | None = None,
    margin_mm: float | None = None,
    parts: Mapping[int, str] | None = None,
) -> pd.DataFrame:
    """Measure the size, shape and colour of each lesion in a mask.

    Parameters
    ----------
    labels
        The mask, as (row, column): label values, or True for lesion.
    picture
        Its cube or photograph, or a picture as uint8 sRGB (row, column, 3).
    pixel_mm
        The size of a pixel. Without it, lengths and areas are in pixels.
    margin_mm
        The distance of a margin round each lesion. It adds `area_with_margin`, and a `margin_note`
        if the frame cuts the margin or there is no pixel size.
    parts
        The name of each label value that is a part of a lesion, as in `study.parts`. Its pixels
        count as lesion, and it adds `NAME_share` and `NAME_area`.

    Returns
    -------
    pandas.DataFrame
        A row for each lesion, largest first. `diameter` is the longest chord. `asymmetry` is the
        share left uncovered when the lesion is folded along a principal axis, as a mean over both.
        `border_irregularity` is perimeter² over 4π × area, which is 1 for a disc. `colour_spread`
        is the root mean square CIELAB distance from the lesion's mean colour. A lesion that is
        `cut_by_frame` touches the picture's edge, and may be larger than it measures.

    Examples
    --------
    >>> labels = np.full((40, 40), 2, np.uint8)
    >>> labels[10:20, 10:30] = 3
    >>> picture = np.full((40, 40, 3), 128, np.uint8)
    >>> skinseg.measure_lesions(labels, picture, pixel_mm=0.5)[["lesion", "unit", "area"]]
       lesion unit  area
    0       1   mm  50.0
    """
    parts = parts or {}
    labels = _as_labels(labels, parts)
    mask = Mask(labels, classes=parts, part_values=parts, checked_parts=parts).with_pixels(labels)
    if isinstance(picture, Cube):
        size = picture.shape[1:]
        if size != labels.shape:
            raise SkinsegError(
                f"The labels have the shape {labels.shape}, but the cube has {size}."
            )
        picture = digest_of(picture).painted_over().colour
    if np.shape(picture)[2:] != (3,) or picture.dtype != np.uint8:
        raise SkinsegError("The picture must be a Cube, or uint8 sRGB as (row, column, 3).")
    check_pixel_size(pixel_mm)
    check_margin(margin_mm or 0)
    numbers = lesion_map(mask.labels)
    rows = measure_regions(numbers, mask.labels, picture, pixel_mm, margin_mm)
    columns = measurement_columns(margin_mm) + part_columns(parts.values())
    return pd.DataFrame(with_part_sizes(rows, numbers, mask), columns=columns)


def visits(study: StudyLike, out: str | Path | None = None) -> pd.DataFrame:
    """Compare the visits of each lesion that was seen more than once.

    Parameters
    ----------
    study
        The study. Cases of one patient that share a lesion id are visits of that lesion.
    out
        A folder for the growth map of each visit that can be registered.

    Returns
    -------
    pandas.DataFrame
        A row for each visit, by date. `area_change` and `diameter_change` are shares of the first
        visit's size, and need both pixel sizes. `spectral_angle` is the angle in degrees between
        the two mean spectra, and needs the same bands. `registered` says whether the skin around
        the lesion matches that of the first visit. If so, `registration_error`, `area_gained` and
        `area_lost` are in the row's `unit`, and `registered_area_change` is a share that needs no
        pixel size. `note` says why not, or that the pixel sizes disagree with the skin. No
        change is given between visits whose dates do not say which came first.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.edit_cases(study, ["sample_001", "sample_002"], patient="P17", lesion="L1")
    >>> skinseg.visits(study)["case"].tolist()
    ['sample_001', 'sample_002']
    """
    rows = visit_rows(as_study(study), None if out is None else Path(out))
    return pd.DataFrame(rows, columns=VISIT_COLUMNS)


def _as_labels(mask: np.ndarray, parts: Iterable[int]) -> np.ndarray:
    mask = np.asarray(mask)
    if mask.ndim != 2:
        raise SkinsegError(f"A mask is (row, column), but this one has the shape {mask.shape}.")
    if mask.dtype == bool:
        return np.where(mask, LESION, SKIN).astype(np.uint8)
    if mask.any() and not np.isin(mask, (SKIN, LESION, *parts)).any():
        raise SkinsegError(
            "The mask has neither skin (2) nor lesion (3). If it is black and white, give mask > 0."
        )
    return mask
