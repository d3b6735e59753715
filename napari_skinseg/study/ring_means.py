"""A case's mean spectrum or map in rings round each border, cached by cube and mask."""

import hashlib
from contextlib import suppress

import numpy as np

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.named_maps import IndexMap
from napari_skinseg.imaging.resizing import resize_picture
from napari_skinseg.scoring.rings import keep_to_skin, ring_zones, zone_means
from napari_skinseg.storage import atomically
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.lesion_matching import lesions_in
from napari_skinseg.study.maps import map_obstacle, map_values
from napari_skinseg.study.records import Case

_LAYOUT = 3


def ring_means(
    study: Study, case: Case, mask: Annotation, index: IndexMap | None, width: float, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The wavelengths, and the (lesion, ring, band) means of valid pixels. A map is one band.

    `width` and `count` are as for `ring_zones`. Once cached, the cube is not opened.
    """
    labels = np.asarray(mask.labels)
    places = [(each.pixel, each.outline) for each in (*case.lesions, *case.erased_lesions)]
    named = repr([_LAYOUT, case.recording.key, places, mask.lesion_only, index, width, count])
    key = hashlib.sha256(named.encode() + labels.tobytes()).hexdigest()[:32]
    path = study.inside("cache", "rings", f"{key}.npz")
    with suppress(SkinsegError), reading(path), np.load(path) as stored:
        return stored["wavelengths"], stored["means"]
    cube = open_case(study, case)
    try:
        if index is not None and (reason := map_obstacle(index, cube)):
            cause = f"{index.name} cannot be made of {case.name}. {reason}"
            raise SkinsegError(cause, code="map-obstacle", subject=case.name)
        digest = digest_of(cube, study.digest_folder)
        numbers, lesions = lesions_in(case, labels)
        zones = ring_zones(numbers, digest.measured(labels), width, count)
        if mask.lesion_only:
            keep_to_skin(zones, resize_picture(digest.colour, labels.shape), count)
        wavelengths, means = _means(cube, digest, index, zones, len(lesions) * 2 * count)
    finally:
        cube.release()
    means = means.reshape(len(lesions), 2 * count, -1)
    with suppress(SkinsegError), atomically(path, False) as scratch, scratch.open("wb") as stream:
        np.savez(stream, allow_pickle=False, wavelengths=wavelengths, means=means)
    return wavelengths, means


def _means(
    cube: Cube, digest: Digest, index: IndexMap | None, zones: np.ndarray, zone_count: int
) -> tuple[np.ndarray, np.ndarray]:
    if index is not None:
        values = map_values(index, cube, digest)
        return np.zeros(1), zone_means([(values[None], zones)], (zone_count, 1))
    blocks = ((cube.read(rows=rows), zones[rows]) for rows in cube.strips() if zones[rows].any())
    return band_axis(cube, cube.shape[0]), zone_means(blocks, (zone_count, cube.shape[0]))
