"""The offer to add images that have arrived in a folder since it was added."""

from functools import partial
from pathlib import Path

from napari_skinseg.formats.text import pluralise
from napari_skinseg.intake.arrivals import find_arrivals
from napari_skinseg.intake.spec import AddSpec
from napari_skinseg.widgets.controls import View, column, row, text
from napari_skinseg.widgets.intake_dialog import start_intake
from napari_skinseg.workbench.background import Tasks
from napari_skinseg.workbench.bench import Workbench


class Arrivals(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._found: tuple[AddSpec, list[Path]] | None = None
        self._tasks = tasks = Tasks(bench.background)
        self.destroyed.connect(lambda *_: tasks.close())
        self.news = text()
        add = self.button("Add…", "See the new images before they are added", self._add)
        later = self.button("Later", "Ask again when the study is next opened", self._offer)
        column(self, row(self.news, add, later, stretch=0))
        self.follow(self._look, bench.study_opened)
        self.follow(self._show, bench.study_changed, bench.case_changed)
        self._show()

    def _look(self) -> None:
        self._offer()
        study = self.bench.require_study().study
        self._tasks.run("arrivals", partial(find_arrivals, study), self._offer)

    def _offer(self, found: tuple[AddSpec, list[Path]] | None = None) -> None:
        self._found = found
        if found:
            spec, images = found
            self.news.setText(f"{pluralise(len(images), 'new image')} in “{spec.images[0].name}”")
        self._show()

    def _show(self) -> None:
        """Not to a blind annotator, since the table would show diagnoses and masks."""
        session = self.bench.session
        self.setVisible(bool(self._found and session and not session.blind))

    def _add(self) -> None:
        assert self._found is not None
        spec, images = self._found
        start_intake(self, self.bench.require_study().study.folder, set(images), **spec.stated())
