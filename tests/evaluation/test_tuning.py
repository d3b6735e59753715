import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.evaluation.trials import Trials
from napari_skinseg.methods.registry import find_method

SPEC = skinseg.TuningSpec(method="svm", steps=1, trials=2)


@pytest.mark.parametrize("search", ["parzen", "whale"])
def test_a_search_beats_chance_and_survives_being_killed(tmp_path, search):
    def best(name, search, kill_at=None):
        path = tmp_path / f"{name}.jsonl"
        arguments = path, find_method("svm").options(), (), search, 0
        trials = Trials(*arguments)
        for number in range(32):
            if number == kill_at:
                with path.open("a") as stream:
                    stream.write('{"op_code": 5, "wor')
                path.with_suffix(".jsonl.lock").touch()
                trials = Trials(*arguments)
            settings = trials.pending()[number]
            gap = np.log([settings["spectra"] / 900, max(settings["window"], 0.01) / 0.3])
            trials.finish(number, -float(gap @ gap))
        return [each["dice"] for each in trials.finished()]

    values = best("whole", search)
    assert best("killed", search, kill_at=9) == values
    assert np.median(values[-8:]) > np.median(best("chance", "random")[-8:]) / 2


def test_a_fixed_setting_stays_fixed(study):
    tuned = skinseg.tune(study, SPEC.model_copy(update={"options": {"spectra": 200}}))
    assert tuned.table()["spectra"].tolist() == [200, 200]
    assert tuned.table()["window"].nunique() == 2


def test_training_and_tuning_say_when_chosen_bands_skip_the_filter(study):
    with study.editing() as manifest:
        manifest.preparation = skinseg.Preparation(window=5)
    few = {"method": "svm", "steps": 1, "bands": (540, 660, 800), "options": {"spectra": 100}}
    skipped = "The study's smoothing was not applied to the chosen bands"
    assert skipped in skinseg.train(study, skinseg.TrainingSpec(**few)).message
    assert skipped in skinseg.tune(study, skinseg.TuningSpec(trials=1, **few)).message
