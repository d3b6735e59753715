"""The package in tests/plugin is built as a wheel, and then found by its entry points alone."""

import json
import os

import numpy as np
import pytest

import napari_skinseg as skinseg
from tests.making import ROOT, dice, envi, photograph, picture, skinseg_command, unpacked_wheel


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return unpacked_wheel(ROOT / "tests" / "plugin", tmp_path_factory.mktemp("plugin"))


def run_with(site, *arguments):
    path = os.pathsep.join([str(site), str(ROOT)])
    done = skinseg_command(*arguments, env=os.environ | {"PYTHONPATH": path})
    assert done.returncode == 0, done.stderr
    return done


def test_another_package_adds_a_cube_format(site, tmp_path):
    values = np.random.default_rng(0).random((2, 3, 12, 16), "f4")
    (tmp_path / "in").mkdir()
    for name, each in zip("ab", values, strict=True):
        header = b"LINES 3 12 16\n700 600 500\n"
        (tmp_path / "in" / f"{name}.lines").write_bytes(header + each.tobytes())
    (tmp_path / "cases.csv").write_text("file,patient\na.lines,P1\nb.lines,P2\n")
    run_with(site, "add", tmp_path / "study", tmp_path / "in", "--table", tmp_path / "cases.csv")
    run_with(site, "export", tmp_path / "study", "--out", tmp_path / "out", "--cubes")
    assert [case.patient for case in skinseg.Study(tmp_path / "study").cases] == ["P1", "P2"]
    exported = skinseg.open_cube(tmp_path / "out" / "cubes" / "b.hdr")
    assert list(exported.wavelengths) == [500, 600, 700]
    assert np.array_equal(exported.data, values[1, ::-1])
    with pytest.raises(skinseg.SkinsegError, match="not a kind of file"):
        skinseg.open_cube(tmp_path / "in" / "a.lines")


def test_another_package_adds_a_method(site, tmp_path):
    drawn = [photograph(seed) for seed in range(5)]
    for name, (pixels, spot) in zip("abcde", drawn, strict=True):
        picture(tmp_path / ("new" if name == "e" else "in") / f"{name}.png", pixels)
        picture(tmp_path / "masks" / f"{name}.png", spot)
    skinseg.add(study := tmp_path / "study", [tmp_path / "in"], tmp_path / "masks")
    run_with(site, "train", study, "--method", "nearest-mean", "--all")
    run_with(site, "predict", study, tmp_path / "new", "--out", tmp_path / "out")
    assert dice(skinseg.read_labels(tmp_path / "out" / "e.png") == 3, drawn[-1][1]) > 0.95
    with pytest.raises(skinseg.SkinsegError, match="nearest-mean"):
        skinseg.Model.load(study / "models" / "v1")


def test_a_broken_package_is_named_and_stops_nothing(tmp_path):
    (record := tmp_path / "site" / "broken-1.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        "[napari_skinseg.readers]\nlost = lost_module:READER\nodd = odd_module:READER\n"
        "[napari_skinseg.methods]\nodd = odd_module:READER\n"
    )
    (record.parent / "odd_module.py").write_text(
        "from napari_skinseg import Reader\nREADER = Reader('Odd', ('.odd'), 'ODD', None)\n"
    )
    cube = envi(tmp_path / "in" / "a.hdr", np.ones((5, 12, 16), "u2"))
    added = run_with(record.parent, "add", tmp_path / "study", cube.parent)
    assert "lost_module" in added.stderr
    assert "odd_module" in added.stderr
    methods = run_with(record.parent, "methods")
    assert methods.stdout.startswith("auto")
    assert "odd_module:READER is not a Method" in methods.stderr
    status = run_with(record.parent, "status", tmp_path / "study", "--json")
    assert [case["id"] for case in json.loads(status.stdout)["cases"]] == ["a"]
