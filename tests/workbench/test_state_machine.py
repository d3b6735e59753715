"""Random work at the workbench, checked against a model that shares no code with it.

Set SKINSEG_STEPS for a long run, such as 200000, and SKINSEG_SEED for another one.
"""

import os
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from PIL import Image

import napari_skinseg as skinseg
from napari_skinseg.jobs.predictor import Predictor
from napari_skinseg.study.annotations import save_annotation
from tests.making import blob, drawn, photograph, picture
from tests.workbench.user import User, add_model

SHAPE = (12, 16)
CASES = ("a", "b", "c")
PICTURES = {case: photograph(at, SHAPE)[0] for at, case in enumerate(CASES)}
STEPS = int(os.environ.get("SKINSEG_STEPS", "750"))
pixels = st.tuples(st.integers(0, 11), st.integers(0, 15))
discs = st.sampled_from([0.15, 0.25, 0.4]).map(lambda radius: 2 + blob(radius=radius))


@dataclass(frozen=True)
class Mask:
    labels: np.ndarray
    by_hand: np.ndarray
    approved: bool = False
    clicks: frozenset = frozenset()


class Model:
    """What should be stored. It knows a suggestion only as the user does, from the screen."""

    def __init__(self):
        self.masks, self.person, self.blind = {}, "lead", False
        self.steps = {}
        self.open("a")

    @property
    def mask(self):
        return self.masks.get(
            (self.case, self.person), Mask(np.zeros(SHAPE, int), np.zeros(SHAPE, bool))
        )

    def open(self, case):
        self.case = case
        self.past, self.future = self.steps.setdefault(case, ([], []))
        self.brush, self.looked, self.waited = None, False, False

    def become(self, mask, new_step=True):
        self.past += [self.mask] * new_step
        self.future.clear()
        self.looked = self.in_step = False
        self.masks[self.case, self.person] = mask

    def paint(self, where, value, new_step, says_approved):
        labels = np.where(where, value, self.mask.labels)
        approved = self.mask.approved and np.array_equal(labels, self.mask.labels)
        # Painting skin settles skin that might have been background, which the screen cannot tell.
        if value == 2 and (where & ~self.mask.by_hand).any():
            approved &= says_approved
        self.become(Mask(labels, self.mask.by_hand | where, approved, self.mask.clicks), new_step)
        self.in_step = True

    def take(self, screen, approved):
        assert screen.all()
        assert np.array_equal(screen[self.mask.by_hand], self.mask.labels[self.mask.by_hand])
        self.become(Mask(screen, self.mask.by_hand, approved))

    def travel(self, source, target):
        if source:
            target.append(self.mask)
            self.masks[self.case, self.person] = source.pop()
            self.looked = self.in_step = False


class Labelling(RuleBasedStateMachine):
    template = None
    steps = 0

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=self.template.parent))
        os.environ["SKINSEG_HOME"] = str(self.folder)
        shutil.copytree(self.template, self.folder / "study")
        self.began = Labelling.steps
        self.user, self.model = User(self.study(), "lead"), Model()
        self.user.bench.settings.filled = True
        self.user.bench.tools.sizes["Brush"] = 2
        self.look()

    def teardown(self):
        self.user.bench.close_study()
        self.check_stored(self.model.masks)
        shutil.rmtree(self.folder)

    def has_worked_a_while(self):
        """Starting afresh makes new layers, which takes as long as twenty other steps."""
        return Labelling.steps - self.began > 15

    def study(self):
        return skinseg.Study(self.folder / "study")

    def says_approved(self):
        return self.user.session.status(self.model.case) == "approved"

    def suggests(self):
        return any(words.startswith("Suggested") for words in self.user.legend)

    @rule(pixel=pixels, value=st.sampled_from([1, 2, 3, 255]), held=st.booleans())
    def press(self, pixel, value, held):
        self.release()
        self.user.bench.tools.choose_class(value)
        self.user.mouse("press", pixel)
        where = np.zeros(SHAPE, bool)
        where[pixel] = True
        self.model.paint(where, value, True, self.says_approved())
        self.model.brush = pixel, value
        if not held:
            self.release()

    @rule(column=st.integers(0, 15))
    def move(self, column):
        (row, start), value = self.model.brush or ((0, 0), None)
        self.user.mouse("move", (row, column))
        if value:
            where = np.zeros(SHAPE, bool)
            where[row, min(start, column) : max(start, column) + 1] = True
            self.model.paint(where, value, not self.model.in_step, self.says_approved())
            self.model.brush = (row, column), value

    @rule()
    def release(self):
        self.user.mouse("release", self.model.brush[0] if self.model.brush else (0, 0))
        self.model.looked &= self.model.brush is None
        self.model.brush = None

    @precondition(lambda self: not self.model.blind)
    @rule(pixel=pixels, inside=st.booleans())
    def click(self, pixel, inside):
        self.release()
        self.user.click(pixel, inside)
        self.model.become(replace(self.model.mask, clicks=self.model.mask.clicks | {pixel}))

    @rule(after_looking=st.booleans())
    def accept(self, after_looking):
        if after_looking:
            self.look()
        screen, suggested, revision = self.user.screen(), self.suggests(), self.revision()
        self.user.accept()
        if self.revision() != revision:
            assert suggested
            same = np.array_equal(screen, self.model.mask.labels)
            self.model.take(screen, self.model.mask.approved and same)
        else:
            assert not (suggested and self.model.looked)

    @rule(after_looking=st.booleans())
    def approve(self, after_looking):
        if after_looking:
            self.look()
        model, screen, before = self.model, self.user.screen(), self.user.bench.case
        revision = self.revision()
        self.user.approve()
        if before.state.revision != revision:
            assert model.waited
            model.take(screen, approved=True)
        elif model.looked and screen.all():
            assert model.mask.approved and np.array_equal(screen, model.mask.labels)
        if self.user.bench.case is not before:
            assert model.mask.approved
            model.open(self.user.session.case.id)
            assert not model.mask.approved

    @rule(forwards=st.booleans())
    def undo_or_redo(self, forwards):
        model, case = self.model, self.user.bench.case
        (case.redo if forwards else case.undo)()
        model.travel(*[model.past, model.future][:: -1 if forwards else 1])

    @rule(by=st.sampled_from([-1, 1]))
    def step(self, by):
        self.user.session.step(by)
        self.model.open(CASES[(CASES.index(self.model.case) + by) % 3])

    @precondition(lambda self: self.user.background.held)
    @rule(which=st.integers(0, 9), fails=st.booleans())
    def late_result(self, which, fails):
        held = self.user.background.held
        which %= len(held)
        failing = fails and held[which][0] == "suggestion"
        self.user.background.finish(which, MemoryError() if failing else None)
        self.user.bench.poll()

    @rule()
    def look(self):
        self.user.look()
        self.model.waited = True
        self.model.looked = self.model.brush is None

    @rule(labels=discs)
    def retrain(self, labels):
        add_model(self.study(), {case: np.roll(labels, at, 1) for at, case in enumerate(CASES)})
        self.user.session.reload()
        self.model.looked = False

    @rule(labels=discs)
    def import_from_another_program(self, labels):
        self.user.session.save_now()
        save_annotation(
            self.study(), self.model.case, self.model.person, drawn(labels, kind="import")
        )
        self.user.session.reload()
        self.model.become(Mask(labels, np.zeros(SHAPE, bool), approved=True))
        del self.model.steps[self.model.case]
        self.model.open(self.model.case)

    @precondition(has_worked_a_while)
    @rule(person=st.sampled_from(["lead", "second"]), blind=st.booleans())
    def change_person(self, person, blind):
        self.began = Labelling.steps
        self.user.session.work_as(person.upper(), blind)
        self.model.person, self.model.blind = person, blind
        self.model.steps.clear()
        self.model.open(self.model.case)

    @precondition(has_worked_a_while)
    @rule()
    def restart(self):
        self.began = Labelling.steps
        self.user.bench.close_study()
        self.check_stored(self.model.masks)
        self.user.bench.open_study(self.study(), self.model.case)
        self.model.steps.clear()
        self.model.open(self.model.case)

    @invariant()
    def the_screen_shows_this_case_and_this_mask(self):
        Labelling.steps += 1
        user, mask, screen = self.user, self.model.mask, self.user.screen()
        assert np.array_equal(user.mask, mask.labels)
        assert self.says_approved() == mask.approved
        assert {
            click.pixel for click in user.bench.case.state.annotation.open_clicks
        } == mask.clicks
        shown = user.bench.layers.get("colour")
        assert not (shown and shown.visible) or np.array_equal(
            shown.data, PICTURES[self.model.case]
        )
        if not self.suggests():
            assert np.array_equal(screen, mask.labels)
        elif self.model.looked:
            assert np.array_equal(screen[mask.by_hand], mask.labels[mask.by_hand])
            assert mask.clicks or not mask.labels.all()
        named = {255: "Ignored", 1: "Background"}
        own = {"Approved", "Your outline"} | {named[each] for each in named if each in mask.labels}
        assert not self.model.blind or set(user.legend) <= own
        if self.model.looked:
            self.check_stored([(self.model.case, self.model.person)])

    def revision(self):
        return self.user.bench.case.state.revision

    def check_stored(self, keys):
        annotations = self.folder / "study" / "annotations"
        assert {(each.parent.name, each.name) for each in annotations.glob("*/*")} <= set(
            self.model.masks
        )
        for key in set(keys) & set(self.model.masks):
            newest = max(annotations.joinpath(*key).glob("*.png"))
            assert np.array_equal(Image.open(newest), self.model.masks[key].labels)
            assert ("approved" in newest.name) == self.model.masks[key].approved


def test_what_is_stored_and_shown_is_what_the_user_did(tmp_path, monkeypatch):
    monkeypatch.setattr(Predictor, "request", lambda *_: None)
    files = [picture(tmp_path / f"{case}.png", colours) for case, colours in PICTURES.items()]
    skinseg.Study.create(tmp_path / "study", "lead").add_annotator("second")
    skinseg.add(tmp_path / "study", files)
    Labelling.template, Labelling.steps = tmp_path / "study", 0
    number = int(os.environ.get("SKINSEG_SEED", "0"))
    while Labelling.steps < STEPS:
        number += 1
        run_state_machine_as_test(
            seed(number)(lambda: Labelling()),
            settings=settings(max_examples=6, stateful_step_count=200, phases=[Phase.generate]),
        )
    print(f"{Labelling.steps} steps")
