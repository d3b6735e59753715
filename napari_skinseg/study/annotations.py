"""Each annotator's mask of a case. Every save is a new file, so the files are the history."""

import base64
import zlib
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from napari_skinseg.errors import NewerFormatError, SkinsegError, reading
from napari_skinseg.formats.masks import Mask, read_mask, write_mask
from napari_skinseg.formats.model_cards import now
from napari_skinseg.imaging.classes import BACKGROUND, NOT_LESION, SKIN, UNLABELLED
from napari_skinseg.study.folder import MaskVersion, Study


@dataclass(frozen=True, eq=False)
class Annotation:
    """`painted` marks the pixels that a person set; `filled_by` names what set the rest.

    `arrived` says how a mask came from outside, until it is edited here.
    """

    labels: np.ndarray
    painted: np.ndarray
    approved: bool = False
    lesion_only: bool = False
    filled_by: tuple[str, ...] = ()
    arrived: Literal["imported", "merged"] | None = None
    saved_at: str = field(default_factory=now)
    version: int = 0

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "Annotation":
        return cls(np.zeros(shape, np.uint8), np.zeros(shape, bool))

    @property
    def began_as_prediction(self) -> bool:
        return any(source.startswith("model") for source in self.filled_by)

    def targets(self) -> np.ndarray:
        """What training and scoring may rely on: all of an approved mask, a draft's strokes."""
        labels = self.labels if self.approved else self.labels * self.painted
        if self.lesion_only and not (labels == BACKGROUND).any():
            return np.where(labels == SKIN, np.uint8(NOT_LESION), labels)
        return labels

    def same_as(self, other: "Annotation") -> bool:
        return self.approved == other.approved and np.array_equal(self.labels, other.labels)


def save_annotation(
    study: Study, case_id: str, annotator: str, annotation: Annotation
) -> Annotation:
    """Store a new version, and return it with its number."""
    shape = study.case(case_id).shape[1:]
    if annotation.labels.shape != shape:
        raise SkinsegError(f"The mask is {annotation.labels.shape} but {case_id} is {shape}.")
    if not annotator.strip():
        raise SkinsegError("A mask needs an annotator. Give a name.")
    if annotation.approved and (left := np.count_nonzero(annotation.labels == UNLABELLED)):
        raise SkinsegError(
            f"{case_id} cannot be approved while {left:,} pixels are unlabelled. Label them, or "
            "fill the rest as skin."
        )
    notes = {
        "annotator": annotator,
        "saved_at": annotation.saved_at,
        "filled_by": annotation.filled_by,
        "arrived": annotation.arrived,
        "painted": base64.b64encode(zlib.compress(np.packbits(annotation.painted).data)).decode(),
    }
    with study.locked():
        earlier = study.mask_versions(case_id, annotator)
        number = earlier[-1].number + 1 if earlier else 1
        name = f"{number:06d}-{'approved' if annotation.approved else 'draft'}.png"
        mask = Mask(annotation.labels, annotation.lesion_only, study.classes, notes)
        write_mask(study.mask_folder(case_id, annotator) / name, mask, durable=True)
    return replace(annotation, version=number)


def read_version(version: MaskVersion) -> Annotation:
    try:
        with reading(version.path):
            mask = read_mask(version.path)
            packed = base64.b64decode(mask.notes["painted"])
            bits = np.frombuffer(
                zlib.decompressobj().decompress(packed, mask.labels.size), np.uint8
            )
            return Annotation(
                mask.labels,
                np.unpackbits(bits)[: mask.labels.size].reshape(mask.labels.shape).view(bool),
                version.approved,
                mask.lesion_only,
                tuple(map(str, mask.notes["filled_by"])),
                mask.notes.get("arrived"),
                str(mask.notes["saved_at"]),
                version.number,
            )
    except NewerFormatError:
        raise
    except SkinsegError as error:
        raise SkinsegError(
            f"The mask {version.path} is damaged. Open its case in the panel, which goes back to "
            "the version before, or delete that file."
        ) from error


def load_annotation(study: Study, case_id: str, annotator: str | None = None) -> Annotation | None:
    """That annotator's newest mask, else the case's truth."""
    versions = study.mask_versions(case_id, annotator or study.truth_annotator(case_id))
    return read_version(versions[-1]) if versions else None


def recover_annotation(study: Study, case_id: str, annotator: str) -> tuple[Annotation, str | None]:
    """The newest readable mask, or a blank one, and a notice if newer ones are damaged."""
    versions = study.mask_versions(case_id, annotator)
    found, notice = Annotation.blank(study.case(case_id).shape[1:]), None
    for version in reversed(versions):
        try:
            found = read_version(version)
            break
        except NewerFormatError:
            raise
        except SkinsegError:
            notice = f"{version.path} is damaged, so the version before it is shown. Check it."
    return replace(found, version=versions[-1].number if versions else 0), notice
