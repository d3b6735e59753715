"""The label values and what they mean."""

from collections.abc import Sequence

UNLABELLED = 0
BACKGROUND = 1
SKIN = 2
LESION = 3
FIRST_ADDED = 4
IGNORE = 255

# Only in training targets: an outside mask's "not lesion", which may be skin or background.
NOT_LESION = 254

NAMES = {BACKGROUND: "background", SKIN: "skin", LESION: "lesion"}

_COLOURS = {
    UNLABELLED: "#000000",
    BACKGROUND: "#4c8dff",
    SKIN: "#2fc98e",
    LESION: "#ff4f6d",
    IGNORE: "#b8b8b8",
}
_ADDED_COLOURS = ["#b57bff", "#ffc233", "#22d3ee", "#ff8a3d", "#e879f9", "#a3e635"]


def class_names(added: Sequence[str] = ()) -> dict[int, str]:
    """Label value to name, for the three fixed classes and a study's own."""
    return NAMES | dict(enumerate(added, FIRST_ADDED))


def class_colour(value: int) -> str:
    return _COLOURS.get(value) or _ADDED_COLOURS[(value - FIRST_ADDED) % len(_ADDED_COLOURS)]
