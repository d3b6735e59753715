"""What the pixels of somebody else's mask mean."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from napari_skinseg.errors import AmbiguousMaskError, SkinsegError
from napari_skinseg.formats.text import words
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, SKIN, UNLABELLED

# Colours travel as one number each, above any grey level.
_COLOUR = 1 << 32
_MOST_CLASSES = 32
_GENERIC = {"class", "region", "roi", "mask", "foreground"}
_SYNONYMS = {
    UNLABELLED: {"unlabelled", "unlabeled", "unclassified", "none"},
    IGNORE: {"ignore", "ignored", "hair", "glare", "masked"},
    BACKGROUND: {"background", "backdrop", "bg"},
    SKIN: {"healthy", "normal", "skin"},
    LESION: {"lesion", "lesions", "tumour", "tumor", "melanoma", "nevus", "naevus", "mole", "bcc"},
}


def flatten(path: Path, image: Image.Image, lossy: bool) -> np.ndarray:
    """One number per pixel: a grey level, a palette index or a colour."""
    if image.mode in ("1", "L", "I", "F") or image.mode.startswith("I;"):
        grey = np.asarray(image.convert("L") if image.mode == "1" else image)
        return _two_tone(path, grey) if lossy else grey
    pixels = np.asarray(image.convert("RGBA"))
    colour, alpha = pixels[..., :3], pixels[..., 3]
    if image.mode == "P":
        indices, black = np.asarray(image), ~colour.any(-1) | (alpha == 0)
        # A black-and-white picture saved with a palette may have white first.
        inverted = len(np.unique(indices)) == 2 and black.any() and indices[black].min() > 0
        return (~black).astype(np.uint8) if inverted else indices
    if lossy:
        return _one_colour(path, colour)
    shown = alpha > alpha.max() // 2 if alpha.min() < alpha.max() else np.ones(alpha.shape, bool)
    packed = colour.astype(np.int64) @ [1 << 16, 1 << 8, 1]
    if not shown.all() and len(np.unique(packed[shown])) not in range(2, _MOST_CLASSES):
        return shown.astype(np.uint8)
    if np.all(colour == colour[..., :1]):
        return colour[..., 0] * shown
    if len(np.unique(packed)) > _MOST_CLASSES:
        return _one_colour(path, colour * shown[..., None])
    return np.where((packed > 0) & shown, packed + _COLOUR, 0)


def interpret(
    path: Path,
    pixels: np.ndarray,
    stated: str | Mapping[Any, str | int] | None,
    names: Sequence[str],
    classes: Mapping[int, str],
) -> tuple[np.ndarray, bool]:
    """The labels, and whether the mask only tells lesion from everything else."""
    if not np.isfinite(pixels).all():
        raise SkinsegError(f"{path} holds values that are not numbers, so it is not a mask.")
    present = np.unique(pixels).tolist()
    if len(present) > _MOST_CLASSES or (not stated and not names and _soft_edged(pixels, present)):
        pixels = _two_tone(path, pixels)
        present = np.unique(pixels).tolist()
    meanings = parse_values(stated, classes) if stated else _named(names, present, classes)
    telling = any(set(words(re.sub(r"\d", "", name))) - _GENERIC for name in names[1:])
    if not (stated or meanings or telling) and len(set(present) - {0}) <= 1:
        meanings = {value: LESION if value else SKIN for value in present}
    elif stated and set(present) - {0, *meanings} == {255} and len(set(present) - {0}) == 1:
        # A folder may mix plain 0/255 masks with those that the stated values describe.
        meanings = {0: SKIN, 255: LESION}
    like_ours = meanings.get(LESION) == LESION
    meanings = {0: UNLABELLED, **({IGNORE: IGNORE} if like_ours else {}), **meanings}
    if set(present) - set(meanings):
        listed = [_spell(value) for value in present]
        raise AmbiguousMaskError(
            f"{path} holds the values {', '.join(listed)}, which could mean several things. "
            "Say what each is, in the form --mask-values VALUE=skin,VALUE=lesion",
            listed,
        )
    labels = np.zeros(pixels.shape, np.uint8)
    for value in present:
        labels[pixels == value] = meanings[value]
    return labels, BACKGROUND not in meanings.values()


def parse_values(
    stated: str | Mapping[Any, str | int], classes: Mapping[int, str]
) -> dict[float, int]:
    """From "1=background,#ff0000=lesion" or a mapping, to stored value and label value."""
    if isinstance(stated, str):
        pairs = [
            part.partition("=") for part in stated.replace(";", ",").split(",") if part.strip()
        ]
        stated = {value: name for value, _, name in pairs}
    meanings = {}
    for value, name in stated.items():
        text, label = str(value).strip(), _label(str(name), classes)
        try:
            number = int(text[1:], 16) if text.startswith("#") else float(text)
        except ValueError:
            label = None
        if label is None:
            raise SkinsegError(
                f"The mask value '{value}={name}' is not understood. Write VALUE=CLASS, where the "
                f"class is one of {', '.join(classes.values())}, ignore or unlabelled."
            )
        meanings[number + _COLOUR if text.startswith("#") and number else number] = label
    return meanings


def _label(name: str, classes: Mapping[int, str]) -> int | None:
    for value, known in classes.items():
        if words(name) in (words(known), [str(value)]):
            return value
    if name.strip() in (str(UNLABELLED), str(IGNORE)):
        return int(name)
    named = set(words(name))
    if named & {"non", "not", "no"}:
        return None
    found = {label for label, synonyms in _SYNONYMS.items() if named & synonyms}
    if found == {SKIN, LESION} and not named & {"healthy", "normal"}:
        return LESION
    return found.pop() if len(found) == 1 else None


def _named(
    names: Sequence[str], present: list[float], classes: Mapping[int, str]
) -> dict[float, int]:
    """Meanings from an ENVI header's class names."""
    labels = {value: _label(name, classes) for value, name in enumerate(names)}
    meanings: dict[float, int] = {
        value: label for value, label in labels.items() if label is not None
    }
    if set(meanings.values()) <= {UNLABELLED, BACKGROUND, LESION} and len(names) <= 2:
        # With no class for skin, everything that is not the lesion is lumped together.
        return (
            {value: LESION if meanings.get(value) == LESION else SKIN for value in meanings}
            if LESION in meanings.values()
            else {}
        )
    return meanings


def _soft_edged(pixels: np.ndarray, present: list[float]) -> bool:
    """Whether the values between the extremes are only a smoothed outline."""
    if len(present) < 8 or present[-1] >= _COLOUR or present[0] != 0:
        return False
    return present[-1] in (1, 255, 65535) and not _has_plateau(pixels / present[-1])


def _has_plateau(tones: np.ndarray) -> bool:
    middling = ((tones > 0.2) & (tones < 0.8)).astype(np.uint8)
    return bool(cv2.erode(middling, np.ones((5, 5), np.uint8), borderValue=0).any())


def _one_colour(path: Path, colour: np.ndarray) -> np.ndarray:
    """For a blurred or JPEG mask, which must be one colour on black."""
    mask = _two_tone(path, colour.max(-1))
    core = colour[cv2.erode(mask, np.ones((5, 5), np.uint8)) > 0]
    if len(core) and np.mean(np.abs(core - np.median(core, 0)).max(1) > 110) > 1e-3:
        raise _too_many_shades(path)
    return mask


def _too_many_shades(path: Path) -> SkinsegError:
    return SkinsegError(
        f"{path} has too many shades to be a mask of lesion and skin. If it is one, save it as a "
        "PNG with one value for each class."
    )


def _two_tone(path: Path, grey: np.ndarray) -> np.ndarray:
    """Undo the grey that JPEG or smoothing leaves around an outline."""
    if not grey.any():
        return grey
    bright = float(np.median(grey[grey > grey.max() / 2]))
    if 1 < bright < 32 or (bright == 1 and grey.dtype.kind != "f") or _has_plateau(grey / bright):
        raise _too_many_shades(path)
    return (grey > bright / 2).astype(np.uint8) * 255


def _spell(value: float) -> str:
    return f"#{int(value) - _COLOUR:06x}" if value >= _COLOUR else f"{value:g}"
