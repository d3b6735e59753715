"""The vote at each pixel, against a table that was worked out from the manual."""

from dataclasses import replace

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.editing.annotation import Origin
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.study.annotations import load_annotation, save_annotation
from tests.making import drawn

CASE = "sample_001"
# Tied, background, skin, lesion, ink, "not lesion" and ignored.
VALUES = {"?": 0, "B": 1, "S": 2, "L": 3, "I": 4, "N": 254, "X": 255}


@pytest.mark.parametrize(
    "outcomes",
    [
        "BN=B SN=S NN=N IN=I LN=? LB=? LS=? LL=L SB=N XN=N XL=L XX=X IS=?",
        "IN=? NI=? II=I",  # Both mark ink, so leaving it out is a vote against it.
        "BNN=B SNN=S SBN=N SBB=B LSB=N LBN=B LLN=L LNX=? LIN=I SIN=? SIS=S",
        "LLBN=? LLSB=? LBNN=B",
        "LLSBN=N LLBNN=B LLLBN=L",
    ],
)
def test_not_lesion_votes_against_lesion_and_keeps_what_others_marked(study, outcomes):
    assert study.add_class("ink") == VALUES["I"]
    votes, expected = zip(*(each.split("=") for each in outcomes.split()), strict=True)

    def spread(letters):
        labels = np.full((48, 64), VALUES["S"], np.uint8)
        labels[0, : len(letters)] = [VALUES[letter] for letter in letters]
        return labels

    for name, letters in zip(["sample", *"abcd"], zip(*votes, strict=True), strict=False):
        labels = spread(letters)
        mask = drawn(np.where(labels == VALUES["N"], VALUES["S"], labels), approved=False)
        mask = mask.painted(Tiles.of(labels == VALUES["N"]), 2, Origin("import", lesion_only=True))
        save_annotation(study, CASE, study.add_annotator(name), replace(mask, approved=True))
    assert skinseg.make_consensus(study, CASE) == expected.count("?")
    draft = load_annotation(study, CASE, "consensus")
    found = np.where(np.asarray(draft.undecided_skin()), VALUES["N"], np.asarray(draft.labels))
    assert np.array_equal(found, spread(expected))
