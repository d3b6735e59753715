"""The names that users type for people, cases, classes and lesions."""

import re
import unicodedata
from urllib.parse import quote

from napari_skinseg.errors import SkinsegError

_LONGEST_NAME = 60
_LONGEST_FILE_NAME = 200
# Windows keeps these for devices, with any ending.
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)


def tidy_name(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def name_key(name: str) -> str:
    """What a name's spellings share, whatever their letter case, spacing or form of accents."""
    return tidy_name(name).casefold()


def id_key(name: str) -> str:
    """As `name_key`, for a patient's or lesion's id, which may also be typed in full width."""
    return name_key(unicodedata.normalize("NFKC", name))


def checked_name(name: str) -> str:
    name = tidy_name(name)
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
        raise SkinsegError(f"Give a name of at most {_LONGEST_NAME} letters.")
    return name


def can_name_a_file(name: str) -> bool:
    """Whether Linux, macOS and Windows all allow it, once it has an ending."""
    is_short = len(name.encode()) <= _LONGEST_FILE_NAME
    return is_short and not set(name) & set('<>"|?*/\\:') and not _DEVICE.fullmatch(name)


def id_for(name: str) -> str:
    """A new annotator's id, which must name a folder on any system."""
    if len(quote(name)) > _LONGEST_FILE_NAME:  # A letter of some scripts takes nine bytes.
        return name[:15].rstrip()  # Windows drops a space at the end of a folder's name.
    return f"_{name}" if _DEVICE.fullmatch(name) else name
