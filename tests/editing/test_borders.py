import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_skinseg.assist.edges import snap_path_to_edges
from napari_skinseg.editing import borders, footprints
from napari_skinseg.editing.chosen_class import ChosenClass
from napari_skinseg.errors import SkinsegError
from tests.making import dice, drawn

SHAPE = (300, 400)
ROWS, COLUMNS = np.indices(SHAPE)
RADII = np.hypot(ROWS - 150, COLUMNS - 250)
DISC = RADII <= 80


def changed(lesion, change):
    mask = drawn(2 + lesion)
    result = ChosenClass().reshaped(
        mask, *change(mask.labels, borders.borders_of(mask.labels)), "stroke"
    )
    assert result.is_complete
    return np.asarray(result.labels) == 3


def lassoed(lesion, path):
    return changed(lesion, lambda *shape: borders.lassoed(*shape, np.array(path, float), slack=8))


def circle(radius, centre=(150, 250), turn=0.97):
    angles = np.linspace(0, 2 * np.pi * turn, 200)
    return centre + radius * np.column_stack([np.sin(angles), np.cos(angles)])


def assert_near(found, expected, pixels=1.5):
    """They differ only that close to the expected border."""
    depth = ndimage.distance_transform_edt(expected) + ndimage.distance_transform_edt(~expected)
    assert depth[found != expected].max(initial=0) <= pixels


@pytest.mark.parametrize("backwards", [False, True])
def test_a_lasso_that_leaves_and_rejoins_adds_or_cuts_that_piece(backwards):
    way = -1 if backwards else 1
    out = [(130, 300), (130, 370), (170, 370), (170, 300)][::way]
    box = (abs(ROWS - 150) <= 20) & (COLUMNS >= 300) & (COLUMNS <= 370)
    assert_near(lassoed(DISC, out), DISC | box)
    assert_near(lassoed(DISC, [(40, 290), (260, 290)][::way]), DISC & (COLUMNS <= 290))


def test_a_closed_lasso_makes_a_lesion_or_redraws_the_one_it_goes_round():
    second = np.hypot(ROWS - 60, COLUMNS - 60) <= 30
    assert_near(lassoed(DISC, circle(30, (60, 60))), DISC | second)
    for radius in (30, 70, 100):
        assert_near(lassoed(DISC | second, circle(radius)), (radius >= RADII) | second)
    with pytest.raises(SkinsegError, match="close the loop"):
        lassoed(DISC, [(10, 10), (10, 100)])


@pytest.mark.parametrize(
    ("lesion", "held", "to"),
    [
        (DISC, 330, 360),
        (DISC, 330, 305),
        (DISC & (RADII > 30), 280, 295),
        (DISC & (RADII > 30), 280, 268),
    ],
)
def test_a_dragged_border_passes_through_the_cursor_and_stays_put_beyond_the_reach(
    lesion, held, to
):
    def drag(labels, found):
        border, place, _ = borders.nearest(found, np.array([150, held]))
        points = borders.dragged(border, place, np.array([150, to]), reach=30)
        return borders.moved(SHAPE, border, points)

    after = changed(lesion, drag)
    assert np.abs(np.flatnonzero(np.diff(after[150])) - to).min() <= 1
    assert np.count_nonzero(np.diff(after[150])) == np.count_nonzero(np.diff(lesion[150]))
    assert np.abs(np.argwhere(after != lesion)[:, 0] - 150).max() <= 30


@given(st.integers(0, 99), st.sampled_from([-12, -5, -2, -1, 1, 2, 5, 12]))
def test_growing_and_shrinking_agree_with_the_distance_transform(seed, distance):
    noise = np.random.default_rng(seed).normal(size=SHAPE)
    lesion = ndimage.gaussian_filter(noise, 25) > 0
    depth = ndimage.distance_transform_edt(~lesion if distance > 0 else lesion)
    expected = depth <= distance if distance > 0 else depth > -distance
    found = changed(lesion, lambda labels, _: borders.offset(labels, distance))
    assert np.abs(depth[found != expected] - abs(distance)).max(initial=0) <= 1
    moved = np.count_nonzero(found != lesion) / np.count_nonzero(expected != lesion)
    assert moved * abs(distance) == pytest.approx(abs(distance), abs=0.6)
    assert np.array_equal(found | lesion, found if distance > 0 else lesion)


def test_smoothing_takes_out_the_wiggles_and_keeps_the_size():
    wiggly = 80 + 3 * np.sin(40 * np.arctan2(ROWS - 150, COLUMNS - 250)) >= RADII
    found = changed(
        wiggly,
        lambda _, found: borders.moved(SHAPE, found[0], borders.smoothed(found[0], SHAPE, 12)),
    )
    assert dice(wiggly, DISC) < 0.98
    assert_near(found, DISC)


def test_a_clinging_line_finds_the_edge():
    random = np.random.default_rng(0)
    picture = np.where(DISC[..., None], [150, 110, 90], [190, 150, 130]) + random.normal(
        0, 6, (*SHAPE, 3)
    )
    path = borders.steadied(circle(86) + random.uniform(-3, 3, (200, 2)), 2.5)
    found = snap_path_to_edges(path, [picture.astype("u1")], SHAPE, reach=12)
    assert np.abs(np.hypot(*(found - (150, 250)).T) - 80).max() < 1.5


@given(
    st.lists(st.tuples(st.integers(-50, 750), st.integers(-50, 950)), min_size=1, max_size=3),
    st.integers(2, 40),
)
def test_a_brush_covers_what_lies_within_its_radius(path, width):
    rows, columns = np.indices((700, 900))
    gaps = np.full(rows.shape, np.inf)
    for start, end in zip(np.array([path[0], *path]), np.array(path), strict=False):
        down, along, step = rows - start[0], columns - start[1], end - start
        share = np.clip((down * step[0] + along * step[1]) / max(1, step @ step), 0, 1)
        gaps = np.minimum(gaps, np.hypot(down - share * step[0], along - share * step[1]))
    covered = np.asarray(footprints.brush(rows.shape, np.array(path, float), width)) > 0
    assert covered[gaps < width / 2 - 1.5].all()
    assert not covered[gaps > width / 2 + 2].any()
