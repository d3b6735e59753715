"""The open cube's plot, how it is drawn, and the spectrum under the cursor."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from napari_skinseg.errors import SkinsegError, problem_of
from napari_skinseg.formats.figures import Chart
from napari_skinseg.formats.spectral_libraries import ReferenceSpectrum
from napari_skinseg.formats.tables.files import write_table
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.imaging.sampling import polygon_spectra
from napari_skinseg.scoring.plot_settings import PlotSettings
from napari_skinseg.scoring.summaries import summarise
from napari_skinseg.spectra.curves import spectrum_curve
from napari_skinseg.study.library import reference_spectra
from napari_skinseg.study.records import Region
from napari_skinseg.workbench.case_chart import CaseChart, ChartInputs
from napari_skinseg.workbench.case_session import CaseSession
from napari_skinseg.workbench.cube_session import CubeSession
from napari_skinseg.workbench.regions import ListedRegion
from napari_skinseg.workbench.study_session import StudySession


class Spectra:
    """`hovered` carries the curve under the cursor, and `settings_changed` the settings."""

    changed = Signal()
    settings_changed = Signal(object)
    hovered = Signal(object)

    def __init__(self) -> None:
        self._session: CubeSession | None = None
        self._case: CaseSession | None = None
        self._maker: CaseChart | None = None
        self._inputs: ChartInputs | None = None
        self._regions: Sequence[ListedRegion] = ()
        self.is_synthetic = False
        self._classes: dict[int, str] = {}
        self.references: list[ReferenceSpectrum] = []
        self.settings = PlotSettings()
        self.chart = Chart()

    @property
    def cube(self) -> Cube | None:
        """None for a photograph, which has no spectrum."""
        cube = self._session.cube if self._session else None
        return None if cube is None or cube.scale == "photograph" else cube

    @property
    def axis(self) -> np.ndarray:
        return np.empty(0) if self.cube is None else band_axis(self.cube, self.cube.shape[0])

    def show(
        self, study: StudySession | None, session: CubeSession | None, case: CaseSession | None
    ) -> None:
        self._session = session
        self._case = case
        self._regions = ()
        self._inputs = None
        self._maker = CaseChart(self.cube, study.study if study else None) if self.cube else None
        self.is_synthetic = bool(case and study and study.study.case(case.case_id).synthetic)
        if case is not None:
            case.changed.connect(self._refresh)
            case.cube.changed.connect(self._refresh)
        self._take(Chart(caption="" if self.cube else "A photograph has no spectrum."))
        if study is None:
            self.follow_study(None)

    def follow_study(self, session: StudySession | None) -> None:
        self._classes = session.study.classes if session else {}
        self.choose(preparation=session.study.manifest.preparation if session else Preparation())
        if session is None:
            self._take_references([])
        else:
            read = partial(reference_spectra, session.study)
            session.tasks.run("library", read, self._take_references)

    def set_regions(self, regions: Sequence[ListedRegion]) -> None:
        self._regions = regions
        self._refresh()

    def choose(self, **settings: Any) -> None:
        if (chosen := replace(self.settings, **settings)) != self.settings:
            self.settings = chosen
            self.settings_changed.emit(chosen)
        self._refresh()

    def hover(self, pixel: tuple[int, int] | None) -> None:
        curve = None
        settings = self.settings
        # Until the cube is in the system's cache, even one spectrum could stall the window.
        if pixel and self.cube and self._maker and self._session and self._session.is_warm:
            with suppress(SkinsegError):
                values = self.cube.spectrum(*pixel)[:, None]
                summary = settings.summary(values, self.axis, self._maker.skin)
                axis = settings.axis(self.axis)
                curve = spectrum_curve("cursor", axis, summary, "#999999", settings.preparation)
        self.hovered.emit(curve)

    def exporter(self) -> Callable[[Path], None]:
        """A function that writes this cube's picks and regions as they are now."""
        regions = [each.region for each in self._regions if each.is_here]
        if not regions or self.cube is None:
            raise SkinsegError(
                "There are no picks to export. Click a pixel with the Spectrum tool first."
            )
        digest = self._session.digest if self._session else None
        return partial(_write_picks, self.cube, digest.valid_mask if digest else None, regions)

    def _take_references(self, references: list[ReferenceSpectrum]) -> None:
        if references != self.references:
            self.references = references
            self._refresh()
            self.changed.emit()

    def _refresh(self) -> None:
        case = self._case
        session = self._session
        if session is None or self._maker is None or (case and case.in_stroke):
            return
        mask = case.state.shown if case and session.digest else None
        shown = [each for each in self.references if each.shown]
        inputs = ChartInputs(
            self.settings,
            self._regions,
            shown,
            self._classes,
            self.is_synthetic,
            id(mask and mask.joined),
            mask.labels if mask else None,
            bool(case and case.state.shown.lesion_only),
            session.digest,
            bool(case and case.state.suggestion),
            mask.parts if mask and mask.parts.any() else None,
        )
        if inputs != self._inputs:
            self._inputs = inputs
            session.tasks.run("spectra", partial(self._maker.make, inputs), self._take, self._fail)

    def _take(self, chart: Chart) -> None:
        self.chart = chart
        self.changed.emit()

    def _fail(self, problem: BaseException) -> None:
        self._take(Chart(caption=problem_of(problem).cause))


def _write_picks(
    cube: Cube, valid_mask: np.ndarray | None, regions: Sequence[Region], path: Path
) -> None:
    """The values as read: a column for each pick, and for each region's mean."""
    titles = ["band" if cube.wavelengths is None else "wavelength_nm"]
    columns = [band_axis(cube, cube.shape[0])]
    for region in regions:
        values = polygon_spectra(cube, np.array(region.corners), valid_mask)
        row, column = region.corners[0]
        extent = "" if region.is_pick else f"mean of {values.shape[1]} pixels from "
        titles.append(f"{region.name} ({extent}row {row} column {column})")
        columns.append(summarise(values, "mean").centre)
    rows = np.array(columns, float).T.tolist()
    write_table(path, titles, (dict(zip(titles, each, strict=True)) for each in rows))
