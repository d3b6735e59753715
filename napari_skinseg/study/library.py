"""A study's reference spectra, which are drawn over its plots."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from pydantic import BaseModel

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.spectral_libraries import ReferenceSpectrum, read_library
from napari_skinseg.formats.text import abbreviate_list
from napari_skinseg.storage import read_record, write_text
from napari_skinseg.study.folder import Study, StudyLike, as_study

_FILE = "reference-spectra.json"
_SHOWN_AT_FIRST = 4

_Spectra = list[ReferenceSpectrum]


class _Library(BaseModel):
    format: int = 1
    spectra: _Spectra = []


def reference_spectra(study: Study) -> _Spectra:
    path = study.inside(_FILE)
    return read_record(path, _Library, 1).spectra if path.exists() else []


def add_reference_spectra(
    study: StudyLike,
    path: str | os.PathLike[str],
    on_note: Callable[[str], None] = lambda note: None,
) -> list[str]:
    """Copy reference spectra into the study. The first four of them are drawn over its plots.

    Parameters
    ----------
    study
        The study to change. A spectrum replaces any with the same name.
    path
        An ENVI spectral library, or a table with a column of wavelengths and one for each spectrum.
    on_note
        A function that is told of the rows and columns that were not read.

    Returns
    -------
    list
        Their names.

    Examples
    --------
    >>> np.savetxt("tile.txt", [(400, 0.50), (900, 0.52)])
    >>> skinseg.add_reference_spectra(skinseg.Study("study"), "tile.txt")
    ['tile']
    """
    study = as_study(study)
    new: dict[str, ReferenceSpectrum] = {}
    for at, spectrum in enumerate(read_library(Path(path), on_note)):
        name = f"{spectrum.name} ({at + 1})" if spectrum.name in new else spectrum.name
        new[name] = spectrum.model_copy(update={"name": name, "shown": at < _SHOWN_AT_FIRST})
    _change(study, (), lambda old: list(({each.name: each for each in old} | new).values()))
    return list(new)


def show_reference_spectra(study: Study, names: Collection[str], shown: bool) -> None:
    def switched(each: ReferenceSpectrum) -> ReferenceSpectrum:
        return each.model_copy(update={"shown": shown}) if each.name in names else each

    _change(study, names, lambda old: list(map(switched, old)))


def remove_reference_spectra(study: Study, names: Collection[str]) -> None:
    _change(study, names, lambda old: [each for each in old if each.name not in names])


def _change(study: Study, names: Collection[str], edit: Callable[[_Spectra], _Spectra]) -> None:
    with study.locked():
        old = reference_spectra(study)
        if unknown := set(names) - {each.name for each in old}:
            known = abbreviate_list(each.name for each in old) or "none"
            raise SkinsegError(f"No reference spectrum is called '{min(unknown)}'. Known: {known}.")
        write_text(study.inside(_FILE), _Library(spectra=edit(old)).model_dump_json())
    study.announce_change()
