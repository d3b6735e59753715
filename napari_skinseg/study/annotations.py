"""Each annotator's mask of a case. Every save is a new file, so the files are the history."""

import base64
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from napari_skinseg.editing.annotation import Annotation, Click, Origin
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import IntactFileError, SkinsegError, reading
from napari_skinseg.formats.masks.files import Mask, read_mask, read_notes, write_mask
from napari_skinseg.formats.model_cards import now
from napari_skinseg.imaging.classes import IGNORE, UNLABELLED
from napari_skinseg.storage import atomically, writing
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_files import MaskVersion
from napari_skinseg.study.old_formats.masks import upgraded_mask
from napari_skinseg.study.records import Case

_DRAFTS_KEPT = 8


class SaveRecord(BaseModel):
    """When a version was made, and how it came from outside if it did."""

    format: int = Field(0, exclude=True)
    saved_at: str = Field(default_factory=now)
    arrived: Literal["imported", "merged"] | None = None


class _Provenance(BaseModel):
    """`origin_map` is the map's bytes, row by row, deflated and in Base64."""

    origins: tuple[Origin, ...]
    origin_map: str
    clicks: tuple[Click, ...]


def save_annotation(
    study: Study,
    case_id: str,
    annotator: str,
    annotation: Annotation,
    record: SaveRecord | None = None,
    beneath: MaskVersion | None = None,
) -> MaskVersion:
    """Store a new version of an annotator's mask, and thin out the older drafts.

    A mask that was made elsewhere comes with its `record`. Neither it nor the draft that it
    displaces is ever thinned out. With `beneath`, that version is then stored again, so the new
    one only enters the history.
    """
    _check(study, case_id, annotator, annotation)
    notes = {"annotator": annotator} | (record or SaveRecord()).model_dump()
    notes |= _provenance_of(annotation).model_dump(mode="json")
    labels = np.asarray(annotation.labels)
    with study.locked():
        study.prepare_for_mask(annotator, annotation.labels.values)
        folder = study.mask_folder(case_id, annotator)
        earlier = MaskVersion.all_in(folder)
        number = earlier[-1].number + 1 if earlier else 1
        version = MaskVersion.named(folder, number, annotation.approved)
        if beneath is not None:  # First, so that a kill in between leaves it the newest.
            above = MaskVersion.named(folder, number + 1, beneath.approved)
            with atomically(above.path) as scratch:
                shutil.copyfile(beneath.path, scratch)
        mask = Mask(labels, annotation.lesion_only, study.classes, notes)
        write_mask(version.path, mask, durable=True)
        if record is not None:
            for each in (*earlier[-1:], version):
                keep_version(each)
        _thin(earlier, number)
    return version


def read_version(version: MaskVersion) -> Annotation:
    with _reading(version):
        mask = read_mask(version.path)
        if mask.notes["format"] == 1:
            return upgraded_mask(mask, version.approved, _imported_labels(version))
        stored = _Provenance.model_validate(mask.notes)
        packed = base64.b64decode(stored.origin_map)
        origin_map = np.frombuffer(zlib.decompressobj().decompress(packed, mask.labels.size), "u1")
        return Annotation(
            Tiles.of(mask.labels),
            Tiles.of(origin_map.reshape(mask.labels.shape)),
            stored.origins,
            stored.clicks,
            version.approved,
        )


def read_save_record(version: MaskVersion) -> SaveRecord:
    """When and how a version was made. No pixel is decoded."""
    with _reading(version):
        return SaveRecord.model_validate(read_notes(version.path))


def read_origins(version: MaskVersion) -> tuple[Origin, ...]:
    """Every origin that had a part in a mask. No pixel is decoded, unless it is of format 1."""
    with _reading(version):
        notes = read_notes(version.path)
        if notes["format"] > 1:
            return _Provenance.model_validate(notes).origins
    return read_version(version).origins


def approved_version(study: Study, case: Case) -> MaskVersion | None:
    """The case's truth, if it is approved."""
    newest = study.mask_versions(case.id, study.truth_annotator(case.id))[-1:]
    return newest[0] if newest and newest[0].approved else None


def load_annotation(study: Study, case_id: str, annotator: str | None = None) -> Annotation | None:
    """That annotator's newest mask, else the case's truth."""
    versions = study.mask_versions(case_id, annotator or study.truth_annotator(case_id))
    return read_version(versions[-1]) if versions else None


def recover_annotation(
    study: Study, case_id: str, annotator: str
) -> tuple[Annotation, int, str | None]:
    """The newest readable mask or a blank one, the newest version's number, and any damage.

    A mask that stands in for a damaged one is a draft, so that approving it stores it again.
    """
    versions = study.mask_versions(case_id, annotator)
    size = study.case(case_id).size
    found = Annotation.blank(size)
    shown = "an empty mask"
    is_damaged = False
    for version in reversed(versions):
        try:
            found = read_version(version)
            shown = "the version before it"
            break
        except IntactFileError:
            raise
        except SkinsegError:
            is_damaged = True
    notice = None
    if is_damaged:
        found = replace(found, approved=False)
        notice = f"{versions[-1].path} is damaged, so {shown} is shown. Check it."
    if found.labels.shape != size:
        raise SkinsegError(
            f"The stored mask of {study.case(case_id).name} is not the size of its picture. Move it"
            f" out of {study.mask_folder(case_id, annotator)}."
        )
    return found, versions[-1].number if versions else 0, notice


def keep_version(version: MaskVersion) -> None:
    """Spare a draft from thinning, as when a model trains on it."""
    if not version.approved:
        with writing(version.path), suppress(FileExistsError):
            version.path.with_suffix(".keep").open("x").close()


def _provenance_of(annotation: Annotation) -> _Provenance:
    origin_map = base64.b64encode(zlib.compress(np.asarray(annotation.origin_map).data, 4))
    return _Provenance(
        origins=annotation.origins, origin_map=origin_map.decode(), clicks=annotation.clicks
    )


def _check(study: Study, case_id: str, annotator: str, annotation: Annotation) -> None:
    case = study.case(case_id)
    if annotation.labels.shape != case.size:
        raise SkinsegError(f"The mask is {annotation.labels.shape} but {case.name} is {case.size}.")
    if not annotator.strip():
        raise SkinsegError("A mask needs an annotator. Give a name.")
    known = {UNLABELLED, IGNORE, *(each.value for each in study.manifest.classes)}
    if strays := annotation.labels.values - known:
        raise SkinsegError(
            f"The mask of {case.name} holds the value {min(strays)}, which is not one of this"
            " study's classes."
        )
    if annotation.approved and not annotation.is_complete:
        raise SkinsegError(
            f"{case.name} cannot be approved while some pixels are unlabelled. Label them, or fill"
            " the rest as skin."
        )


def _thin(versions: list[MaskVersion], newest: int) -> None:
    """Delete old drafts, so that half of them go each time that their age doubles."""
    drafts = {version.number: version for version in versions if not version.approved}
    age = _DRAFTS_KEPT
    step = 2
    while age < newest:
        draft = drafts.get(newest - age)
        if draft and draft.number % step and not draft.path.with_suffix(".keep").exists():
            with suppress(SkinsegError, OSError):
                # Masks of format 1 stay, as part of that format's backup.
                if read_save_record(draft).format > 1:
                    draft.path.unlink()
        age *= 2
        step *= 2


def _imported_labels(version: MaskVersion) -> np.ndarray | None:
    for earlier in reversed(MaskVersion.all_in(version.path.parent)):
        with suppress(SkinsegError):
            if earlier.number <= version.number and read_save_record(earlier).arrived == "imported":
                return read_mask(earlier.path).labels
    return None


@contextmanager
def _reading(version: MaskVersion) -> Iterator[None]:
    try:
        with reading(version.path):
            yield
    except IntactFileError:
        raise
    except SkinsegError as error:
        raise SkinsegError(
            f"The mask {version.path} is damaged. Open its case in the panel, which goes back to "
            "the version before, or delete that file."
        ) from error
