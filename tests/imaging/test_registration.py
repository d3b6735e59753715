import numpy as np
import pytest

from napari_skinseg.imaging.growth import growth_between
from napari_skinseg.imaging.registration import NotRegisteredError, surroundings_of
from tests.making import blob
from tests.revisiting import grow, mole, photograph_again, revisit, through_dermoscope


def around(picture, lesion):
    return surroundings_of(picture, lesion, ~lesion)


def assert_growth(growth, lesion, grown):
    found = np.array([growth.gained.sum(), growth.lost.sum()]) / growth.earlier.sum()
    truth = np.array([(grown & ~lesion).sum(), (lesion & ~grown).sum()]) / lesion.sum()
    assert found == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_known_growth_is_found_though_the_lesion_and_the_lens_suggest_other_warps(seed):
    random = np.random.default_rng(seed)
    picture, lesion = mole(seed)
    later = revisit(picture, lesion, random, growth=(0.3, -0.2, 0)[seed % 3])
    lens = through_dermoscope if seed % 2 else np.asarray
    growth = growth_between(
        around(lens(picture), lesion), around(lens(later.picture), later.lesion)
    )
    assert_growth(growth, lesion, later.grown)


def test_a_camera_that_has_not_moved_is_no_obstacle():
    random = np.random.default_rng(0)
    picture, lesion = mole(0)
    later, grown = grow(picture, lesion, random, 0.3)
    growth = growth_between(around(picture, lesion), around(photograph_again(later, random), grown))
    assert_growth(growth, lesion, grown)


def test_a_small_lesion_in_a_large_picture_is_registered_with_one_at_half_the_resolution():
    picture, _ = mole(0, (900, 1200))
    lesion = blob((900, 1200), (0.2, 0.8), 0.08)
    grown = blob((900, 1200), (0.21, 0.8), 0.1)
    growth = growth_between(around(picture, lesion), around(picture[::2, ::2], grown[::2, ::2]))
    assert growth.registration.scale == pytest.approx(0.5, abs=0.005)
    assert_growth(growth, lesion, grown)


@pytest.mark.parametrize("shared", ["nothing", "lesion", "backdrop", "one side", "lens", "stripes"])
def test_other_skin_is_refused_whatever_else_the_pictures_share(shared):
    first, lesion = mole(1)
    second, _ = mole(2)
    same = {
        "lesion": blob(lesion.shape, radius=0.19),
        "backdrop": ~blob(lesion.shape, radius=0.4),
        "one side": np.indices(lesion.shape)[1] < 110,
    }.get(shared, np.zeros_like(lesion))
    second[same] = first[same]
    if shared == "lens":
        first, second = map(through_dermoscope, (first, second))
    if shared == "stripes":
        gain = np.random.default_rng(0).uniform(0.85, 1, (lesion.shape[1], 1))
        first, second = ((each * gain).astype("u1") for each in (first, second))
    with pytest.raises(NotRegisteredError, match="skin"):
        growth_between(around(first, lesion), around(second, lesion))


@pytest.mark.parametrize("shape", [(6, 7), (30, 40), (200, 220)])
def test_a_picture_without_texture_or_without_skin_is_refused(shape):
    lesion = blob(shape, radius=0.2)
    for skin in (~lesion, np.zeros_like(lesion)):
        flat = surroundings_of(np.full((*shape, 3), 180, "u1"), lesion, skin)
        with pytest.raises(NotRegisteredError, match="does not match"):
            growth_between(flat, flat)


def test_a_lesion_that_the_frame_cuts_has_not_shrunk():
    picture, lesion = mole(0)
    with pytest.raises(NotRegisteredError, match="out of the picture"):
        growth_between(around(picture, lesion), around(picture[:, 90:], lesion[:, 90:].copy()))


def test_a_neighbouring_lesion_is_not_taken_for_growth():
    picture, _ = mole(0)
    left, right = (blob((200, 220), (0.5, at), 0.04) for at in (0.45, 0.55))
    with pytest.raises(NotRegisteredError, match="two lesions"):
        growth_between(around(picture, left), around(picture, right))
