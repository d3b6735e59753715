"""The label values and what they mean."""

from collections.abc import Iterable

UNLABELLED = 0
BACKGROUND = 1
SKIN = 2
LESION = 3
FIRST_ADDED = 4
LAST_ADDED = 203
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
_ADDED_COLOURS = ["#b57bff", "#c9a27e", "#22d3ee", "#ff8a3d", "#e879f9", "#a3e635"]


def outlined_values(values: Iterable[int]) -> list[int]:
    """Of a study's label values, those that get an outline: the lesion and added classes."""
    return [value for value in values if value >= LESION]


def outlined_with(chosen: int) -> int:
    """The class that outlining tools work on: a chosen one that was added, else the lesion."""
    return chosen if FIRST_ADDED <= chosen <= LAST_ADDED else LESION


def class_colour(value: int) -> str:
    return _COLOURS.get(value) or _ADDED_COLOURS[(value - FIRST_ADDED) % len(_ADDED_COLOURS)]


def spare_colours(values: Iterable[int]) -> list[str]:
    """The colours that none of those classes has, the plainest on skin first."""
    colours = _ADDED_COLOURS[2:] + _ADDED_COLOURS[:2]
    taken = set(map(class_colour, values))
    return [each for each in colours if each not in taken] or colours
