"""The public names: their docstrings, their examples, their types, and xarray."""

import doctest
import importlib.metadata
import inspect
import re
import shutil
import subprocess
import sys
import tomllib

import grimp
import numpy as np
import pytest
import xarray
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel

import napari_skinseg as skinseg
from tests.making import ROOT, WAVELENGTHS, counts

pytestmark = pytest.mark.usefixtures("brief_spectra", "svg_only")

METHODS = (
    "Assistant.outline Assistant.from_clicks Assistant.from_scribbles Model.load Model.predict"
    " Cube.from_array Cube.from_xarray Cube.to_xarray Cube.spectrum"
)
PUBLIC = [*skinseg.__all__, *METHODS.split()]
# Their constructors are not for users.
RETURNED_ONLY = ("Cube", "Model", "SkinsegError")


def public(name):
    found = skinseg
    for part in name.split("."):
        found = getattr(found, part)
    return found


def parameters_of(thing):
    if inspect.isclass(thing) and issubclass(thing, BaseModel):
        return set(thing.model_fields) - {"kind", "masks"}  # A job fills these itself.
    return set(inspect.signature(thing).parameters) - {"self"}


@pytest.fixture(scope="module")
def examples_folder(trained_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    study = skinseg.Study(shutil.copytree(trained_folder, folder / "study"))
    skinseg.export(study, folder / "truth")
    return folder


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_documents_its_parameters_and_result(name):
    thing = public(name)
    parts = re.split(r"^(\w+)\n-{3,}\n", inspect.getdoc(thing), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    headings = re.findall(r"^\S[^:\n]*", sections.get("Parameters", ""), re.MULTILINE)
    if name not in RETURNED_ONLY:
        documented = set(re.findall(r"\w+", " ".join(headings)))
        assert documented - {"kind", "masks"} == parameters_of(thing) - {"kind", "masks"}
    if not inspect.isclass(thing) and thing.__annotations__["return"] not in (None, "None"):
        assert "Returns" in sections
    assert ">>>" in sections.get("Examples", "")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_names_example_runs(name, examples_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples_folder, tmp_path / "here"))
    names = {"skinseg": skinseg, "np": np}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(public(name)), names, name, "", 0)
    result = doctest.DocTestRunner(verbose=False).run(example)
    assert result.attempted and not result.failed


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert sorted(re.findall(r"::: napari_skinseg\.(\w+)", page)) == sorted(skinseg.__all__)


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    listed = project["dependencies"] + project["optional-dependencies"]["cluster"]
    declared = {canonicalize_name(Requirement(each).name) for each in listed}
    graph = grimp.build_graph("napari_skinseg", include_external_packages=True, cache_dir=None)
    imported = {name.partition(".")[0] for name in graph.modules} - sys.stdlib_module_names
    providers = importlib.metadata.packages_distributions()
    needed = {canonicalize_name(providers[name][0]) for name in imported - {"napari_skinseg"}}
    assert needed == declared - {"cryptography"}  # Dask makes its keys with that.


@pytest.mark.parametrize("system", ["linux", "macos", "windows"])
def test_the_locked_versions_meet_the_requirements(system):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = (ROOT / "locks" / f"{system}.txt").read_text("utf-8").splitlines()
    locked = dict(line.split("==") for line in lines if not line.startswith("#"))
    for needed in map(Requirement, project["dependencies"]):
        assert locked[canonicalize_name(needed.name)] in needed.specifier


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, napari_skinseg; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "napari_skinseg" in loaded.split()
    assert not {"torch", "napari", "qtpy", "numpy", "pandas"} & set(loaded.split())


@pytest.mark.parametrize("wavelengths", [WAVELENGTHS, None])
def test_a_cube_goes_to_xarray_and_back(wavelengths):
    array = skinseg.Cube.from_array(counts(), wavelengths, "photograph").to_xarray()
    assert array.dims == ("wavelength" if wavelengths else "band", "row", "column")
    back = skinseg.Cube.from_xarray(array.transpose("column", ..., "row"))
    assert np.array_equal(back.data, counts())
    assert (back.wavelengths is None or list(back.wavelengths)) == (wavelengths or True)
    assert back.scale == "photograph"


def test_another_programs_xarray_is_read_by_its_names_and_units():
    micrometres = ("band", [0.76, 0.66025, 0.575, 0.5205, 0.45], {"units": "µm"})
    array = xarray.DataArray(counts()[::-1].T, {"wavelength": micrometres}, ("x", "y", "band"))
    cube = skinseg.Cube.from_xarray(array)
    assert np.array_equal(cube.data, counts())
    assert list(cube.wavelengths) == WAVELENGTHS
    del array["wavelength"].attrs["units"]
    with pytest.raises(skinseg.SkinsegError, match="units"):
        skinseg.Cube.from_xarray(array)
    with pytest.raises(skinseg.SkinsegError, match="must be called"):
        skinseg.Cube.from_xarray(xarray.DataArray(counts()))


def test_an_array_with_its_bands_last_is_refused():
    with pytest.raises(skinseg.SkinsegError, match="one wavelength for each band"):
        skinseg.Cube.from_array(counts().T, WAVELENGTHS)


def test_the_case_table_keeps_a_column_whose_name_is_taken(study, tmp_path):
    skinseg.edit_cases(study, ["sample_002"], scale="Fitzpatrick II", site="arm")
    row = skinseg.case_table(study).set_index("id").loc["sample_002"]
    assert list(row[["scale", "scale_table", "site"]]) == ["reflectance", "Fitzpatrick II", "arm"]
    assert skinseg.case_table(skinseg.Study.create(tmp_path / "empty"))["id"].empty


def test_whatever_takes_a_study_takes_its_folder():
    functions = filter(inspect.isfunction, map(public, skinseg.__all__))
    assert not [each for each in functions if each.__annotations__.get("study") is skinseg.Study]


def test_a_folder_stands_for_its_study_and_one_path_for_a_list(study, tmp_path):
    assert len(skinseg.case_table(str(study.folder))) == 12
    with pytest.raises(skinseg.SkinsegError, match="not a study"):
        skinseg.export(tmp_path / "nothing", tmp_path / "out")
    found = skinseg.predict("starter", str(study.folder / "cubes" / "sample_001.hdr"), tmp_path)
    assert (found.masks, found.problems) == ([tmp_path / "sample_001.png"], [])


@pytest.mark.parametrize("dims", [("columns", "rows"), ("width", "height"), ("x", "y")])
def test_an_xarray_with_columns_first_and_wavelengths_called_band_is_read_upright(dims):
    bands = {"band": ("band", WAVELENGTHS, {"units": "nm"})}
    cube = skinseg.Cube.from_xarray(xarray.DataArray(counts().T, bands, (*dims, "band")))
    assert np.array_equal(cube.data, counts())
    assert list(cube.wavelengths) == WAVELENGTHS


def test_masked_values_are_no_data():
    cube = skinseg.Cube.from_array(np.ma.masked_equal([[[1, 7]]], 7))
    assert np.array_equal(cube.data, [[[1, np.nan]]], equal_nan=True)


def test_lesions_are_measured_from_a_boolean_mask_and_a_cube():
    mask = np.zeros((12, 16), bool)
    mask[2:8, 3:13] = True
    measured = skinseg.measure_lesions(mask, skinseg.Cube.from_array(counts(), WAVELENGTHS), 0.5)
    assert measured["area"].tolist() == [15]


CUBE = skinseg.Cube.from_array(counts(), WAVELENGTHS)
LABELS = np.full((12, 16), 3, "u1")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: skinseg.Cube.from_array(counts(), [0.4, 0.5, 0.6, 0.7, 0.8]), "in nanometres"),
        (lambda: skinseg.Cube.from_array(counts(), [np.nan] * 5), "in nanometres"),
        (lambda: skinseg.Cube.from_array(counts()[:0]), "shape"),
        (lambda: skinseg.Cube.from_xarray(xarray.Dataset()), "DataArray"),
        (lambda: CUBE.spectrum(999, 0), "12 rows"),
        (lambda: CUBE.spectrum(3.5, 4.2), "whole numbers"),
        (lambda: skinseg.Assistant("scan.hdr"), "needs a Cube"),
        (lambda: skinseg.Assistant(CUBE).from_scribbles(LABELS == 3), "True or False"),
        (lambda: skinseg.measure_lesions(LABELS * 85, CUBE), "black and white"),
        (lambda: skinseg.measure_lesions(LABELS.T, CUBE), "shape"),
        (lambda: skinseg.measure_lesions(LABELS, counts()), "uint8 sRGB"),
        (lambda: skinseg.measure_lesions(LABELS, CUBE, pixel_mm=-1), "above 0"),
        (lambda: skinseg.add("unmade", table=CUBE.to_xarray()[0].to_pandas()), "to_csv"),
    ],
)
def test_a_wrong_argument_is_refused_with_its_cause(call, cause):
    with pytest.raises(skinseg.SkinsegError, match=cause):
        call()
