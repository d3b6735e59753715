"""The names that users type for people, classes and lesions."""

import unicodedata
from urllib.parse import quote

from napari_skinseg.errors import SkinsegError

_LONGEST_NAME = 60


def tidy_name(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def checked_name(name: str) -> str:
    if not 0 < len(name := tidy_name(name)) <= _LONGEST_NAME or not name.isprintable():
        raise SkinsegError(f"Give a name of at most {_LONGEST_NAME} letters.")
    return name


def id_for(name: str) -> str:
    """It names a folder, and a letter of some scripts takes nine bytes of that."""
    return name if len(quote(name)) <= 200 else name[:15]
