"""Picked spectra, the one under the cursor, and each class's mean and spread."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from psygnal import Signal

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.tables import write_table
from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.views import band_axis
from napari_skinseg.scoring.separation import separation
from napari_skinseg.workbench.background import Background
from napari_skinseg.workbench.layers import Layers
from napari_skinseg.workbench.scene import Scene

Form = Literal["Reflectance", "Absorbance", "Normalised"]

_COLOURS = ("#f5b700", "#00b8d9", "#ff7a1a", "#c77dff", "#8ac926", "#ff66c4", "#7a9cff", "#c9a27e")


@dataclass(frozen=True)
class Pick:
    pixel: tuple[int, int]
    colour: str
    spectrum: np.ndarray


@dataclass(frozen=True)
class ClassSpectra:
    """Mean and standard deviation by label value, and the bands where lesion and skin differ
    most."""

    summaries: dict[int, tuple[np.ndarray, np.ndarray]]
    telling: np.ndarray


class Spectra:
    changed = Signal()
    hovered = Signal(object)

    def __init__(self, scene: Scene, layers: Layers, background: Background) -> None:
        self._scene, self._layers, self._background = scene, layers, background
        self.picks: list[Pick] = []
        self.form: Form = "Reflectance"
        self.classes: ClassSpectra | None = None
        self._labelled: tuple[np.ndarray, Mapping[int, str]] | None = None
        scene.opened.connect(self._start_afresh)
        scene.digested.connect(self._summarise)

    @property
    def axis(self) -> np.ndarray:
        cube = self._scene.cube
        return np.empty(0) if cube is None else band_axis(cube, cube.shape[0])

    def pick(self, pixel: tuple[int, int]) -> None:
        if self._scene.cube is not None:
            colour = _COLOURS[len(self.picks) % len(_COLOURS)]
            self.picks.append(Pick(pixel, colour, self._scene.cube.spectrum(*pixel)))
            self._scene.choose(pixel=pixel)
            self._show()

    def hover(self, pixel: tuple[int, int] | None) -> None:
        spectrum, cube = None, self._scene.cube
        # Until the cube is in the system's cache, even one spectrum could stall the window.
        if pixel and cube and not self._background.is_busy("digest", "warm"):
            with suppress(SkinsegError):
                spectrum = in_form(cube.spectrum(*pixel), self.form)
        self.hovered.emit(spectrum)

    def clear(self) -> None:
        self.picks = []
        self._show()

    def set_form(self, form: Form) -> None:
        self.form, self.classes = form, None
        self._summarise()
        self.changed.emit()

    def set_labels(self, labels: np.ndarray, classes: Mapping[int, str]) -> None:
        self._labelled = labels, classes
        self._summarise()

    def export(self, path: Path) -> None:
        """The values as read, one column a pick."""
        if not self.picks or self._scene.cube is None:
            raise SkinsegError(
                "There are no picks to export. Click a pixel with the Spectrum tool first."
            )
        columns = {"band" if self._scene.cube.wavelengths is None else "wavelength_nm": self.axis}
        for number, pick in enumerate(self.picks, 1):
            columns["pick {} (row {} column {})".format(number, *pick.pixel)] = pick.spectrum
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        write_table(path, list(columns), (dict(zip(columns, row, strict=True)) for row in rows))

    def _start_afresh(self) -> None:
        self._background.drop("spectra")
        self.classes = self._labelled = None
        self.clear()

    def _show(self) -> None:
        self._layers.points(
            "picks",
            [pick.pixel for pick in self.picks],
            [pick.colour for pick in self.picks],
            "disc",
        )
        self.changed.emit()

    def _summarise(self) -> None:
        if self._scene.digest is not None and self._labelled is not None:
            self._background.run(
                "spectra",
                partial(_class_spectra, self._scene.digest, *self._labelled, self.form),
                self._take,
            )

    def _take(self, classes: ClassSpectra) -> None:
        self.classes = classes
        self.changed.emit()


def in_form(spectra: np.ndarray, form: Form) -> np.ndarray:
    """Along the last axis. Absorbance is −log₁₀; a normalised spectrum has a mean of one."""
    if form == "Absorbance":
        return -np.log10(np.maximum(spectra, 1e-4))
    if form == "Normalised":
        return spectra / np.maximum(np.nan_to_num(spectra).mean(-1, keepdims=True), 1e-9)
    return spectra


def _class_spectra(
    digest: Digest, labels: np.ndarray, classes: Mapping[int, str], form: Form
) -> ClassSpectra:
    samples = {value: in_form(digest.spectra(labels == value, 1000), form) for value in classes}
    samples = {value: spectra for value, spectra in samples.items() if len(spectra)}
    telling = np.zeros(digest.bands, bool)
    if LESION in samples and SKIN in samples:
        gaps = separation(samples[LESION], samples[SKIN])
        telling = (gaps >= max(0.5, np.percentile(gaps, 75))) & (gaps >= 0.7 * gaps.max())
    return ClassSpectra(
        {value: (each.mean(0), each.std(0)) for value, each in samples.items()}, telling
    )
