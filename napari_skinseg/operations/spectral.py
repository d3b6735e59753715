"""How a study prepares its spectra, and its maps, borders, regions and reference spectra."""

from pathlib import Path
from typing import Literal

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.spec import Spec, option, whole_numbers
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.band_ranges import parse_ranges, ranges_text
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.operations.operation import Change, Outcome, Runner, operation
from napari_skinseg.spectra.specs import REACH_MM, SPECTRUM
from napari_skinseg.study.folder import Study


class PreparationSpec(Spec):
    drop: str | None = option(None, "The bands to drop; 'none' keeps all.", "450-470,760")
    drop_noisy: bool = option(False, "Drop the noisy ones too.")
    window: int | None = option(None, "A Savitzky-Golay window; 0 is none.", "BANDS", flag="smooth")
    order: int | None = option(None, "Its polynomial's order.", "N")
    derivative: int | None = option(None, "Needs smoothing.", "0|1|2")
    snv: bool | None = option(None, "The standard normal variate.")
    own_skin: bool | None = option(None, "Divide by each case's own skin.")
    reset: bool = option(False, "Start from no preparation.")

    @classmethod
    def of(cls, preparation: Preparation) -> PreparationSpec:
        steps = preparation.model_dump(include=set(cls.model_fields))
        drop = ",".join(f"{low}-{high}" for low, high in preparation.dropped)
        return cls(reset=True, drop=drop, **steps)

    def applied_to(self, current: Preparation) -> Preparation:
        changes = self.model_dump(include=set(Preparation.model_fields), exclude_none=True)
        if self.drop is not None:
            changes["dropped"] = parse_ranges("" if self.drop.casefold() == "none" else self.drop)
        return (Preparation() if self.reset else current).updated(**changes)


def _check_preparation(study: Study, spec: PreparationSpec) -> None:
    from napari_skinseg.study.preparing import check_preparation

    check_preparation(study, spec.applied_to(study.manifest.preparation))


@operation(PreparationSpec, "Preparation", check=_check_preparation)
def prepare(study: Study, spec: PreparationSpec, _: ProgressCallback) -> Outcome:
    """Show or change how spectra are prepared for plots, training and prediction."""
    from napari_skinseg.study.preparing import as_applied, noisy_ranges, set_preparation

    preparation = spec.applied_to(study.manifest.preparation)
    message = ""
    if spec.drop_noisy or not spec.stated():
        noisy = noisy_ranges(study)
        message = f"Noisy bands: {ranges_text(noisy) or 'none'}."
        if spec.drop_noisy:
            preparation = preparation.updated(dropped=[*preparation.dropped, *noisy])
    if preparation != study.manifest.preparation:
        set_preparation(study, preparation)
    listing = [[as_applied(study, preparation).sentence()]]
    return Outcome(message, listing=listing, change=Change.STUDY)


class MapSpec(Spec):
    name: str | None = option(None, "With none, the maps are listed.", is_argument=True)
    expression: str | None = option(None, "Such as 'R800 / R660'.", is_argument=True)
    replaces: str | None = option(None, "Delete this map, once the new one is added.", "NAME")
    remove: bool = option(False, "Delete it.")
    case: str | None = option(None, "The case to draw it for.", "ID")
    out: tuple[Path, ...] = option((), "A .png, .svg, .pdf or .csv to write.", "FILE")


def _check_map(study: Study, spec: MapSpec) -> None:
    from napari_skinseg.study.export import check_figure_name

    if not spec.name and spec.stated():
        raise SkinsegError("Name the map that is to be drawn or removed.")
    if bool(spec.case) != bool(spec.out):
        raise SkinsegError("To draw a map, give both a case and a file.")
    if spec.remove and (spec.expression or spec.case):
        raise SkinsegError("To remove a map, give only the map's name.")
    for file in spec.out:
        check_figure_name(study, file, ())


@operation(MapSpec, "Maps", check=_check_map)
def map(study: Study, spec: MapSpec, _: ProgressCallback) -> Outcome:
    """List, add, remove or draw index maps."""
    from napari_skinseg.study import maps

    if spec.name and spec.remove:
        maps.remove_map(study, spec.name)
    elif spec.name and spec.expression is not None:
        maps.add_map(study, spec.name, spec.expression)
        if spec.replaces and spec.replaces.casefold() != spec.name.casefold():
            maps.remove_map(study, spec.replaces)
    if spec.name and spec.case:
        found = maps.find_map(study, spec.name)
        picture = maps.map_picture(study, study.find_case(spec.case), found)
        for file in spec.out:
            picture.save(file)
        return Outcome(notes=tuple(f"Wrote {file}" for file in spec.out), change=Change.STUDY)
    rows = [[each.name, each.expression, each.source] for each in maps.maps_of(study)]
    return Outcome(listing=[["map", "expression", "source"], *rows], change=Change.STUDY)


class BorderSpec(Spec):
    of: str = option(SPECTRUM, "'spectrum', a map's name, or an expression such as R800.", "MAP")
    by: str = option("diagnosis", "diagnosis, patient, case, a column, or all.", "FIELD")
    case: str | None = option(None, "Take only this case.", "ID")
    minus_skin: bool = option(True, "Subtract each lesion's own far skin, as by default.")
    reach_mm: float = option(REACH_MM, "How far to go on each side of the border.", "MM")
    statistic: Literal["mean", "median"] = option("mean", "Over the patients.")
    form: Literal["reflectance", "absorbance", "normalised"] = option(
        "reflectance", "Of the spectrum."
    )
    out: tuple[Path, ...] = option((), "A .png, .svg, .pdf or .csv to write.", "FILE")


def _check_border(study: Study, spec: BorderSpec) -> None:
    from napari_skinseg.study.export import check_figure_name

    for file in spec.out:
        check_figure_name(study, file)


@operation(
    BorderSpec,
    "Border",
    runner=Runner.TASK,
    reveals="the diagnoses and the others' masks",
    check=_check_border,
    has_json=True,
)
def border(study: Study, spec: BorderSpec, on_progress: ProgressCallback) -> Outcome:
    """Plot the spectrum, or a map, against distance from the lesions' borders."""
    from napari_skinseg.spectra.border_profiles import border_profile

    profile = border_profile(study, watch=on_progress, **spec.model_dump(exclude={"out"}))
    for file in spec.out:
        profile.save(file)
    sizes = [[name, len(patients)] for name, patients in profile.patients.items()]
    return Outcome(
        "\n".join([profile.chart.caption, *profile.findings]),
        notes=(*profile.left_out, *(f"Wrote {file}" for file in spec.out)),
        listing=[["group", "patients"], *sizes],
        summary=profile.table().to_dict("records"),
    )


class MarginSpec(Spec):
    margin_mm: float


@operation(MarginSpec, "Margin", has_command=False)
def margin(study: Study, spec: MarginSpec, _: ProgressCallback) -> Outcome:
    """Set the study's margin. Unlike `configure`, it shows nothing that a blind reader may not."""
    from napari_skinseg.study.margins import set_margin, without_margin

    set_margin(study, spec.margin_mm)
    return Outcome(notes=without_margin(study), change=Change.STUDY)


class RegionSpec(Spec):
    case: str | None = option(None, "With none, all regions are listed.", is_argument=True)
    name: str | None = option(None, "The region's name.", is_argument=True)
    points: tuple[str, ...] = option(
        (), "A pixel, a rectangle's two corners, or more.", "[ROW,COLUMN]...", is_argument=True
    )
    pin: bool = option(False, "Plot it beside every case.")
    remove: bool = option(False, "Delete it.")


@operation(RegionSpec, "Regions", reveals="the others' regions")
def region(study: Study, spec: RegionSpec, _: ProgressCallback) -> Outcome:
    """List, add or remove picks and regions. 'export' writes their spectra."""
    from napari_skinseg.study.regions import add_region, remove_region

    if spec.case and spec.name and spec.remove:
        remove_region(study, spec.case, spec.name)
    elif spec.case and spec.name:
        pixels = [whole_numbers(point, ",", 2, "120,340") for point in spec.points]
        add_region(study, spec.case, spec.name, pixels, spec.pin)
    elif spec.remove or spec.pin:
        raise SkinsegError("Name the case and the region.")
    rows = [
        [each.name, found.name, len(found.corners), "pinned" if found.pinned else ""]
        for each in ([study.find_case(spec.case)] if spec.case else study.cases)
        for found in each.regions
    ]
    return Outcome(listing=[["case", "region", "corners", ""], *rows], change=Change.STUDY)


class LibrarySpec(Spec):
    files: tuple[Path, ...] = option(
        (), "A table, or an ENVI library.", "[FILE]...", is_argument=True
    )
    show: tuple[str, ...] = option((), "Draw it on plots.", "NAME")
    hide: tuple[str, ...] = option((), "Do not draw it.", "NAME")
    remove: tuple[str, ...] = option((), "Delete it.", "NAME")


@operation(LibrarySpec, "Reference spectra")
def library(study: Study, spec: LibrarySpec, _: ProgressCallback) -> Outcome:
    """List or import reference spectra."""
    from napari_skinseg.study import library as stored

    lines: list[str] = []
    for file in spec.files:
        names = stored.add_reference_spectra(study, file, on_note=lines.append)
        lines.append(f"Imported {pluralise(len(names), 'reference')}.")
    for chosen, shown in ((spec.show, True), (spec.hide, False)):
        if chosen:
            stored.show_reference_spectra(study, chosen, shown)
    if spec.remove:
        stored.remove_reference_spectra(study, spec.remove)
    rows = [
        [
            each.name,
            f"{each.wavelengths[0]:g}–{each.wavelengths[-1]:g}",
            "shown" if each.shown else "",
        ]
        for each in stored.reference_spectra(study)
    ]
    return Outcome(notes=tuple(lines), listing=[["spectrum", "nm", ""], *rows], change=Change.STUDY)
