import numpy as np
import pytest

from napari_skinseg.editing import commands
from napari_skinseg.editing.document import Document
from napari_skinseg.editing.tiles import Tiles
from tests.making import drawn

PARTS = (4, 5)
INK = 6


@pytest.mark.parametrize("seed", range(5))
def test_parts_stay_in_their_lesion_and_only_a_brush_covers_another_added_class(seed):
    random = np.random.default_rng(seed)
    document = Document(drawn(random.choice([2, 3], (12, 12)).astype("u1")), range(1, 7), PARTS)
    for _ in range(60):
        first, second = (Tiles.of(random.random((12, 12)) < 0.3) for _ in range(2))
        value = int(random.integers(3, 7))
        choices = commands.Stroke(first, value), commands.Erase(first, value)
        command = random.choice([*choices, commands.Reshape(first, second, value)])
        before = np.asarray(document.state.annotation.joined)
        document.apply(command)
        mask = document.state.annotation
        after = np.asarray(mask.joined)
        assert np.array_equal(np.asarray(mask.labels) == 3, np.isin(after, (3, *PARTS)))
        if not isinstance(command, commands.Stroke):
            others = {INK} if value == 3 else {*PARTS, INK} - {value}
            assert all(np.array_equal(before == each, after == each) for each in others)
