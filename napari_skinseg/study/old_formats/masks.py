"""Masks of format 1, which said only which pixels were painted, with an origin for every pixel."""

import base64
import re
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from napari_skinseg.editing.annotation import Annotation, Kind, Origin
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.masks.files import Mask, read_mask, read_notes
from napari_skinseg.imaging.classes import IGNORE, NOT_LESION, SKIN, UNLABELLED
from napari_skinseg.study.mask_files import MaskVersion, versions_in
from napari_skinseg.study.records import CONSENSUS

_MODEL = re.compile(r"model (?:v(\d+)|\S+)(?: (\w+))?")


def upgraded_mask(mask: Mask, version: MaskVersion) -> Annotation:
    imported = _imported_labels(version)
    labels = mask.labels
    notes = mask.notes
    bits = zlib.decompressobj().decompress(base64.b64decode(notes["painted"]), labels.size)
    painted = np.unpackbits(np.frombuffer(bits, np.uint8))[: labels.size].reshape(labels.shape)
    fillers = origins_named(notes["filled_by"], mask.lesion_only)
    rest = fillers[-1] if fillers else Origin("assistant", lesion_only=mask.lesion_only)
    # Whole masks from elsewhere were recorded as painted all over.
    if imported is not None and imported.all():
        painted = painted & (labels != imported)
        rest = Origin("import", lesion_only=mask.lesion_only)
    elif painted.all() and notes.get("annotator") == CONSENSUS:
        painted = np.zeros_like(painted)
        rest = Origin("consensus", lesion_only=mask.lesion_only)
    elif painted.all() and rest.kind == "generator":
        painted = np.zeros_like(painted)
    tiles = Tiles.of(labels)
    annotation = Annotation(Tiles.full(labels.shape), Tiles.full(labels.shape), tuple(fillers))
    annotation = annotation.painted(
        tiles.among(range(1, 256)).where(Tiles.of(painted), 0), tiles, rest
    )
    annotation = annotation.painted(Tiles.of(painted), tiles, Origin("stroke"))
    annotation = _without_strays(annotation, mask.classes)
    return replace(annotation, approved=version.approved)


def origins_named(filled_by: Iterable[object], lesion_only: bool) -> list[Origin]:
    """Format 1 said in words what had filled a mask."""
    origins = []
    for words in map(str, filled_by):
        if model := _MODEL.fullmatch(words):
            version = int(model[1]) if model[1] else None
            origins.append(Origin.of_model(model[2] or "unknown", version, lesion_only))
        else:
            kinds: dict[str, Kind] = {"fill": "clean-up", "generator": "generator"}
            origins.append(Origin(kinds.get(words, "assistant"), lesion_only=lesion_only))
    return origins


def _imported_labels(version: MaskVersion) -> np.ndarray | None:
    """The labels that this mask was last imported as, if it ever was."""
    for earlier in (
        each for each in versions_in(version.path.parent) if each.number <= version.number
    ):
        with suppress(SkinsegError):
            if read_notes(earlier.path).get("arrived") == "imported":
                return read_mask(earlier.path).labels
    return None


def _without_strays(annotation: Annotation, classes: Mapping[int, str]) -> Annotation:
    """Values that were no class become what training took them for."""
    labels = annotation.labels
    strays = labels.values - {*classes, UNLABELLED, IGNORE, NOT_LESION}
    annotation = annotation.painted(labels.among(strays), IGNORE, Origin("stroke"))
    return annotation.painted(labels.among([NOT_LESION]), SKIN, Origin("stroke", lesion_only=True))
