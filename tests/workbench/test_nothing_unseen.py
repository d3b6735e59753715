"""Specks, plain outlines, the header, and undo after leaving a case."""

import numpy as np
import pytest

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.editing.commands import Stroke
from napari_skinseg.editing.document import Document
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.workbench import overlays
from napari_skinseg.workbench.drawing import Drawing, Viewport
from napari_skinseg.workbench.guidance import case_title
from napari_skinseg.workbench.specks import Pieces
from napari_skinseg.workbench.undo_history import UndoHistories
from tests.making import blob, drawn
from tests.workbench.user import add_model

LESION = 2 + blob((64, 80), radius=0.3)
# The luminance of linear red, green and blue, from the matrices of Machado et al. (2009).
EYES = {
    "usual": (0.213, 0.715, 0.072),
    "protanopia": (0.114, 0.782, 0.104),
    "deuteranopia": (0.278, 0.667, 0.055),
}
SKINS = [(245, 225, 210), (255, 79, 109), (190, 60, 60), (150, 110, 85), (50, 30, 25)]


def test_every_speck_is_ringed_even_if_no_pixel_of_the_screen_shows_it():
    random = np.random.default_rng(0)
    for _ in range(12):
        labels = np.full((1500, 1500), 2, "u1")
        labels[200:1300, 900:1400] = 3
        labels[700, 1100] = 255
        row, column = random.integers(300, 600, 2)
        rows, columns = random.choice([1, 2, 5]), random.choice([1, 3, 200])
        labels[row : row + rows, column : column + columns] = random.choice([3, 4])
        zoom = random.uniform(0.1, 1)
        drawing = Drawing(Viewport((0, 0), 1 / zoom, (int(1500 * zoom),) * 2))
        legend = overlays.ring_specks(drawing, Pieces(drawn(labels)))
        assert [words for _, words in legend] == ["Ringed: 1 speck"]
        ring = np.argwhere(drawing.rgba[..., 0])
        middle = np.array([row + (rows - 1) / 2, column + (columns - 1) / 2]) * zoom
        assert np.allclose(ring.mean(0), middle, atol=1.5)
        assert np.hypot(*(ring - middle).T).min() > columns * zoom / 2 + 8


def test_a_suggestions_speck_and_hole_stay_ringed_once_accepted(photos, new_user):
    labels = LESION.copy()
    labels[3, 3], labels[32, 40] = 3, 2
    add_model(photos, {"a": labels})
    user = new_user(photos, "lead")
    assert user.legend == ["Suggested by model v1", "Ringed: 2 specks"]
    user.accept()
    assert user.legend == ["Your outline", "Ringed: 2 specks"]


def test_accepting_a_suggestion_that_is_out_of_view_is_no_way_to_approve_it(photos, new_user):
    user = new_user(photos, "lead")
    user.viewer.scene.camera.zoom *= 20
    add_model(photos, {"a": LESION})
    user.session.reload()
    user.look()
    user.accept()
    user.look()
    user.approve()
    assert "out of view" in user.messages[-1]
    user.look()
    user.approve()
    assert user.session.status("a") == "approved"


@pytest.mark.parametrize("eye", EYES)
def test_outlines_stand_out_from_any_skin_and_differ_in_more_than_colour(eye):
    def luminance(colours):
        return (np.divide(colours, 255) ** 2.2) @ EYES[eye] + 0.05

    labels = np.full((100, 400), 2, "u1")
    labels[50:] = 3
    for skin in SKINS:
        shares = []
        for colour in (overlays.OWN, overlays.SUGGESTED):
            drawing = Drawing(Viewport((0, 0), 1, labels.shape))
            overlays.draw_labels(drawing, Tiles.of(labels), False, colour)
            across = drawing.over(np.full((100, 400, 3), skin, "u1"))[45:55, 10:-10]
            contrast = np.exp(np.abs(np.log(luminance(across) / luminance(skin)))).max(0)
            shares.append(np.mean(contrast >= 3))  # What WCAG asks of a graphic.
        assert shares[0] == 1
        assert 0.5 < shares[1] < 0.85


def test_the_header_says_approved_only_over_the_approved_outline(photos, new_user):
    save_annotation(photos, "a", photos.manifest.lead_annotator, drawn(LESION, kind="import"))
    add_model(photos, {"a": np.roll(LESION, 9, 1)})
    user = new_user(photos, "lead")
    user.session.open_case("a")
    user.look()
    case = user.bench.case
    for show, status in (
        (lambda: case.adjust(3), "preview"),
        (user.bench.escape, "approved"),
        (case.suggest_prediction, "suggestion"),
        (user.bench.escape, "approved"),
        (lambda: case.compare(earlier_version=drawn(LESION)), "earlier version"),
    ):
        show()
        user.look()
        assert case_title(user.session) == f"a · {status}"


def test_undo_survives_leaving_a_case_but_not_another_program_or_person(photos, new_user):
    user = new_user(photos, "lead")
    user.bench.settings.follow_strokes = user.bench.settings.from_prediction = False

    def undo_on_return(meanwhile):
        user.paint(3, (10, 10))
        user.session.step(1)
        user.look()
        meanwhile()
        user.session.open_case("a")
        before = user.mask
        user.bench.case.undo()
        return not np.array_equal(user.mask, before)

    assert undo_on_return(lambda: None)
    assert not user.mask.any()
    user.session.step(1)
    user.session.step(-1)
    user.bench.case.redo()
    assert user.mask[10, 10] == 3
    user.bench.case.undo()
    assert not undo_on_return(lambda: user.session.work_as("lead", blind=True))
    lead = user.session.identity.annotator
    assert not undo_on_return(lambda: save_annotation(photos, "a", lead, drawn(LESION)))


def test_the_cases_left_longest_ago_lose_their_undo_steps_first():
    document = Document(Annotation.blank((256, 256)), [3])
    document.apply(Stroke(Tiles.of(np.eye(256, dtype="u1")), 3))
    histories = UndoHistories(most_bytes=5 * 256**2)  # Each holds its labels and their origins.
    for case in "abc":
        histories.keep((case, "lead"), document)
    assert [histories.take((case, "lead")) is not None for case in "abc"] == [False, True, True]
