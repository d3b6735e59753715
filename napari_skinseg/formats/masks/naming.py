"""The words by which people name masks, their folders and their classes."""

import re
from collections.abc import Mapping

from napari_skinseg.formats.text import folded, words
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, SKIN, UNLABELLED

# Only masks have one of these in their names.
SURE_WORDS = {"mask", "masks", "segmentation", "gt", "gtmap", "groundtruth", "truth"}
MASK_WORDS = SURE_WORDS | {
    "ground", "map", "seg", "segs", "segmentations", "label", "labels", "labelmap", "classes",
    "annotation", "annotations", "outline", "outlines", "roi", "rois", "roiset", "lesion", "binary",
}  # fmt: skip

_OLD_ENDING = re.compile(r"\.(jpe?g|png|bmp|tiff?|heic|dcm|hdr|mat|ome)(?![^\W_])", re.IGNORECASE)
_JOINS = re.compile(r"(?<=\w)[\s-]+(?=\w)|_")
_GENERIC = {"class", "region", "roi", "mask", "foreground", "segment", "object", "annotation",
            "polygon", "label", "outline", "unused", "selection"}  # fmt: skip
# With one of these, a name such as "tumour-free margin" may mean what is beside the lesion.
_BESIDE = {"free", "negative", "peri", "margin", "margins", "near", "around", "adjacent"}
_SYNONYMS = {
    UNLABELLED: {"unlabelled", "unlabeled", "unclassified", "none"},
    IGNORE: {"ignore", "ignored", "hair", "glare", "masked", "void", "specular"},
    BACKGROUND: {"background", "backdrop", "bg"},
    SKIN: {"healthy", "normal", "skin"},
    LESION: {"lesion", "lesions", "tumour", "tumor", "melanoma", "nevus", "naevus", "mole", "bcc",
             "scc", "carcinoma", "keratosis", "cancer", "mel", "nv"},
}  # fmt: skip


def bare_name(stem: str, fold: bool = True) -> str:
    """A stem without the endings that converting a file left in it, as in `x.png.jpg`."""
    bare = _OLD_ENDING.sub("", stem)
    return folded(bare) if fold else bare


def is_generic(name: str) -> bool:
    """Whether a class's name, such as `Segment_1`, says nothing about what it is."""
    return set(words(re.sub(r"\d", "", name))) <= _GENERIC


def class_named(name: str, classes: Mapping[int, str]) -> int | None:
    """The label value of the class that has this very name."""
    # Signs tell classes apart, as in margin+ and margin-. What only joins words does not.
    for spelling in (folded, lambda text: _JOINS.sub("", folded(text).strip())):
        for value, known in classes.items():
            if spelling(name) == spelling(known):
                return value
    return None


def label_named(name: str, classes: Mapping[int, str]) -> int | None:
    """The label value that a class's name stands for."""
    if (value := class_named(name, classes)) is not None:
        return value
    named = set(words(name))
    if named & {"non", "not", "no"}:
        return UNLABELLED if named & {"labeled", "labelled", "classified", "annotated"} else None
    found = {label for label, synonyms in _SYNONYMS.items() if named & synonyms}
    if LESION in found and named & _BESIDE:
        return None
    if found == {SKIN, LESION} and not named & {"healthy", "normal"}:
        return LESION
    return found.pop() if len(found) == 1 else None
