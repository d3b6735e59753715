import gc
import os
import shutil
from functools import lru_cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

import napari_skinseg as skinseg
from napari_skinseg.assist import network
from napari_skinseg.imaging.progress import ignore_progress
from napari_skinseg.study.duplicates import link_copies

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

SHAPE = (48, 64, 16)

# No test downloads weights, or finds those of an earlier download. Hugging Face's library reads
# these when it is imported.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(Path(__file__).parent / "no-weights")}

# Tests run side by side, and threads that share a core slow each other badly.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
threadpool_limits(1)  # numpy has counted the cores already.

# The libraries make a million objects, which the garbage collector would keep going through.
gc.set_threshold(100_000)

# Many tests show the encoder the same few pictures, so let it remember more of them.
network._encode = lru_cache(1000)(network._encode.__wrapped__)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give each file's tests to one worker, which then builds their fixtures once.

    The window's all go to one, as only one window can have the keyboard. They come first, so that
    the run does not end with the other worker waiting for them.
    """
    items.sort(key=lambda item: item.path.parent.name != "widgets")
    for item in items:
        is_window = item.path.parent.name == "widgets"
        item.add_marker(pytest.mark.xdist_group("window" if is_window else item.path.stem))
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SKINSEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("SKINSEG_DEBUG", raising=False)
        patch.delenv("SKINSEG_WEIGHTS", raising=False)
        yield


@pytest.fixture(autouse=True)
def own_preferences(tmp_path_factory, monkeypatch):
    """Copies of one study share its id, and so whoever last labelled in it."""
    monkeypatch.setenv("SKINSEG_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def brief_spectra(monkeypatch):
    """Shortens the spectral fit of `auto`, which is most of a Retrain of a few steps.

    It is for tests of what happens around a fit. Those of what is learnt do without it.
    """
    monkeypatch.setattr("napari_skinseg.methods.auto.spectral_fitting._STEPS", 30)


@pytest.fixture
def svg_only(monkeypatch):
    """Leaves a report's PNG and PDF figures empty, for tests that read its words and tables."""
    from napari_skinseg.reporting.plot import ReportFigure

    render = ReportFigure.rendered

    def rendered(figure, kind, creator):
        return render(figure, kind, creator) if kind == "svg" else b""

    monkeypatch.setattr(ReportFigure, "rendered", rendered)


@pytest.fixture(scope="session")
def sample_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample") / "study"
    study = skinseg.make_sample(folder, 12, SHAPE, unlabelled=2)
    link_copies(study, ignore_progress)  # Or each copy's first job would repeat the search.
    return study.folder


@pytest.fixture(scope="session")
def trained_folder(sample_folder, tmp_path_factory):
    folder = shutil.copytree(sample_folder, tmp_path_factory.mktemp("trained") / "study")
    skinseg.train(skinseg.Study(folder), skinseg.TrainingSpec(steps=20))
    return folder


@pytest.fixture
def study(sample_folder, tmp_path):
    """Ten approved cases and two unlabelled ones."""
    return skinseg.Study(shutil.copytree(sample_folder, tmp_path / "study"))


@pytest.fixture
def trained(trained_folder, tmp_path):
    """The same, with one model."""
    return skinseg.Study(shutil.copytree(trained_folder, tmp_path / "trained"))
