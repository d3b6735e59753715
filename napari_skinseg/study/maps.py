"""A study's own index maps, and each lesion's mean of every map."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.figures import SYNTHETIC, PictureFigure
from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.imaging.colour import contrast_limits
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.digest_cache import valid_pixels
from napari_skinseg.imaging.expressions import parse
from napari_skinseg.imaging.flaws import pixels_used
from napari_skinseg.imaging.indices import MAP_COLOURS, index_map, obstacle
from napari_skinseg.imaging.named_maps import USUAL_MAPS, IndexMap
from napari_skinseg.imaging.resizing import resize
from napari_skinseg.imaging.views import CHROMOPHORES, VIEWS, Choices
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.lesion_matching import lesions_in
from napari_skinseg.study.names import checked_name, tidy_name
from napari_skinseg.study.records import Case

MAP_COLUMNS = ("lesion", "lesion_id", "map", "expression", "lesion_mean", "skin_mean", "skin_from")
CHROMOPHORE_MAPS = tuple(IndexMap(name=name, expression="") for name in CHROMOPHORES)


def maps_of(study: Study | None, also: IndexMap | None = None) -> list[IndexMap]:
    """The usual maps, the study's own, and `also` one that may be kept nowhere."""
    own = study.manifest.maps if study else []
    extra = [also] if also else []
    return list(dict.fromkeys([*USUAL_MAPS, *own, *extra]))


def add_map(study: StudyLike, name: str, expression: str) -> None:
    """Keep an expression as a named map, which is then a view, and is measured and exported.

    Parameters
    ----------
    study
        The study to change.
    name
        It replaces any of the study's own maps with that name.
    expression
        As for `index_map`.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.add_map(study, "Red edge", "(R800 - R660) / (R800 + R660)")
    >>> [each.name for each in study.manifest.maps]
    ['Red edge']
    """
    study = as_study(study)
    new = checked_map(name, expression)
    with study.editing() as manifest:
        by_name = {each.name.casefold(): each for each in (*manifest.maps, new)}
        manifest.maps = list(by_name.values())


def checked_map(name: str, expression: str) -> IndexMap:
    name = checked_name(name)
    expression = tidy_name(expression)
    parse(expression)
    if name.casefold() in map(str.casefold, [*VIEWS, *(each.name for each in USUAL_MAPS)]):
        raise SkinsegError(f"'{name}' is the name of a built-in view. Choose another.")
    return IndexMap(name=name, expression=expression)


def remove_map(study: StudyLike, name: str) -> None:
    """Delete one of the study's own maps.

    Parameters
    ----------
    study
        The study to change.
    name
        The map's name.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.add_map(study, "Ratio", "R800 / R660")
    >>> skinseg.remove_map(study, "Ratio")
    """
    study = as_study(study)
    with study.editing() as manifest:
        if (found := find_map(study, name)) not in manifest.maps:
            raise SkinsegError(f"'{found.name}' is built in, and cannot be removed.")
        manifest.maps.remove(found)


def find_map(study: Study, name: str) -> IndexMap:
    maps = {each.name.casefold(): each for each in maps_of(study)}
    if tidy_name(name).casefold() not in maps:
        known = ", ".join(each.name for each in maps.values())
        raise SkinsegError(f"There is no map '{name}'. Choose from: {known}.")
    return maps[tidy_name(name).casefold()]


def map_or_expression(study: Study, typed: str) -> IndexMap:
    """The map or chromophore of that name, or else a map of that expression."""
    typed = tidy_name(typed)
    maps = {each.name.casefold(): each for each in (*maps_of(study), *CHROMOPHORE_MAPS)}
    if typed.casefold() in maps:
        return maps[typed.casefold()]
    try:
        parse(typed)
    except SkinsegError as refusal:
        known = ", ".join(each.name for each in maps.values())
        raise SkinsegError(f"'{typed}' is none of {known}, and no expression. {refusal}") from None
    return IndexMap(name=typed, expression=typed)


def map_picture(study: Study, case: Case, chosen: IndexMap) -> PictureFigure:
    cube = open_case(study, case)
    if reason := obstacle(chosen, cube):
        raise SkinsegError(f"{chosen.name} cannot be made of {case.name}. {reason}")
    values = index_map(cube, chosen.expression, valid_pixels(cube, study.digest_folder))
    bar = MAP_COLOURS, contrast_limits(values), chosen.expression
    caption = SYNTHETIC if case.synthetic else ""
    return PictureFigure(
        values, case.size, chosen.name, *bar, pixel_mm=case.pixel_mm, caption=caption
    )


def map_means(
    case: Case,
    cube: Cube,
    digest: Digest,
    labels: np.ndarray,
    maps: Sequence[IndexMap],
    lesion_only: bool,
) -> Iterator[dict[str, Any]]:
    """A row under `MAP_COLUMNS` for each lesion and each map that the cube has the bands for.

    Only the `Digest.measured` pixels that have a finite value count.
    """
    if cube.scale == "photograph":
        return
    numbers, lesions = lesions_in(case, labels)
    measured = digest.measured(labels, lesion_only)
    # Each lesion is the zone of its number, and the skin is the zone after the last of them.
    zones = np.where(measured == LESION, numbers, 0) + (len(lesions) + 1) * (measured == SKIN)
    present = np.flatnonzero(np.bincount(numbers.ravel())[1:]) + 1
    if not len(present):
        return
    for each in (*maps, *CHROMOPHORE_MAPS):
        if map_obstacle(each, cube):
            continue
        values = map_values(each, cube, digest)
        known = np.isfinite(values)
        counts, totals = (
            np.bincount(zones[known], weights, len(lesions) + 2)
            for weights in (None, values[known])
        )
        means = (totals / np.where(counts, counts, np.nan)).tolist()
        for number in present.tolist():
            lesion = number, lesions[number - 1].name
            cells = (*lesion, each.name, each.expression, means[number], means[-1])
            yield dict(zip(MAP_COLUMNS, (*cells, pixels_used(lesion_only)), strict=True))


def map_obstacle(chosen: IndexMap, cube: Cube) -> str | None:
    return obstacle(chosen, cube) if chosen.expression else VIEWS[chosen.name].obstacle(cube)


def map_values(chosen: IndexMap, cube: Cube, digest: Digest) -> np.ndarray:
    """(row, column) at the cube's size, and NaN where a pixel is not valid."""
    if chosen.expression:
        return index_map(cube, chosen.expression, digest.valid_mask)
    return resize(VIEWS[chosen.name].render(digest, Choices()), cube.shape[1:])
