import json

import numpy as np
import pytest
from typer.testing import CliRunner

import napari_skinseg as skinseg
from benchmarks.borders import BAND_DEPTH, halo_study
from benchmarks.data import ISIC
from napari_skinseg.cli import app
from tests.making import envi, picture

WAVELENGTHS = [450, 500, 550, 600, 650, 800]
ROWS, COLUMNS = np.indices((90, 120)) - np.array([44.5, 49.5])[:, None, None]
OUTSIDE_MM = (np.hypot(ROWS, COLUMNS) - 15) * 0.25


def study_of(folder, slopes, gives_only_lesion=False):
    """Discs whose value at 800 nm is a known function of the distance, among things that are not
    skin: a backdrop, ink, and pixels with no data."""
    for at, slope in enumerate(slopes):
        labels = np.where(OUTSIDE_MM < 0, 3, 2).astype(np.uint8)
        cube = np.random.default_rng(at).normal(0.4, 0.001, (6, *labels.shape)).astype("f4")
        cube[:5, labels == 3] = 0.2
        cube[5] = 0.4 + slope * OUTSIDE_MM.clip(-4, 5)
        for place in (np.s_[:, 76:], np.s_[20:26, 44:52]):
            cube[:, *place] = 0.05
            labels[place] = 1
        cube[:, 60:66, 40:46] = np.nan
        envi(folder / "in" / f"c{at}.hdr", cube, wavelengths=WAVELENGTHS)
        picture(folder / "in" / f"c{at}_mask.png", labels == 3 if gives_only_lesion else labels)
    values = None if gives_only_lesion else "1=background,2=skin,3=lesion"
    skinseg.add(folder / "study", [folder / "in"], mask_values=values)
    study = skinseg.Study(folder / "study")
    study.configure(pixel_mm=0.25)
    return study


@pytest.mark.parametrize("gives_only_lesion", [False, True])
def test_rings_lie_at_their_distance_and_hold_only_skin(tmp_path, gives_only_lesion):
    study = study_of(tmp_path, [0.02], gives_only_lesion)
    table = skinseg.border_profile(study, case="c0", minus_skin=False).table()
    assert table.distance_mm.min() < -3 and table.distance_mm.max() > 5
    infrared = table[table.wavelength_nm == 800]
    assert np.allclose(infrared["mean"], 0.4 + 0.02 * infrared.distance_mm.clip(-4, 5), atol=0.004)
    green = table[table.wavelength_nm == 550]
    assert np.allclose(green["mean"], np.where(green.distance_mm < 0, 0.2, 0.4), atol=0.002)


def test_a_patient_counts_once_and_unsized_cases_are_named(tmp_path):
    study = study_of(tmp_path, [0.01, 0.01, 0.04, 0.09])
    skinseg.edit_cases(study, ["c0", "c1"], patient="A", diagnosis="BCC")
    skinseg.edit_cases(study, ["c2"], patient="B", diagnosis="bcc")
    skinseg.edit_cases(study, ["c3"], patient="C", diagnosis="BCC", pixel_mm="")
    out = ["--out", str(tmp_path / "plot.svg"), "--json"]
    result = CliRunner().invoke(app, ["border", str(study.folder), "--of", "R800", *out])
    assert "with no pixel size: c3" in result.stderr and (tmp_path / "plot.svg").exists()
    (ring,) = (row for row in json.loads(result.stdout) if row["distance_mm"] == 1.125)
    assert ring["patients"] == 2
    assert ring["mean"] == pytest.approx(0.025 * (1.125 - 5), abs=0.004)
    # Half of the difference is left midway between the first ring and 5 mm.
    alone = skinseg.border_profile(study, "R800", case="c2")
    assert alone.widths["lesion 1"].value == pytest.approx(2.56, abs=0.15)
    short = skinseg.border_profile(study, "R800", case="c2", reach_mm=3)
    assert "It may be wider, as the rings end at 3 mm" in short.findings[0]
    assert skinseg.border_profile(study, "R800", case="c3").unit == "px"
    for wrong in ({"of": "Redness"}, {"of": "R1500"}, {"by": "class"}, {"reach_mm": 0}):
        with pytest.raises(skinseg.SkinsegError):
            skinseg.border_profile(study, **wrong)


@pytest.mark.skipif(not ISIC.exists(), reason="The ISIC pictures are not here.")
@pytest.mark.parametrize("halo_mm", [0, 2])
def test_a_planted_halo_is_found_round_real_lesions(tmp_path, halo_mm):
    width = skinseg.border_profile(halo_study(tmp_path, 6, halo_mm, 100), BAND_DEPTH).widths["all"]
    assert width.value == pytest.approx(halo_mm or np.nan, abs=0.25, nan_ok=True)
