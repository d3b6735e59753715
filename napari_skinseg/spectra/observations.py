"""What each case of a study adds to each group: a few spectra, never its pixels one by one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.text import abbreviate_list
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.imaging.digest_cache import valid_pixels
from napari_skinseg.imaging.sampling import polygon_spectra
from napari_skinseg.scoring.plot_settings import PlotSettings, skin_spectrum
from napari_skinseg.spectra.specs import ALL
from napari_skinseg.study.annotations import approved_version
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import Case
from napari_skinseg.study.spectrum_samples import CaseSamples, case_samples

GROUPINGS = ("class", "diagnosis", "patient", "case", "region")

_FEW_PIXELS = 64


class LeftOutError(SkinsegError):
    """Why a case adds nothing, in words that follow "Left out, with"."""


@dataclass(frozen=True)
class Grouping:
    """How spectra are sorted into groups.

    `by` is one of `GROUPINGS` or a column. `of` is the class that is plotted, unless the groups are
    classes or regions.
    """

    by: str
    of: int
    minus_skin: bool

    @classmethod
    def checked(cls, study: Study, by: str, of: str, minus_skin: bool) -> Grouping:
        known = {name.casefold(): name for name in reversed(groupings(study))}
        if by.strip().casefold() not in known:
            raise SkinsegError(
                f"Spectra cannot be grouped by '{by}'. Choose from:"
                f" {abbreviate_list(groupings(study), 20)}."
            )
        if (value := study.class_named(of)) is None:
            raise SkinsegError(
                f"There is no class '{of}'. Choose from: {', '.join(study.classes.values())}."
            )
        return cls(known[by.strip().casefold()], value, minus_skin)


@dataclass(frozen=True, eq=False)
class Observed:
    """A case's prepared spectra, each with its group. An empty group means that it has none.

    Each is (row, band). `observe` gives two rows: the mean or median of all its pixels, and that of
    a small sample, which has the same size for all the case's groups. `undecided_skin` is whether
    they rest on the skin of a mask that gives only the lesion.
    """

    case: Case
    wavelengths: np.ndarray
    spectra: list[tuple[str, np.ndarray]]
    undecided_skin: bool


def groupings(study: Study) -> list[str]:
    return list(
        dict.fromkeys([*GROUPINGS, *(name for case in study.cases for name in case.columns)])
    )


def group_of(case: Case, by: str, lesion: int = 1) -> str:
    """The group of a case's lesion of that number, or "" if it has none."""
    diagnosis = case.lesions[lesion - 1].diagnosis if lesion <= len(case.lesions) else None
    own = {"diagnosis": diagnosis, "patient": case.patient, "case": case.name, ALL: ALL}
    return (case.columns | own).get(by) or ""


def observe(study: Study, case: Case, grouping: Grouping, settings: PlotSettings) -> Observed:
    needs_skin = grouping.minus_skin or settings.preparation.own_skin
    if grouping.by == "region" and not case.regions:
        raise LeftOutError("no regions")
    samples = _samples(study, case) if needs_skin or grouping.by != "region" else None
    if grouping.by == "region":
        wavelengths, parts = _regions(study, case)
    else:
        assert samples is not None
        wavelengths = band_axis(samples, samples.values.shape[1])
        parts = list(_labelled(study, case, samples, grouping))
    skin_pixels = samples.of_class(SKIN) if samples and needs_skin else np.empty((0, 0))
    if needs_skin and not len(skin_pixels):
        raise LeftOutError("no skin in the mask")
    if not all(np.isfinite(values).any() for _, values in parts):
        raise LeftOutError("a class or a region that has no data")
    if not parts:
        raise LeftOutError(f"no {study.classes[grouping.of]} in the mask")
    skin = skin_spectrum(skin_pixels) if settings.preparation.own_skin else None
    base = settings.summary(skin_pixels.T, wavelengths, skin).centre if grouping.minus_skin else 0
    few = min(_FEW_PIXELS, *(values.shape[1] for _, values in parts))

    def centres(values: np.ndarray) -> np.ndarray:
        sample = values[:, np.arange(few) * values.shape[1] // few]
        both = [settings.summary(each, wavelengths, skin).centre for each in (values, sample)]
        return np.array(both) - base

    spectra = [(name, centres(values)) for name, values in parts]
    uses_skin = needs_skin or grouping.by == "class" or grouping.of == SKIN
    return Observed(case, wavelengths, spectra, bool(uses_skin and samples and samples.lesion_only))


def _samples(study: Study, case: Case) -> CaseSamples:
    if (version := approved_version(study, case)) is None:
        raise LeftOutError("no approved mask")
    return case_samples(study, case, version)


def _regions(study: Study, case: Case) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
    cube = open_case(study, case)
    valid_mask = valid_pixels(cube, study.digest_folder)
    parts = [
        (each.name, polygon_spectra(cube, np.array(each.corners), valid_mask))
        for each in case.regions
    ]
    cube.release()
    return band_axis(cube, cube.shape[0]), parts


def _labelled(
    study: Study, case: Case, samples: CaseSamples, grouping: Grouping
) -> Iterator[tuple[str, np.ndarray]]:
    """Each group's (band, pixel) values."""
    if grouping.by == "class":
        for value, name in study.classes.items():
            if value in samples.labels and not (grouping.minus_skin and value == SKIN):
                yield name, samples.of_class(value).T
    elif grouping.by == "diagnosis" and grouping.of == LESION:
        for number, pixels in samples.by_lesion().items():
            yield group_of(case, grouping.by, number), pixels.T
    elif grouping.of in samples.labels:
        yield group_of(case, grouping.by), samples.of_class(grouping.of).T
