import numpy as np
import pytest

from napari_skinseg.editing import commands
from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.editing.commands import Accept, Approve, Erase, Stroke, Suggestion
from napari_skinseg.editing.document import Document
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import IncompleteMaskError, SkinsegError, StaleSuggestionError
from napari_skinseg.scoring.metrics import scorable
from tests.making import blob, drawn

SHAPE = (12, 16)
DISC = 2 + blob().astype("u1")
CLASSES = (1, 2, 3)


def at(*pixels):
    mask = np.zeros(SHAPE, "u1")
    mask[tuple(np.transpose(pixels))] = 1
    return Tiles.of(mask)


def suggest(document, labels, **origin):
    mask = document.state.annotation.filled(Tiles.of(labels), Origin("assistant", **origin))
    suggestion = Suggestion("proposal", document.state.revision, mask)
    assert document.suggest(suggestion)
    return suggestion


def test_a_stroke_over_accepted_lesion_survives_the_next_accept():
    document = Document(drawn(DISC, False, "assistant"), CLASSES)
    document.apply(Stroke(at((6, 8)), 3))
    suggest(document, np.full(SHAPE, 2, "u1"))
    document.apply(Accept())
    assert np.argwhere(np.asarray(document.state.annotation.labels) == 3).tolist() == [[6, 8]]


@pytest.mark.parametrize("command", [Accept(), Approve(), commands.Reshape(at((0, 0)), at((1, 1)))])
def test_a_stale_suggestion_is_neither_shown_nor_taken(command):
    document = Document(Annotation.blank(SHAPE), CLASSES)
    stale = suggest(document, DISC)
    document.apply(Stroke(at((0, 0)), 1))
    assert not document.suggest(stale)
    with pytest.raises(StaleSuggestionError):
        document.apply(command)
    assert np.count_nonzero(document.state.annotation.labels) == 1


def test_approve_takes_the_suggestion_or_a_whole_mask_and_nothing_else():
    document = Document(Annotation.blank(SHAPE), CLASSES)
    with pytest.raises(IncompleteMaskError):
        document.apply(Approve())
    suggest(document, DISC)
    document.apply(Approve())
    mask = document.state.annotation
    assert (mask.approved, np.array_equal(mask.labels, DISC)) == (True, True)


def test_a_drag_is_one_undo_step_and_undo_brings_the_approval_back():
    document, drag = Document(drawn(DISC, kind="import"), CLASSES), object()
    for column in range(3):
        document.apply(Stroke(at((0, column)), 1), drag)
    assert not document.state.annotation.approved
    assert document.undo()
    mask = document.state.annotation
    assert (mask.approved, np.array_equal(mask.labels, DISC), document.undo()) == (
        True,
        True,
        False,
    )
    assert document.redo()
    assert np.count_nonzero(np.asarray(document.state.annotation.labels) == 1) == 3


def test_one_background_pixel_leaves_the_rest_of_a_lesion_only_mask_undecided():
    document = Document(drawn(DISC, kind="import", lesion_only=True), CLASSES)
    for command in (Stroke(at((0, 0)), 1), Stroke(at((0, 1)), 2), Erase(at((6, 8))), Approve()):
        document.apply(command)
    expected = np.where(DISC == 2, 254, 3)
    expected[0, :2], expected[6, 8] = (1, 2), 254
    targets = document.state.annotation.targets()
    assert np.array_equal(targets, expected)
    assert np.array_equal(*scorable(targets, np.where(expected == 3, 3, 1).astype("u1")))
    document.apply(commands.RestIsSkin())
    assert not (document.state.annotation.lesion_only or document.state.annotation.approved)


def test_erasing_leaves_skin_in_a_whole_mask_and_nothing_in_a_sketch():
    whole = Document(drawn(np.where(np.arange(16) < 2, 1, DISC)), CLASSES)
    sketch = Document(drawn(3 * blob(), False), CLASSES)
    for document, expected in ((whole, [2, 1]), (sketch, [0, 0])):
        document.apply(Erase(at((6, 8), (0, 0))))
        assert [document.state.annotation.labels[pixel] for pixel in ((6, 8), (0, 0))] == expected


@pytest.mark.parametrize("value", [0, 4, 7, 254])
def test_only_classes_can_be_painted(value):
    with pytest.raises(SkinsegError, match="classes"):
        Document(Annotation.blank(SHAPE), CLASSES).apply(Stroke(at((0, 0)), value))
