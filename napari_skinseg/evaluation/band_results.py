"""The stored answers about bands: Dice against their number, and a model's reliance on them."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from napari_skinseg.evaluation.comparisons import (
    MARGIN,
    Comparison,
    against_colour,
    compare,
    finds_lesions,
)
from napari_skinseg.evaluation.fold_results import MethodResult
from napari_skinseg.evaluation.results import NO_IDS, Evaluation, or_none
from napari_skinseg.formats.model_cards import SeenCases
from napari_skinseg.formats.text import pluralise
from napari_skinseg.scoring.intervals import DIFFERENCE, Estimate, mean_interval
from napari_skinseg.study.last_result import LastResult

if TYPE_CHECKING:
    import pandas as pd


class BandCurve(LastResult):
    """Lesion Dice against the number of bands, as `band_curve` returns it.

    `table` gives it as a DataFrame and `message` in words. `evaluation` has each case's scores.
    """

    file = "band-curve.json"

    evaluation: Evaluation

    def table(self) -> pd.DataFrame:
        """One row for each number of bands, then RGB and all bands, whose `bands` is NaN."""
        import pandas as pd

        return pd.DataFrame(self.summary()["curve"]).astype({"bands": float})

    def summary(self) -> dict[str, Any]:
        comparisons = {each.row.title: each for each in self.against_rgb()}
        curve = []
        for row in self.rows():
            dice = self.evaluation.estimate(row)
            comparison = comparisons.get(row.title)
            curve.append(
                {"bands": row.band_count, "name": self.name_of(row)}
                | dict(zip(("dice", "low", "high"), map(or_none, dice), strict=True))
                | {"against_rgb": comparison and comparison.verdict}
                | {"chosen": [fold.bands for fold in row.folds if fold.bands]}
            )
        return {"curve": curve, "verdict": self.verdict(), "synthetic": self.evaluation.synthetic}

    def message(self) -> str:
        scope = pluralise(len(self.evaluation.cases_with_class()), "case")
        if self.evaluation.synthetic:
            scope += ", synthetic data"
        lines = [
            f"Lesion Dice (95 % interval) of {self.evaluation.rows[0].method} on {scope}:",
            *(f"{self.name_of(row)}: {self.evaluation.estimate(row)}" for row in self.rows()),
        ]
        lines.append(self.verdict())
        if self.evaluation.unit != "patient":
            lines.append(NO_IDS)
        if skipped := self.skipped_filter():
            lines.append(skipped)
        return "\n".join(lines)

    def skipped_filter(self) -> str:
        """A sentence if only the row of all bands could be smoothed or differentiated."""
        return self.evaluation.rows[0].preparation.skipped_filter(bands_are_chosen=True)

    def rows(self) -> list[MethodResult]:
        """By number of bands, then RGB, then all bands."""
        everything, colour, *few = self.evaluation.rows
        return [*few, colour, everything]

    @staticmethod
    def name_of(row: MethodResult) -> str:
        if row.band_count:
            return pluralise(row.band_count, "band")
        return "RGB" if row.colour_only else "All bands"

    def against_rgb(self) -> list[Comparison]:
        *few, colour, _ = self.rows()
        everything = against_colour(self.evaluation)
        each = compare(self.evaluation, [(row, colour) for row in few])
        return [*each, everything] if everything else each

    def verdict(self) -> str:
        *few, _, everything = self.rows()
        if not any(finds_lesions(self.evaluation, row) for row in self.rows()):
            return "No gain can be claimed: no set of bands clearly finds these lesions."
        gains = [each for each in self.against_rgb() if each.sign > 0]
        better = [self.name_of(each.row).lower() for each in gains]
        how = "Clearly" if all(each.is_firm for each in gains) else "Probably"
        gain = (
            f"{how} better than RGB: {', '.join(better)}."
            if better
            else "There is no clear gain over RGB, with any number of bands."
        )
        close = [
            each
            for each in compare(self.evaluation, [(row, everything) for row in few])
            if each.gain.value > -MARGIN and finds_lesions(self.evaluation, each.row)
        ]
        if not close:
            return f"{gain} No smaller set comes within {MARGIN} of all bands."
        return (
            f"{gain} The smallest set that loses less than {MARGIN} against all bands on these"
            f" cases has {self.name_of(close[0].row)}, with a difference of {close[0].gain}."
        )


class Reliance(LastResult):
    """How much a model's lesion Dice falls without each range of bands, as `band_reliance` finds.

    `drops` has a list for each of the `ranges`, with a number for each of the `cases`. `seen` is
    what the model learnt from. Releases before 0.3 recorded only each case's patient.
    """

    file = "reliance.json"

    version: int
    method: str
    unit: str
    synthetic: bool
    seen: SeenCases | None = None
    cases: list[str] = Field(default_factory=list)
    patients: list[str]
    ranges: list[tuple[float, float]]
    drops: list[list[float]]

    def table(self) -> pd.DataFrame:
        """One row for each range, with the mean drop and its 95 % interval over patients."""
        import pandas as pd

        return pd.DataFrame(self.summary()["ranges"], dtype=float)

    def summary(self) -> dict[str, Any]:
        columns = ("from_nm", "to_nm", "drop", "low", "high")
        ranges = [
            dict(zip(columns, [*ends, *map(or_none, drop)], strict=True))
            for ends, drop in zip(self.ranges, self._estimates(), strict=True)
        ]
        return {"model": self.version, "ranges": ranges, "synthetic": self.synthetic}

    def message(self) -> str:
        drop, (first, last) = max(zip(self._estimates(), self.ranges, strict=True))
        scope = (
            f"On {pluralise(len(set(self.patients)), 'held-out patient')}"
            f"{' (synthetic data)' if self.synthetic else ''}, model v{self.version}"
        )
        if drop.value < MARGIN:
            return (
                f"{scope} loses less than {MARGIN} of lesion Dice without any one range of bands."
            )
        where = f"{first:.0f}" if first == last else f"{first:.0f} to {last:.0f}"
        where = f"{where}{self.unit}" if self.unit else f"band {where}"
        return f"{scope} relies most on {where}: without it, lesion Dice falls by {drop}."

    def _estimates(self) -> list[Estimate]:
        return [mean_interval(drops, self.patients, DIFFERENCE) for drops in self.drops]
