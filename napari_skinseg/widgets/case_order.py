"""The menus that filter and sort the case list."""

from napari_skinseg.widgets.controls import View, column, refill, row
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.case_rows import DOUBT, QUALITY_FIELDS

_AS_ADDED = "As added"
_WORST_IS_HIGHEST = {DOUBT, *QUALITY_FIELDS} - {"Focus"}


class OrderMenus(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.only = self.choice([], "Which cases to list", self._filter)
        self.sort = self.choice([], "The field to sort by", self._sort)
        self.reverse = self.button("↓", "Reverse the order", self._reverse, checkable=True)
        menus = row(self.only, self.sort, self.reverse)
        menus.setStretch(0, 1)
        menus.setStretch(1, 1)
        column(self, menus)
        self.follow(self._show, bench.study_changed, bench.cases_changed)
        self._show()

    def _filter(self, name: str) -> None:
        self.bench.require_study().cases.choose(only=name)

    def _sort(self, title: str) -> None:
        self.bench.require_study().cases.choose(
            sort=None if title == _AS_ADDED else title, descending=title in _WORST_IS_HIGHEST
        )

    def _reverse(self) -> None:
        cases = self.bench.require_study().cases
        cases.choose(sort=cases.query.sort or "Case", descending=not cases.query.descending)

    def _show(self) -> None:
        if self.bench.session is None:
            return
        cases = self.bench.session.cases
        query = cases.query
        refill(self.only, cases.applicable(cases.filters), query.only)
        refill(self.sort, [_AS_ADDED, *cases.applicable(cases.fields)], query.sort or _AS_ADDED)
        self.reverse.setChecked(query.descending)
