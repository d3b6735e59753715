import pandas as pd
import pytest

import napari_skinseg as skinseg
from napari_skinseg.workbench.camera_plots import chosen_bands, dice_against_bands, model_reliance


def saved(answer, folder):
    answer.chart.save(folder / "plot.svg")
    answer.chart.save(folder / "plot.csv")
    return pd.read_csv(folder / "plot.csv")


def test_chosen_bands_are_out_of_date_once_other_bands_are_dropped(study):
    skinseg.choose_bands(study, 2)
    for changes, is_outdated in (({"snv": True}, False), ({"dropped": [(450, 500)]}, True)):
        skinseg.set_preparation(study, skinseg.Preparation(**changes))
        assert ("out of date" in chosen_bands(study).words) == is_outdated


def test_the_plots_hold_the_stored_results(trained, tmp_path):
    with pytest.raises(skinseg.SkinsegError, match="no curve yet"):
        dice_against_bands(trained)
    spec = skinseg.BandCurveSpec(counts=(2,), method="svm", folds=2, steps=2)
    curve = skinseg.band_curve(trained, spec).table()
    drawn = saved(dice_against_bands(trained), tmp_path).drop_duplicates("curve")
    assert drawn["curve"].tolist() == ["chosen bands", "RGB", "All bands"]
    assert drawn["lesion Dice"].tolist() == pytest.approx(curve["dice"].tolist(), abs=1e-5)
    reliance = skinseg.band_reliance(trained, ranges=2).table()
    drawn = saved(model_reliance(trained), tmp_path)[1::2]
    assert drawn["wavelength (nm)"].tolist() == pytest.approx(reliance["to_nm"].tolist())
    assert drawn["fall in Dice"].tolist() == pytest.approx(reliance["drop"].tolist(), abs=1e-5)
    assert not dice_against_bands(trained).is_outdated
    skinseg.set_preparation(trained, skinseg.Preparation(snv=True))
    assert dice_against_bands(trained).is_outdated
