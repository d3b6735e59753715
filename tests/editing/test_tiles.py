import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from napari_skinseg.editing.tiles import Tiles

shapes = st.tuples(*[st.sampled_from([1, 7, 255, 256, 257, 600])] * 2)


def patchy(shape, random, values=(0, 1, 2, 3, 255)):
    array = np.full(shape, random.choice(values), np.uint8)
    for _ in range(random.integers(4)):
        array[window_in(shape, random)] = random.choice(values)
    return array


def window_in(shape, random):
    ends = [np.sort(random.integers(side, size=2)).tolist() for side in shape]
    return tuple(slice(start, stop + 1) for start, stop in ends)


@given(shapes, st.integers(0, 999))
def test_tiles_behave_as_numpy_does(shape, seed):
    random = np.random.default_rng(seed)
    first, second, mask = (
        patchy(shape, random),
        patchy(shape, random),
        patchy(shape, random, (0, 1)),
    )
    tiles, other, footprint = map(Tiles.of, (first, second, mask))
    window, table = window_in(shape, random), random.integers(4, size=256).astype("u1")
    rows, columns = (np.sort(random.integers(side, size=40)) for side in shape)
    marked = mask.copy()
    marked[window] |= second[window] > 0
    for found, expected in (
        (tiles.where(footprint, other), np.where(mask, second, first)),
        (tiles.where(footprint, 9), np.where(mask, 9, first)),
        (tiles.among([0, 3], footprint), np.isin(first, [0, 3]) & mask),
        (tiles.mapped(table), table[first]),
        (tiles.differing_from(other), first != second),
        (footprint.marked(window, second[window] > 0), marked),
        (tiles, first),
    ):
        assert np.array_equal(found, expected)
        assert found.values == set(np.unique(expected).tolist())
        assert found.equals(Tiles.of(expected))
    assert np.array_equal(tiles.crop(window), first[window])
    assert np.array_equal(tiles.sample(rows, columns), first[np.ix_(rows, columns)])
    assert tiles.equals(other) == np.array_equal(first, second)
    bounds = tiles.bounds(3)
    assert np.sum(first[bounds] == 3 if bounds else 0) == np.sum(first == 3)
