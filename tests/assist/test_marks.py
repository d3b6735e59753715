"""A mark does what the person meant, near where it was made."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import napari_skinseg as skinseg
from tests.making import blob, blobs_on_a_disc, dice


@pytest.fixture(scope="module")
def crowded():
    cube, blobs, disc = blobs_on_a_disc(np.random.default_rng(3))
    return skinseg.Assistant(cube), blobs, disc


def middle_of(mask):
    return np.argwhere(mask).mean(0).round().astype(int).tolist()


def test_clicks_on_missed_and_wrong_blobs_change_those_blobs_alone(crowded):
    assistant, blobs, disc = crowded
    numbers = np.unique(blobs)[1:]
    missed, wrong = numbers[:4], numbers[4:6]
    start = (1 + disc + ((blobs > 0) & ~np.isin(blobs, missed))).astype("u1")
    inside, outside = ([middle_of(blobs == each) for each in some] for some in (missed, wrong))
    labels = assistant.from_clicks(inside, outside, start)
    for number in missed:
        around = ndimage.binary_dilation(blobs == number, iterations=3)
        assert dice((labels == 3) & around, blobs == number) > 0.85
    assert (labels[np.isin(blobs, wrong)] == 2).all()
    untouched = ~ndimage.binary_dilation(np.isin(blobs, numbers[:6]), iterations=3)
    assert np.array_equal(labels[untouched], start[untouched])


@settings(max_examples=12)
@given(st.integers(60, 280), st.integers(90, 310), st.booleans())
def test_a_click_outside_is_never_obeyed_by_a_hole(crowded, row, column, is_confirmed):
    assistant, _, disc = crowded
    labels = assistant.from_clicks(
        [(171, 321)] * is_confirmed, [(row, column)], 2 + disc.view("u1")
    )
    assert not ndimage.binary_fill_holes(labels == 3)[row, column]


def test_a_click_where_there_is_nothing_to_see_leaves_a_mark_that_can_be_seen():
    flat = skinseg.Assistant(skinseg.Cube.from_array(np.full((5, 100, 120), 0.4)))
    assert np.count_nonzero(flat.from_clicks([(50, 60)]) == 3) >= 9


def test_what_is_no_lesion_rejoins_what_surrounds_it():
    shape = (120, 160)
    values = np.random.default_rng(0).normal(0.5, 0.005, (6, *shape))
    values[:, :, 100:] = 0.05
    values[:, 80:, 100:] = np.nan
    start = np.full(shape, 2, "u1")
    start[:, 100:] = 1
    start[80:, 100:] = 255
    expected = start.copy()
    centres = [(30, 40), (30, 130), (100, 130)]
    for centre in centres:
        start[blob(shape, np.divide(centre, shape), 0.1)] = 3
    assistant = skinseg.Assistant(skinseg.Cube.from_array(values))
    assert np.array_equal(assistant.from_clicks([], centres, start), expected)


def test_the_order_of_clicks_is_kept_if_it_is_known(crowded):
    assistant, blobs, disc = crowded
    start = 2 + disc.view("u1")
    outside = [middle_of(ndimage.binary_erosion(disc & (blobs == 0), iterations=2))]
    labels = assistant.propose(None, [middle_of(blobs == 1)], outside, start, [False, True])
    assert dice(labels == 3, blobs == 1) > 0.85


@pytest.mark.parametrize("painted", [(3,), (3, 2), (3, 2, 1)])
def test_a_stroke_on_one_blob_finds_them_all(crowded, painted):
    assistant, blobs, disc = crowded
    scribbles = np.zeros_like(blobs)
    row, column = middle_of(blobs == 1)
    scribbles[row, column - 2 : column + 3] = 3
    if 2 in painted:
        scribbles[170, ndimage.binary_erosion(disc & (blobs == 0), iterations=3)[170]] = 2
    if 1 in painted:
        scribbles[5, 5:60] = 1
    labels = assistant.like_strokes(scribbles)
    assert dice(labels == 3, blobs > 0) > 0.9
    assert np.array_equal(labels[scribbles > 0], scribbles[scribbles > 0])
    if 1 in painted:
        assert dice(labels == 1, ~disc) > 0.99


def test_finding_all_like_an_added_class_leaves_the_lesion_as_it_is():
    shape = (120, 160)
    values = np.random.default_rng(0).normal(1, 0.01, (3, *shape)) * [[[0.85]], [[0.67]], [[0.6]]]
    values[:, blob(shape, (0.5, 0.3), 0.22)] *= 0.5
    ink = np.zeros(shape, bool)
    ink[10:18, 100:150] = ink[100:108, 100:150] = True
    values[:, ink] *= [[0.3], [0.3], [1]]
    assistant = skinseg.Assistant(skinseg.Cube.from_array(values, scale="photograph"))
    scribbles = np.zeros(shape, "u1")
    scribbles[14, 110:140] = 4
    labels = assistant.like_strokes(scribbles)
    assert dice(labels == 4, ink) > 0.88
    assert np.array_equal(labels[:, :90], assistant.outline()[:, :90])
    with pytest.raises(skinseg.SkinsegError, match="Paint a stroke"):
        assistant.like_strokes(np.zeros(shape, "u1"))


def plain(shape, bands=4):
    values = np.random.default_rng(0).normal(0.5, 0.005, (bands, *shape))
    return skinseg.Assistant(skinseg.Cube.from_array(values))


@pytest.mark.parametrize("value", [1, 2, 4])
def test_finding_all_like_a_stroke_gives_nothing_to_another_class(crowded, value):
    assistant, blobs, _ = crowded
    labels = assistant.like_strokes(value * (blobs == 1).view("u1"))
    assert set(labels[labels != assistant.outline()].tolist()) <= {value}


@pytest.mark.parametrize("bands", [1, 2])
def test_one_pixel_of_one_or_two_bands_is_a_stroke(bands):
    scribbles = np.zeros((30, 40), "u1")
    scribbles[4, 5] = 1
    assert plain((30, 40), bands).like_strokes(scribbles)[4, 5] == 1


def test_a_long_thin_outline_is_removed_and_extended():
    start = np.full((100, 400), 2, "u1")
    start[45:53, 40:340] = 3
    assistant = plain(start.shape)
    assert (assistant.from_clicks([], [(49, 190)], start) == 2).all()
    assert (assistant.from_clicks([(49, 343)], [], start)[49, 40:344] == 3).all()


def test_every_dab_removes_its_own_outline_and_no_neighbour():
    start = np.full((1200, 1600), 2, "u1")
    scribbles = np.zeros_like(start)
    for number in range(20):
        start[100:160, 20 + 63 * number : 80 + 63 * number] = 3
    for number in range(20):
        start[600:640, 20 + 75 * number : 60 + 75 * number] = 3
        scribbles[619:622, 39 + 75 * number : 42 + 75 * number] = 2
    labels = plain(start.shape).propose(scribbles, [], [(130, 113)], start)
    assert (labels[600:640] == 2).all()
    assert labels[130, 113] == 2
    for side in (np.s_[:200, :83], np.s_[:200, 143:]):
        assert np.array_equal(labels[side], start[side])


def test_a_stroke_of_an_added_class_on_a_lesion_leaves_the_rest_of_it():
    shape = (120, 160)
    lesion, ink = blob(shape, (0.5, 0.5), 0.6), blob(shape, (0.5, 0.5), 0.2)
    values = np.where(lesion, 0.4, 0.9) * np.reshape([1, 0.75, 0.6], (3, 1, 1))
    values[:, ink] = [[0.15], [0.15], [0.6]]
    assistant = skinseg.Assistant(skinseg.Cube.from_array(values, scale="photograph"))
    scribbles = np.zeros(shape, np.uint8)
    scribbles[59:62, 77:83] = 4
    labels = assistant.from_scribbles(scribbles, 2 + lesion.astype("u1"))
    assert np.array_equal(labels, np.where(scribbles, 4, 2 + lesion))
