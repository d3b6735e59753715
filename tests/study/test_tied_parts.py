"""A consensus decides the lesion first, and then its parts by the same rule."""

from dataclasses import replace

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.editing.commands import Approve, SettleTies, State, Stroke
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.study.annotations import load_annotation, save_annotation
from tests.making import drawn

CASE = "sample_001"
# Tied, skin, lesion, ulcer and crust.
VALUES = {"?": 0, "S": 2, "L": 3, "U": 4, "C": 5}


def spread(letters):
    labels = np.full((48, 64), VALUES["S"], np.uint8)
    labels[0, : len(letters)] = [VALUES[letter] for letter in letters]
    return labels


def consensus_of(study, votes):
    """Its state, and the number of ties. Each word of `votes` is a pixel's."""
    study.add_class("ulcer", part=True)
    study.add_class("crust", part=True)
    for name, letters in zip(["sample", *"abc"], zip(*votes, strict=True), strict=False):
        joined = spread(letters)
        parts = Tiles.of(joined * (joined > 3))
        mask = replace(drawn(joined.clip(0, 3)), parts=parts, checked_parts=frozenset({4, 5}))
        save_annotation(study, CASE, study.add_annotator(name), mask)
    ties = skinseg.make_consensus(study, CASE)
    return State(load_annotation(study, CASE, "consensus"), study.classes, parts=study.parts), ties


@pytest.mark.parametrize(
    "outcomes",
    [
        # The votes, and then the draft, with ties included, and with ties excluded.
        "UU=UUU UL=LUL US=?US LS=?LS LL=LLL",
        "UUS=UUU ULS=LUL ULL=LLL USS=SSS UUC=UUU UCC=CCC",
        "UUSS=?US ULSS=?US UULL=LUL UUCL=UUU ULLS=LLL",
    ],
)
def test_a_tie_loses_no_part_and_cuts_no_hole_in_the_lesion(study, outcomes):
    votes, expected = zip(*(each.split("=") for each in outcomes.split()), strict=True)
    state, ties = consensus_of(study, votes)
    assert ties == sum(len(set(each)) > 1 for each in expected)
    settled = [SettleTies(VALUES[letter]).result(state) for letter in "LS"]
    for mask, letters in zip(
        [state.annotation, *settled], zip(*expected, strict=True), strict=True
    ):
        assert np.array_equal(mask.joined, spread(letters))
    assert not any(mask.has_ties for mask in settled)


def test_a_tied_part_must_be_settled_before_approval(study):
    state, _ = consensus_of(study, ["UC"])
    with pytest.raises(skinseg.SkinsegError, match="still tied"):
        Approve().result(state)
    painted = Stroke(Tiles.of(spread("U") == 4), VALUES["U"]).result(state)
    assert np.array_equal(Approve().result(replace(state, annotation=painted)).joined, spread("U"))
