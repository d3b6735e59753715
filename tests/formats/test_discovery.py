import os

from napari_skinseg.formats.discovery import discover
from tests.making import counts, envi


def test_a_folder_is_listed_once_however_many_cubes_it_holds(tmp_path, monkeypatch):
    headers = [envi(tmp_path / f"scan_{number}.hdr", counts(), "bil") for number in range(9)]
    listed = []
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    assert discover([tmp_path]).cubes == headers
    assert listed.count(tmp_path) == 1
