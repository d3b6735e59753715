import subprocess
import sys

import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManager, PluginManifest

import napari_skinseg as skinseg
from napari_skinseg.workbench.bench import Workbench
from tests.making import counts, envi, labels_of, settle

pytestmark = pytest.mark.pyqt5


@pytest.fixture(autouse=True)
def registered():
    """napari's test fixtures switch plugin discovery off."""
    if "napari-skinseg" not in PluginManager.instance():
        PluginManager.instance().register("napari-skinseg")


def test_the_manifest_is_valid():
    PluginManifest.from_distribution("napari-skinseg").validate_imports()


def test_the_viewer_never_imports_torch():
    script = (
        "import sys, napari_skinseg.widgets.window, napari_skinseg.contributions; sys.exit('torch'"
        " in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_reader_is_lazy_and_the_writers_read_back(tmp_path):
    viewer = ViewerModel()
    bands, colour = viewer.open(str(envi(tmp_path / "a.hdr", counts())), plugin="napari-skinseg")
    assert (bands.data.shape, isinstance(bands.data, np.ndarray), colour.rgb) == (
        (5, 12, 16),
        False,
        True,
    )
    bands.save(str(tmp_path / "b.hdr"), plugin="napari-skinseg")
    assert np.array_equal(skinseg.open_cube(tmp_path / "b.hdr").data, counts())
    with pytest.raises(skinseg.SkinsegError, match="overwritten"):
        bands.save(str(tmp_path / "a.hdr"), plugin="napari-skinseg")


def test_the_sample_cube_and_saving_the_mask(study, tmp_path):
    viewer = ViewerModel()
    assert [layer.name for layer in viewer.open_sample("napari-skinseg", "cube")] == [
        "synthetic skin",
        "true colour",
    ]
    bench = Workbench.of(viewer)
    settle(bench)
    assert bench.cube.cube.path.name == "synthetic skin"
    bench.open_study(study, "sample_001")
    viewer.layers["labels"].save(str(tmp_path / "m.tif"), plugin="napari-skinseg")
    assert np.array_equal(skinseg.read_labels(tmp_path / "m.tif"), labels_of(study, "sample_001"))
    bench.close_study()
