"""Packs for a second reader, and who a study opens as."""

import getpass
import json

import numpy as np
import pytest
from PIL import Image

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.workbench import identity
from tests.making import blob, drawn, labels_of

MASK = 2 + blob((64, 80))


@pytest.fixture(autouse=True)
def login(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "alovelace")


def test_a_blind_pack_opens_blind_for_its_reader_until_they_untick_it(photos, new_user, tmp_path):
    with pytest.raises(skinseg.SkinsegError, match="annotator's name"):
        skinseg.pack(photos, tmp_path / "pack", blind=True)
    pack = skinseg.pack(photos, tmp_path / "pack", annotator="Eva", blind=True)
    user = new_user(pack)
    assert (user.session.identity, user.legend) == (identity.Identity("Eva", blind=True), [])
    user.session.work_as("A visitor", blind=False)
    assert identity.works_blind(pack, "Eva")
    user.session.work_as("Eva", blind=False)
    assert identity.remembered_identity(pack) == identity.Identity("Eva", blind=False)


def test_a_pack_that_does_not_mention_blindness_opens_sighted(photos, tmp_path):
    path = skinseg.pack(photos, tmp_path / "pack", annotator="Eva").folder / "study.json"
    stored = json.loads(path.read_text("utf-8"))
    del stored["default_blind"]
    path.write_text(json.dumps(stored), "utf-8")
    assert identity.remembered_identity(skinseg.Study(path.parent)) == identity.Identity("Eva")


@pytest.mark.parametrize("name", ["alovelace", "Ana"])
def test_an_anonymous_pack_hides_the_login_and_merging_finds_the_lead(photos, tmp_path, name):
    save_annotation(photos, "a", "alovelace", drawn(MASK))
    skinseg.rename_annotator(photos, "alovelace", name)
    skinseg.edit_cases(photos, ["b"], assigned=name)
    pack = skinseg.pack(photos, tmp_path / "pack", annotator=name)
    for path in filter(lambda path: path.is_file(), pack.folder.rglob("*")):
        assert b"alovelace" not in str(path.relative_to(tmp_path)).encode() + path.read_bytes()
        if path.suffix == ".png":
            with Image.open(path) as mask:
                assert "alovelace" not in str(mask.text)
    twin = next(case for case in pack.cases if case.token == photos.case("b").token)
    save_annotation(pack, twin.id, identity.remembered_identity(pack).annotator, drawn(MASK))
    skinseg.rename_annotator(photos, name, "Dr Lovelace")
    assert len(skinseg.merge(photos, pack)) == 1
    assert np.array_equal(labels_of(photos, "b", "alovelace"), MASK)
    assert [each.name for each in photos.people] == ["Dr Lovelace"]


def test_a_new_study_offers_the_last_lead_and_not_the_last_reader(photos, new_user, tmp_path):
    new_user(photos, "Ana").session.work_as("Eva", blind=True)
    new = skinseg.Study.create(tmp_path / "new")
    assert [identity.likely_name(new, None, as_lead) for as_lead in (True, False)] == ["Ana", "Eva"]
