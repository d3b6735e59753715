"""Only skin makes a border plot's reference, and a study needs no diagnoses to have a plot."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import napari_skinseg as skinseg
from napari_skinseg.scoring.rings import far_skin, keep_to_skin, ring_zones, zone_means
from tests.making import envi, picture

WAVELENGTHS = [450, 500, 550, 600, 650, 800]
OUTSIDE_MM = (np.hypot(*(np.indices((120, 120)) - 59.5)) - 15) * 0.25
VALUES = "1=background,2=skin,3=lesion,4=ink,255=ignore"


def inked_study(folder, rings, label):
    """Discs with a halo of 2 mm in every band, each in a ring of ink. A `label` of None gives
    masks that say only where the lesion is."""
    for at, (start, stop) in enumerate(rings):
        labels = np.where(OUTSIDE_MM < 0, 3, 2).astype(np.uint8)
        ink = (start < OUTSIDE_MM) & (stop > OUTSIDE_MM)
        plane = np.select([OUTSIDE_MM < 0, OUTSIDE_MM < 2], [0.2, 0.36], 0.4)
        plane *= 1 - 0.6 * gaussian_filter(ink * 1.0, at / 2)
        cube = np.random.default_rng(at).normal(plane, 0.02, (6, *plane.shape)).astype("f4")
        envi(folder / "in" / f"c{at}.hdr", cube, wavelengths=WAVELENGTHS)
        labels[ink] = label or 2
        picture(folder / "masks" / f"c{at}.png", labels if label else labels == 3)
    skinseg.add(folder / "study", [folder / "in"])
    study = skinseg.Study(folder / "study")
    study.add_class("ink")
    skinseg.add(study.folder, [], folder / "masks", mask_values=VALUES if label else None)
    study.configure(pixel_mm=0.25)
    return study


@pytest.mark.parametrize("label", [4, 255, None])
def test_a_ring_of_ink_stays_out_of_the_far_skin(tmp_path, label):
    study = inked_study(tmp_path, [(6.5, 12), (7, 9.5), (4, 6)], label)
    for case in study.cases:
        profile = skinseg.border_profile(study, "R800", case=case.name)
        table = profile.table()
        assert table[table.distance_mm > 0]["mean"].iloc[0] == pytest.approx(-0.04, abs=0.008)
        assert profile.widths["lesion 1"].value == pytest.approx(2, abs=0.2)


def test_cases_are_pooled_on_request_or_when_none_has_a_diagnosis(tmp_path):
    study = inked_study(tmp_path, [(0, 0)] * 2, 4)
    skinseg.edit_cases(study, ["c0"], patient="A")
    skinseg.edit_cases(study, ["c1"], patient="B")
    assert len(skinseg.border_profile(study).patients["all"]) == 2
    skinseg.edit_cases(study, ["c0"], diagnosis="BCC")
    assert list(skinseg.border_profile(study).patients) == ["BCC"]
    assert len(skinseg.border_profile(study, by="all").patients["all"]) == 2


@pytest.mark.parametrize(
    ("skin", "ring", "start", "stop"),
    [((170, 120, 90), (215, 175, 160), 0, 2), ((95, 62, 45), (63, 41, 30), 6.5, 12)],
    ids=["a pale halo on brown skin", "grey ink on dark skin"],
)
def test_far_skin_is_the_skin_whatever_its_tone(skin, ring, start, stop):
    in_ring = (start < OUTSIDE_MM) & (stop > OUTSIDE_MM)
    colours = np.array([skin, ring, (40, 25, 20)])[np.where(OUTSIDE_MM < 0, 2, in_ring)]
    noisy = np.random.default_rng(0).normal(colours, 2).astype("u1")
    zones = ring_zones((OUTSIDE_MM < 0) * 1, np.where(OUTSIDE_MM < 0, 3, 2), 1, 40)
    keep_to_skin(zones, noisy, 40)
    means = zone_means([(np.moveaxis(noisy, -1, 0).astype(float), zones)], (80, 3))
    assert far_skin(means) == pytest.approx(skin, abs=1.5)
