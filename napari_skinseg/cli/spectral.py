"""The commands that plot and compare spectra."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.terminal import print_note, print_table, printable, progress_bar
from napari_skinseg.errors import SkinsegError
from napari_skinseg.study.folder import Study

_Files = Annotated[
    list[Path] | None,
    Option("--out", metavar="FILE", help="A .png, .svg, .pdf or .csv to write. May be repeated."),
]
_By = Annotated[
    str, Option(metavar="FIELD", help="class, diagnosis, patient, case, region or a column.")
]
_Of = Annotated[str, Option(metavar="CLASS", help="The class to take, unless by class or region.")]
_MinusSkin = Annotated[bool, Option("--minus-skin", help="Subtract each case's own skin.")]
_Statistic = Annotated[Literal["mean", "median"], Option(help="Over pixels, then over patients.")]
_Form = Annotated[Literal["reflectance", "absorbance", "normalised"], Option(help="Of the values.")]

_DEFAULT_CHOICES = {
    "by": "class",
    "of": "lesion",
    "minus_skin": False,
    "statistic": "mean",
    "form": "reflectance",
}


def plot(
    study: p.StudyFolder,
    by: _By = "class",
    of: _Of = "lesion",
    minus_skin: _MinusSkin = False,
    statistic: _Statistic = "mean",
    form: _Form = "reflectance",
    out: _Files = None,
    as_json: p.Json = False,
) -> None:
    """Plot a study's spectra by group, with each patient weighing the same."""
    opened = Study(study)
    _check_outputs(opened, out)
    spectra = _gather(opened, by=by, of=of, minus_skin=minus_skin, statistic=statistic, form=form)
    _save(spectra, out)
    if as_json:
        print(spectra.table().to_json(orient="records"))
    else:
        print(printable(spectra.chart.caption))
        sizes = [(name, len(patients)) for name, patients in spectra.patients.items()]
        print_table([("group", "patients"), *sizes])


def compare(
    source: Annotated[Path, Argument(metavar="STUDY|TABLE", help="Or a table of spectra.")],
    first: Annotated[str, Argument(help="A group.")] = "lesion",
    second: Annotated[str, Argument(help="The group to compare it with.")] = "skin",
    by: _By = "class",
    of: _Of = "lesion",
    minus_skin: _MinusSkin = False,
    statistic: _Statistic = "mean",
    form: _Form = "reflectance",
    alpha: Annotated[float, Option(metavar="P", help="The level, over all bands.")] = 0.01,
    out: _Files = None,
    as_json: p.Json = False,
) -> None:
    """Find the wavelengths at which two groups of patients differ."""
    from napari_skinseg.spectra.comparison import compare_bands

    choices = {"by": by, "of": of, "minus_skin": minus_skin, "statistic": statistic, "form": form}
    study = None if source.is_file() else Study(source)
    if study is None and choices != _DEFAULT_CHOICES:
        raise SkinsegError("A table is compared by its labels, as it is. Leave the options out.")
    _check_outputs(study, out, source)
    found = compare_bands(_gather(study, **choices) if study else source, first, second, alpha)
    _save(found, out)
    print(found.table().to_json(orient="records") if as_json else printable(found.message))


def _gather(study: Study, **choices: Any) -> Any:
    from napari_skinseg.spectra.groups import study_spectra

    with progress_bar() as on_progress:
        spectra = study_spectra(study, watch=on_progress, **choices)
    for line in spectra.left_out:
        print_note(line)
    return spectra


def _check_outputs(study: Study | None, files: list[Path] | None, *inputs: Path) -> None:
    from napari_skinseg.study.export import check_figure_name

    for file in files or []:
        check_figure_name(study, file, inputs)


def _save(result: Any, files: list[Path] | None) -> None:
    for file in files or []:
        result.save(file)
        print_note(f"Wrote {file}")
