"""A study in a synced folder: every mask is shown where it belongs, or named as a conflict."""

import json
import os
import random
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import napari_skinseg as skinseg
from napari_skinseg.cli import app
from napari_skinseg.study import versions
from napari_skinseg.study.annotations import load_annotation, save_annotation
from napari_skinseg.training.examples import snapshot, study_examples
from tests.making import ROOT, counts, drawn, envi, labels_of, picture

SIZE = (12, 16)
RUNS = int(os.environ.get("SKINSEG_RUNS", "12"))


def numbered(number, corner=2):
    """A mask whose first row spells a number, and whose last pixel has the value `corner`."""
    labels = np.full(SIZE, 2, "u1")
    labels[0] += np.unpackbits(np.array([number], ">u2").view("u1"))
    labels[-1, -1] = corner
    return labels


def number_of(labels):
    return int(np.packbits(np.asarray(labels)[0] == 3).view(">u2")[0])


def codes(study):
    return [each.code for each in skinseg.find_conflicts(study)]


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def bring_masks(source, target):
    shutil.copytree(
        source.folder / "annotations", target.folder / "annotations", dirs_exist_ok=True
    )


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """A study of one case, and two different cubes that are both called `scan.hdr`."""
    folder = tmp_path_factory.mktemp("synced")
    for seed in (1, 2):
        envi(folder / f"camera {seed}" / "scan.hdr", counts(seed))
    skinseg.add(folder / "study", [envi(folder / "first.hdr", counts())], annotator="Ana")
    for name in ("Eva", "Bo"):
        skinseg.Study(folder / "study").add_annotator(name)
    return folder


def two_copies(start, folder):
    return [skinseg.Study(shutil.copytree(start / "study", folder / name)) for name in "AB"]


@pytest.fixture
def pair(start, tmp_path):
    return two_copies(start, tmp_path)


def test_hair_is_not_exported_as_the_ink_that_has_its_value(pair, tmp_path):
    here, there = pair
    assert here.add_class("ink") == there.add_class("hair") == 4
    save_annotation(there, "first", "Ana", drawn(numbered(1, corner=4)))
    bring_masks(there, here)
    assert "'hair'" in skinseg.export(here, tmp_path / "out")[0]
    assert not list(tmp_path.glob("out/masks/*"))
    status = command("status", here.folder, "--json")
    assert [each["code"] for each in json.loads(status.stdout)["conflicts"]] == ["unknown-class"]
    assert "skinseg configure STUDY --add-class hair" in status.stderr

    command("configure", here.folder, "--add-class", "hair")
    assert (skinseg.export(here, tmp_path / "out"), codes(here)) == ([], [])
    assert here.classes[np.array(Image.open(tmp_path / "out/masks/first.png"))[-1, -1]] == "hair"
    ours, theirs = (study_examples(each, snapshot(each))[0]["first"] for each in pair)
    assert (ours.targets()[-1, -1], ours.mask_key != theirs.mask_key) == (5, True)


def test_a_new_picture_does_not_get_the_mask_of_its_namesake(pair, start, tmp_path):
    here, there = pair
    skinseg.add(there, [start / "camera 1"], picture(tmp_path / "scan.png", numbered(1) == 3))
    bring_masks(there, here)
    assert codes(here) == ["unlisted-case"]
    skinseg.add(here, [start / "camera 2"])
    assert (codes(here), here.status("scan")) == (["other-picture"], "unlabelled")
    skinseg.add(here, masks=picture(tmp_path / "scan.png", numbered(2) == 3))
    here.reload()
    assert [number_of(Image.open(each.path)) for each in here.mask_versions("scan", "Ana")] == [2]
    assert len(list(here.folder.glob("annotations/scan/Ana/*.png"))) == 2


def test_work_under_a_merged_name_is_shown_but_does_not_displace_the_truth(pair):
    here, there = pair
    skinseg.rename_annotator(here, "Eva", "Ana")
    save_annotation(there, "first", "Eva", drawn(numbered(1)))
    bring_masks(there, here)
    assert (here.statuses("first"), codes(here)) == ({"Ana": "approved"}, [])
    assert number_of(study_examples(here, snapshot(here))[0]["first"].targets()) == 1

    save_annotation(here, "first", "Ana", drawn(numbered(2)))
    for number in (3, 4):
        save_annotation(there, "first", "Eva", drawn(numbered(number)))
    bring_masks(there, here)
    (conflict,) = skinseg.find_conflicts(here)
    assert number_of(Image.open(conflict.subject)) == 4
    assert number_of(study_examples(here, snapshot(here))[0]["first"].targets()) == 2
    assert len(here.mask_versions("first", "Ana")) == 4
    save_annotation(here, "first", "Ana", drawn(numbered(4)))
    assert (number_of(labels_of(here, "first")), codes(here)) == (4, [])


def test_an_annotator_whom_only_the_other_computer_listed_can_be_taken_in(pair):
    here, there = pair
    save_annotation(there, "first", there.add_annotator("Cleo"), drawn(numbered(1)))
    bring_masks(there, here)
    assert codes(here) == ["unlisted-annotator"]
    command("configure", here.folder, "--rename-annotator", "Cleo=Bo")
    assert (codes(here), here.statuses("first")) == ([], {"Bo": "approved"})


@pytest.mark.parametrize("code", ["wrong-weights", "missing-weights"])
def test_a_card_does_not_load_without_its_own_weights(pair, code):
    study = pair[0]
    model = skinseg.Model.load(ROOT / "tests/study/format-2/study/models/v1")
    versions.add_version(study, model.save, current=True)
    folder = versions.model_folder(study, 1)
    assert (skinseg.Model.load(folder).card.token, codes(study)) == (model.card.token, [])
    weights = folder / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x07")
    if code == "missing-weights":
        weights.unlink()
    for use in (
        lambda: skinseg.Model.load(folder),
        lambda: versions.import_model(pair[1], folder),
        lambda: versions.make_current(study, 1),
    ):
        with pytest.raises(skinseg.SkinsegError, match="--restore") as refusal:
            use()
        assert refusal.value.problem.code == code
    assert codes(study) == [code]


@dataclass
class Drawing:
    """What the test knows of a mask. `knew` numbers the masks that its author had before them."""

    picture: str
    corner: str
    knew: set[int]


class Computers:
    """Two copies of a study, and a sync tool that carries one file at a time."""

    def __init__(self, start, folder, seed):
        self.start = start
        self.studies = two_copies(start, folder)
        self.chance = random.Random(seed)
        self.drawings = {}
        self.synced = self.files(self.studies[0])

    def files(self, study):
        paths = [*study.folder.glob("study*.json"), *study.folder.glob("annotations/*/*/*")]
        return {path.relative_to(study.folder): path.read_bytes() for path in paths}

    def work(self):
        study = self.chance.choice(self.studies)
        study.reload()
        name = self.chance.choice(["ink", "hair", "ruler"])
        people = [each.name for each in study.people]
        with suppress(skinseg.SkinsegError):
            match self.chance.randrange(12):
                case 0 | 1:
                    study.add_class(name)
                case 2:
                    skinseg.rename_class(study, name, name + "s")
                case 3:
                    study.add_annotator(self.chance.choice(["Cleo", "Dag"]))
                case 4:
                    self.merge(study, self.chance.choice(people), self.chance.choice(people))
                case 5 if len(study.cases) == 1:
                    skinseg.add(study, [self.start / f"camera {self.studies.index(study) + 1}"])
                case _:
                    self.draw(study)

    def merge(self, study, old, new):
        before = self.files(study)
        skinseg.rename_annotator(study, old, new)
        for path in self.files(study).keys() - before.keys():
            if path.suffix == ".png":  # The mask that stays is stored again.
                known = self.stored(study, path.parts[1], unquote(path.parts[2]))
                self.drawings[number_of(Image.open(study.folder / path))].knew |= {*known.values()}

    def draw(self, study):
        case = self.chance.choice(study.cases)
        author = self.chance.choice(study.people).id
        corner = max(study.classes)
        number = len(self.drawings) + 1
        knew = {*self.stored(study, case.id, author).values()}
        self.drawings[number] = Drawing(case.recording.paths[0], study.classes[corner], knew)
        mask = drawn(numbered(number, corner), approved=self.chance.random() < 0.5)
        save_annotation(study, case.id, author, mask)

    def carry_one(self):
        """Carry a file that differs. If both changed it, one is kept as a copy on each side."""
        sides = list(map(self.files, self.studies))
        paths = sorted(key for key in sides[0] | sides[1] if sides[0].get(key) != sides[1].get(key))
        if not paths:
            return False
        path = self.chance.choice(paths)
        changed = [
            side[path] for side in sides if side.get(path) not in (None, self.synced.get(path))
        ]
        if not changed:  # An old draft was thinned out.
            for study in self.studies:
                (study.folder / path).unlink(missing_ok=True)
        self.chance.shuffle(changed)
        mark = self.chance.choice([" (conflicted copy {})", "-LAPTOP-{}", ".sync-conflict-{}"])
        copy = path.with_stem(path.stem + mark.format(self.chance.getrandbits(30)))
        for name, content in zip([path, copy], changed, strict=False):
            self.synced[name] = content
            for study in self.studies:
                (study.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (study.folder / name).unlink(missing_ok=True)
                (study.folder / name).write_bytes(content)
        return True

    def person(self, study, annotator):
        listed = json.loads((study.folder / "study.json").read_bytes())["annotators"]
        return {each["id"]: each["merged_into"] for each in listed}.get(annotator) or annotator

    def stored(self, study, case, person):
        """The number of each mask in that person's folders, by its path."""
        return {
            path: number_of(Image.open(path))
            for path in study.folder.glob(f"annotations/{case}/*/*.png")
            if self.person(study, unquote(path.parent.name)) == person
        }

    def check(self, study):
        named = {Path(each.subject): each.code for each in skinseg.find_conflicts(study)}
        assert set(study.folder.glob("study?*.json")) <= set(named)
        pictures = {case.id: case.recording.paths[0] for case in study.cases}
        for case in {path.parts[-3] for path in study.folder.glob("annotations/*/*/*.png")}:
            if case not in pictures:
                assert study.folder / "annotations" / case in named
                continue
            folders = (study.folder / "annotations" / case).iterdir()
            for person in {self.person(study, unquote(each.name)) for each in folders}:
                self.check_masks(study, case, pictures[case], person, named)

    def check_masks(self, study, case, picture, person, named):
        stored = self.stored(study, case, person)
        ours = {path for path, at in stored.items() if self.drawings[at].picture == picture}
        history = [each.path for each in study.mask_versions(case, person)]
        assert (set(history), person in study.statuses(case)) == (ours, bool(ours))
        flagged = {(path.parent, code) for path, code in named.items()}
        assert all((path.parent, "other-picture") in flagged for path in stored.keys() - ours)
        if not ours:
            return
        current = self.drawings[stored[history[-1]]]
        try:
            shown = np.asarray(load_annotation(study, case, person).labels)
        except skinseg.SkinsegError:
            assert named[history[-1]] == "unknown-class"
            assert current.corner not in study.classes.values()
        else:
            assert number_of(shown) == stored[history[-1]]
            assert study.classes[shown[-1, -1]].rstrip("s") == current.corner.rstrip("s")
        for path in history[:-1]:
            if stored[path] not in (*current.knew, stored[history[-1]]):
                assert (path.parent, "parallel-masks") in flagged


@pytest.mark.parametrize("seed", range(RUNS))
def test_whatever_order_files_arrive_in_no_mask_is_misplaced_or_lost(start, tmp_path, seed):
    computers = Computers(start, tmp_path, seed)
    for _ in range(3):
        for _ in range(10):
            computers.work()
        for _ in range(computers.chance.randrange(10)):
            computers.carry_one()
            computers.check(computers.chance.choice(computers.studies))
    while computers.carry_one():
        pass
    for study in computers.studies:
        computers.check(study)
    first, second = (
        {case.id: study.statuses(case.id) for case in study.cases} for study in computers.studies
    )
    assert first == second
