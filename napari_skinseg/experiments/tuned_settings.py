"""Which of an evaluation's settings were chosen by looking at the patients that it scores."""

import re

from napari_skinseg.experiments.band_results import BandChoice
from napari_skinseg.experiments.fold_results import MethodResult
from napari_skinseg.methods.registry import METHODS
from napari_skinseg.study.folder import Study

_SAME_NM = 2


def changed_settings(row: MethodResult) -> list[str]:
    """The searchable settings that differ from the method's defaults."""
    if row.method not in METHODS:
        return []
    defaults = METHODS[row.method].options()
    searched = [name for name in defaults.searched if name in row.options]
    return [name for name in searched if row.options[name] != getattr(defaults, name)]


def tuned_settings(study: Study, row: MethodResult) -> list[str]:
    """The names of the settings that were chosen on this study's patients.

    Changed settings count if the study holds a search of that method, since people round what a
    search gives them. Bands count if the study's band choice ever gave most of them.
    """
    own = re.compile(f"{re.escape(row.method)}-[0-9a-f]{{16}}")
    searched = any(own.fullmatch(path.stem) for path in study.inside("tuning").glob("*"))
    names = list(row.changed) if searched else []
    if (bands := row.preparation.bands) and (choice := BandChoice.latest(study)):
        near = [any(abs(band - nm) <= _SAME_NM for nm in choice.ever_chosen) for band in bands]
        if 2 * sum(near) >= len(bands):
            names.append("bands")
    return names
