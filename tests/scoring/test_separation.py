import numpy as np

from napari_skinseg.scoring.separation import remove_lighting_gain, separation


def test_light_on_a_lesion_does_not_hide_the_band_in_which_it_is_darker():
    chance = np.random.default_rng(0)
    skin = 0.5 * chance.normal(1, 0.05, (1000, 1)) + chance.normal(0, 0.002, (1000, 20))
    lesion = 1.06 * skin
    lesion[:, 15] *= 0.92
    assert separation(lesion, skin).argmin() == 15
    assert np.flatnonzero(separation(remove_lighting_gain(lesion, skin), skin) > 0.2).tolist() == [
        15
    ]
    # Half the light in every band is more than lighting could explain.
    assert np.all(separation(remove_lighting_gain(skin / 2, skin), skin) > 5)
