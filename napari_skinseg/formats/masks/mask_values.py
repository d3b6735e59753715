"""What the pixels of somebody else's mask mean."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_skinseg.errors import UNCLEAR_MASK, Remedy, SkinsegError
from napari_skinseg.formats.masks import shades
from napari_skinseg.formats.masks.naming import class_named, is_generic, label_named
from napari_skinseg.formats.masks.stored import COLOUR, Stored
from napari_skinseg.formats.sources import refusal
from napari_skinseg.formats.text import folded, stated_pairs
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, SKIN, UNLABELLED

Values = str | Mapping[Any, str | int] | None


class Interpreted(NamedTuple):
    """`assumed` is the stored value that was taken for the lesion though nothing said so.

    `named` holds the labels that the user or the file gave a value, whether or not it occurs.
    """

    labels: np.ndarray
    lesion_only: bool
    assumed: str | None
    named: set[int]


def interpret(
    path: Path, stored: Stored, values: Values, classes: Mapping[int, str]
) -> Interpreted:
    stated = parse_values(values or {}, classes)
    names = dict(stored.names)
    if stored.drawn:
        pixels = stored.pixels
        present = shades.values_in(pixels)
    else:
        pixels, present = _flat_tones(path, stored.pixels, bool(stated or names))
    meanings = _meanings(stored, present, stated, classes)
    marked = [value for value in present if value and value not in meanings]
    assumed = None
    if stored.is_ours:
        meanings.setdefault(0, SKIN)
    elif _is_lesion_or_not(names, meanings, marked, stated, stored.drawn):
        meanings |= {0: SKIN} | dict.fromkeys(marked, LESION)
        assumed = _as_text(marked[0]) if marked and not stored.drawn else None
    meanings.setdefault(0, UNLABELLED)
    if meanings.get(LESION) == LESION:  # It follows our own numbering.
        meanings.setdefault(IGNORE, IGNORE)
    if set(present) - set(meanings):
        raise _unclear(path, stored, present, meanings)
    labels = np.zeros(pixels.shape, np.uint8)
    for value in present:
        labels[pixels == value] = meanings[value]
    # A file of outlines names only the classes that it has.
    named = {*meanings.values(), *(stated.values() if stored.drawn else ())}
    return Interpreted(labels, BACKGROUND not in meanings.values(), assumed, named)


def parse_values(values: Values, classes: Mapping[int, str]) -> dict[float | str, int]:
    """The label value of each stored value or class name.

    `values` is a mapping, or a text such as "1=background,#ff0000=lesion,ruler=ignore".
    """
    meanings: dict[float | str, int] = {}
    pairs = stated_pairs(values) if isinstance(values, str) else values or {}
    numbered = {str(label): label for label in (*classes, UNLABELLED, IGNORE)}
    for value, name in pairs.items():
        label = numbered.get(str(name).strip(), label_named(str(name), classes))
        if label is None:
            raise SkinsegError(
                f"The mask value '{value}={name}' is not understood. Write VALUE=CLASS, where the "
                f"class is one of {', '.join(classes.values())}, ignore or unlabelled."
            )
        meanings[_stored_value(str(value).strip())] = label
    return meanings


def _stored_value(text: str) -> float | str:
    with suppress(ValueError):
        if text.startswith("#"):
            colour = int(text[1:], 16)
            return COLOUR + colour if colour else 0
        return float(text)
    return folded(text)


def _flat_tones(path: Path, pixels: np.ndarray, explained: bool) -> tuple[np.ndarray, list[float]]:
    """The pixels without any smoothing of their edges, and their values."""
    if pixels.dtype.kind not in "biuf" or not np.isfinite(pixels).all():
        raise refusal(path, "not-a-mask", "holds values that are not numbers, so it is not a mask.")
    pixels = pixels.astype(np.uint8) if pixels.dtype == bool else pixels
    present = shades.values_in(pixels)
    if len(present) > shades.MOST_CLASSES or (not explained and shades.soft_edged(pixels, present)):
        pixels = shades.two_tone(path, pixels)
        present = shades.values_in(pixels)
    return pixels, present


def _meanings(
    stored: Stored, present: list[float], stated: dict[float | str, int], classes: Mapping[int, str]
) -> dict[float, int]:
    """The label value of each stored value, as the user states it or else as the file names it."""
    meanings = {}
    named = class_named if stored.is_ours else label_named
    for value, name in stored.names.items():
        key = _stored_value(name) if stored.drawn else folded(name)
        label = stated.get(key, named(name, classes))
        if label is not None:
            meanings[value] = label
    if LESION in meanings.values() and SKIN not in meanings.values():
        # With no class for skin, everything that is not the lesion is lumped together.
        rest = {label for label in meanings.values() if label in (UNLABELLED, BACKGROUND)}
        if stored.drawn:
            meanings[0] = SKIN
        elif len(rest) == 1:
            meanings = {value: SKIN if each in rest else each for value, each in meanings.items()}
    numbers = {value: label for value, label in stated.items() if not isinstance(value, str)}
    if stored.drawn:
        return meanings | {value: label for value, label in numbers.items() if value == 0}
    if numbers and set(present) - {0} == {255} and 255 not in numbers:
        return {}  # A folder may mix plain 0/255 masks with those that the stated values describe.
    return meanings | numbers


def _is_lesion_or_not(
    names: Mapping[float, str],
    meanings: Mapping[float, int],
    marked: list[float],
    stated: Mapping[float | str, int],
    drawn: bool,
) -> bool:
    """Whether the values that nothing explains can only be the lesion, and zero the rest."""
    if not all(is_generic(names.get(value, "")) for value in marked):
        return False
    if drawn:
        if len(marked) > 1 and all(names[value].isdigit() for value in marked):
            return False  # Classes that have only numbers are no more alike than a PNG's values.
        # Outlines with no class are lesions, unless others are called so or some are skin.
        return not {SKIN, LESION} & set(meanings.values()) and (bool(marked) or not names)
    named_labels = {label for value, label in meanings.items() if value and label != IGNORE}
    return len(marked) <= 1 and not named_labels and not (stated and 0 in meanings)


def _unclear(
    path: Path, stored: Stored, present: list[float], meanings: Mapping[float, int]
) -> SkinsegError:
    if stored.drawn:
        listed = [stored.names[value] for value in present if value not in meanings]
        cause = f"{path} has outlines of the unknown classes {', '.join(map(repr, listed))}."
        example = "NAME=lesion,NAME=ignore"
    else:
        listed = [_as_text(value) for value in present]
        named = [
            f"{text} ({stored.names[value]})" if value in stored.names else text
            for value, text in zip(present, listed, strict=True)
        ]
        cause = f"{path} holds the values {', '.join(named)}, which could mean several things."
        example = "VALUE=skin,VALUE=lesion"
    remedy = Remedy("Say what each is", "mask_values", example, choices=listed)
    return SkinsegError(cause, remedy, code=UNCLEAR_MASK, subject=path)


def _as_text(value: float) -> str:
    return f"#{int(value) - COLOUR:06x}" if value >= COLOUR else f"{value:g}"
