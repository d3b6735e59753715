"""Picks and regions, which are stored with their case."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.imaging.digest_cache import valid_pixels
from napari_skinseg.imaging.sampling import polygon_spectra
from napari_skinseg.scoring.summaries import summarise
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.names import checked_name, name_key
from napari_skinseg.study.records import Case, Region

REGION_COLUMNS = ("region", "pixels", "band", "wavelength_nm", "mean", "sd", "median", "q1", "q3")


def add_region(
    study: StudyLike, case: str, name: str, points: Sequence[tuple[int, int]], pinned: bool = False
) -> None:
    """Store a pick or a region with a case.

    Parameters
    ----------
    study
        The study to change.
    case
        The case's name.
    name
        What the legend calls it. It replaces any region of that name in the case.
    points
        (row, column) pixels: one for a pick, two opposite corners of a rectangle, or the corners
        of a polygon. The edge belongs to the region.
    pinned
        Whether the window plots it beside every other case's regions too.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.add_region(study, "sample_001", "centre", [(20, 28), (28, 36)])
    >>> [region.name for region in study.case("sample_001").regions]
    ['centre']
    """
    study = as_study(study)
    found = study.find_case(case)
    name = checked_name(name)
    if found.recording.scale == "photograph":
        raise SkinsegError(f"{found.name} is a photograph, which has no spectrum.")
    if not len(points) or not all(
        len(point) == 2 and 0 <= point[0] < found.size[0] and 0 <= point[1] < found.size[1]
        for point in points
    ):
        raise SkinsegError(
            "A region needs (row, column) points inside {}, which has {} rows and {} columns,"
            " counted from 0.".format(found.name, *found.size)
        )
    corners = [(int(row), int(column)) for row, column in points]
    region = Region(
        name=name, corners=box(*corners) if len(corners) == 2 else corners, pinned=pinned
    )
    same = next((each.id for each in _named(found, name)), region.id)
    put_region(study, found.id, region.model_copy(update={"id": same}))


def remove_region(study: StudyLike, case: str, name: str) -> None:
    """Delete a pick or a region.

    Parameters
    ----------
    study
        The study to change.
    case, name
        The names of the case and of its region.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.add_region(study, "sample_001", "spot", [(20, 28)])
    >>> skinseg.remove_region(study, "sample_001", "spot")
    """
    study = as_study(study)
    found = study.find_case(case)
    if not (regions := _named(found, name)):
        known = ", ".join(each.name for each in found.regions) or "none"
        raise SkinsegError(f"{found.name} has no region '{name}'. It has: {known}.")
    for region in regions:
        drop_region(study, found.id, region.id)


def put_region(study: Study, case_id: str, region: Region) -> None:
    """Add it, or replace the one with its id."""
    _change(study, case_id, region.id, region)


def drop_region(study: Study, case_id: str, region_id: str) -> None:
    _change(study, case_id, region_id, None)


def replaced(regions: Sequence[Region], region_id: str, region: Region | None) -> list[Region]:
    """The regions with the one of that id replaced or added, or removed if `region` is None."""
    by_id: dict[str, Region | None] = {each.id: each for each in regions}
    return list(filter(None, (by_id | {region_id: region}).values()))


def box(first: tuple[int, int], second: tuple[int, int]) -> list[tuple[int, int]]:
    return [first, (first[0], second[1]), second, (second[0], first[1])]


def region_rows(study: Study, case: Case) -> Iterator[dict[str, Any]]:
    """A row under `REGION_COLUMNS` for each band of each region, over its valid pixels."""
    cube = open_case(study, case)
    valid_mask = valid_pixels(cube, study.digest_folder)
    axis = band_axis(cube, cube.shape[0]).tolist()
    for region in case.regions:
        values = polygon_spectra(cube, np.array(region.corners), valid_mask)
        mean, _, above = summarise(values, "mean")
        columns = np.array([mean, above - mean, *summarise(values, "median")]).T.tolist()
        for band, numbers in enumerate(columns):
            wavelength = None if cube.wavelengths is None else axis[band]
            cells = (region.name, values.shape[1], band + 1, wavelength, *numbers)
            yield dict(zip(REGION_COLUMNS, cells, strict=True))


def _named(case: Case, name: str) -> list[Region]:
    return [each for each in case.regions if name_key(each.name) == name_key(name)]


def _change(study: Study, case_id: str, region_id: str, region: Region | None) -> None:
    with study.editing() as manifest:
        regions = replaced(study.case(case_id).regions, region_id, region)
        manifest.update_cases({case_id: {"regions": regions}})
