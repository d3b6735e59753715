"""What this computer's user has opened, and as whom. It lives in their own data folder."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

import platformdirs
from pydantic import BaseModel

from napari_skinseg.errors import IntactFileError, SkinsegError
from napari_skinseg.storage import read_record, user_folder, write_text
from napari_skinseg.study.folder import Study, is_study

_FORMAT = 1
_RECENT_KEPT = 6


class LocalAnnotators(BaseModel):
    """Who last labelled in a study, and who of its annotators works blind, by their ids."""

    last: str
    blind: set[str] = set()


class Preferences(BaseModel):
    """`name` is the last that was given, and `lead_name` the last that a study's lead gave.

    `studies` goes by a study's id, which a move keeps.
    """

    format: int = _FORMAT
    name: str = ""
    lead_name: str = ""
    recent: list[str] = []
    retrains_after_approval: bool = False
    studies: dict[str, LocalAnnotators] = {}


def load_preferences() -> Preferences:
    with suppress(SkinsegError):
        return read_record(_path(), Preferences, _FORMAT)
    return Preferences()


def local_annotators(study: Study) -> LocalAnnotators | None:
    """Those who have labelled the study on this computer, else the one that a pack was made for."""
    manifest = study.manifest
    if annotators := load_preferences().studies.get(manifest.id):
        return annotators
    if (invited := manifest.default_annotator) is None:
        return None
    return LocalAnnotators(last=invited, blind={invited} if manifest.default_blind else set())


def recent_studies() -> list[Path]:
    return [folder for folder in map(Path, load_preferences().recent) if is_study(folder)]


def new_study_folder(pictures: Path) -> Path:
    """A free place among the user's documents, named after where the pictures are."""
    name = (pictures if pictures.is_dir() else pictures.parent).name or "study"
    home = Path(os.environ.get("SKINSEG_HOME") or platformdirs.user_documents_path())
    names = chain([name], (f"{name} {number}" for number in count(2)))
    return next(folder for each in names if not (folder := home / "Skin studies" / each).exists())


def remember_study(study: Study) -> None:
    with suppress(SkinsegError), _editing() as preferences:
        recent = dict.fromkeys([str(study.folder), *preferences.recent])
        preferences.recent = list(recent)[:_RECENT_KEPT]


def remember_annotator(study: Study, annotator: str, blind: bool) -> None:
    """Refuses if it cannot be stored, or the study would reopen as the person before."""
    with _editing() as preferences:
        annotators = local_annotators(study) or LocalAnnotators(last=annotator)
        preferences.studies[study.manifest.id] = annotators
        annotators.last = annotator
        annotators.blind = (
            annotators.blind | {annotator} if blind else annotators.blind - {annotator}
        )
        if (name := study.annotator_name(annotator)) != getpass.getuser():
            preferences.name = name
            if annotator == study.manifest.lead_annotator:
                preferences.lead_name = name


def remember_retraining(after_approval: bool) -> None:
    with _editing() as preferences:
        preferences.retrains_after_approval = after_approval


@contextmanager
def _editing() -> Iterator[Preferences]:
    """A missing or damaged file starts afresh. One that is locked or newer is left as it is."""
    try:
        preferences = read_record(_path(), Preferences, _FORMAT)
    except IntactFileError:
        raise
    except SkinsegError:
        preferences = Preferences()
    yield preferences
    write_text(_path(), preferences.model_dump_json(indent=1))


def _path() -> Path:
    return user_folder() / "preferences.json"
