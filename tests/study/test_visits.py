import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import napari_skinseg as skinseg
from napari_skinseg.cli import app
from tests.revisiting import mole, revisit, study_of_visits

PICTURE, LESION = mole(0)
LATER = revisit(PICTURE, LESION, np.random.default_rng(0), zoom=0.8)


@pytest.fixture
def followed(tmp_path):
    """The last of its three visits shows other skin."""
    return study_of_visits(tmp_path, (PICTURE, LESION), (LATER.picture, LATER.lesion), mole(1))


def test_growth_is_given_without_a_pixel_size_but_only_for_registered_visits(followed, tmp_path):
    command = ["visits", str(followed.folder), "--json", "--out", str(tmp_path / "maps")]
    first, second, third = json.loads(CliRunner().invoke(app, command).stdout)
    assert [row["registered"] for row in (first, second, third)] == [None, True, False]
    assert (second["unit"], second["area_change"], second["note"]) == ("px", None, None)
    truth = LATER.grown.sum() / LESION.sum() - 1
    assert second["registered_area_change"] == pytest.approx(truth, abs=0.03)
    assert second["area_gained"] == pytest.approx((LATER.grown & ~LESION).sum() * 0.64, rel=0.08)
    resting = ("registration_error", "registered_area_change", "area_gained", "area_lost")
    assert [third[name] for name in resting] == [None] * 4
    assert "does not match" in third["note"]
    (written,) = (tmp_path / "maps").iterdir()
    assert written.name == "b-growth-1.png"
    assert (np.asarray(Image.open(written))[..., :3] == (255, 224, 51)).all(2).sum() > 2000


def test_pixel_sizes_that_disagree_with_the_skin_are_named(followed):
    skinseg.edit_cases(followed, ["a", "b"], pixel_mm=0.1)
    wrong = skinseg.visits(followed).iloc[1]
    assert "the size for b is 0.12" in wrong.note
    skinseg.edit_cases(followed, ["b"], pixel_mm=0.125)
    right = skinseg.visits(followed).iloc[1]
    assert not isinstance(right.note, str)
    assert right.area_gained == pytest.approx((LATER.grown & ~LESION).sum() * 0.01, rel=0.08)
    assert right.area_change == pytest.approx(wrong.registered_area_change, abs=0.04)


@pytest.mark.parametrize("date", ["", "2024-01-05"])
def test_visits_in_no_known_order_go_by_their_numbers_and_claim_no_change(followed, tmp_path, date):
    for old, new in (("a", "visit2"), ("b", "visit10"), ("c", "visit11")):
        skinseg.edit_cases(followed, [old], id=new, date=date, pixel_mm=0.1)
    rows = skinseg.visits(followed, tmp_path / "maps")
    assert rows.case.tolist() == ["visit2", "visit10", "visit11"]
    assert rows.registered[1] and "different dates" in rows.note[1]
    assert rows.filter(regex="change|gained|lost").isna().all(axis=None)
    assert not list(tmp_path.glob("maps/*"))
