"""Each annotator's mask of a case. Every save is a new file, so the files are the history."""

import base64
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field

from napari_skinseg.editing.annotation import Annotation, Click, Origin
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import IntactFileError, SkinsegError, reading
from napari_skinseg.formats.masks.files import Mask, read_mask, read_notes, write_mask
from napari_skinseg.formats.model_cards import now
from napari_skinseg.imaging.classes import IGNORE, NAMES, UNLABELLED
from napari_skinseg.storage import writing
from napari_skinseg.study.folder import Study
from napari_skinseg.study.lesion_matching import following
from napari_skinseg.study.mask_files import (
    MaskVersion,
    file_name,
    record_in,
    unknown_class,
    versions_in,
)
from napari_skinseg.study.mask_history import bypassed
from napari_skinseg.study.old_formats.masks import upgraded_mask
from napari_skinseg.study.records import Case

_DRAFTS_KEPT = 8


class SaveRecord(BaseModel):
    """When a version was made, and how it came from outside if it did."""

    format: int = Field(0, exclude=True)
    saved_at: str = Field(default_factory=now)
    arrived: Literal["imported", "merged"] | None = None


class DrawnOn(NamedTuple):
    """The fingerprint of a mask's picture, and the names of its label values.

    Another computer may change either in the study while the mask is being drawn.
    """

    picture: str
    classes: dict[int, str]

    @classmethod
    def now(cls, study: Study, case_id: str) -> Self:
        classes = {each.value: each.name for each in study.manifest.classes}
        return cls(study.case(case_id).recording.fingerprint, classes)

    @classmethod
    def of_copy(cls, study: Study, case_id: str, plain: Collection[int | None]) -> Self:
        """For a mask that is stored again, whose author had only those added plain classes."""
        picture, classes = cls.now(study, case_id)
        had = {*NAMES, *study.parts, *plain}
        return cls(picture, {at: name for at, name in classes.items() if at in had})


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
    drawn_on: DrawnOn | None = None,
) -> MaskVersion:
    """Store a new version of an annotator's mask, and thin out the older drafts.

    A mask that was made elsewhere comes with its `record`. Neither it nor the draft that it
    displaces is ever thinned out.
    """
    drawn_on = drawn_on or DrawnOn.now(study, case_id)
    _check(study.case(case_id), annotator, annotation, drawn_on)
    used = {at: name for at, name in drawn_on.classes.items() if at in annotation.joined.values}
    notes = {"annotator": annotator, "picture": drawn_on.picture}
    notes |= (record or SaveRecord()).model_dump()
    notes |= _provenance_of(annotation).model_dump(mode="json")
    offered = {at: name for at, name in study.classes.items() if at in drawn_on.classes}
    mask = as_mask(annotation, offered | used, study.parts)
    with study.locked():
        study.prepare_for_mask(annotator, used)
        folder = study.mask_folder(case_id, annotator)
        earlier = study.mask_versions(case_id, annotator)
        if study.person(annotator) != annotator:
            # They have been merged into another meanwhile, whose masks they have not seen.
            earlier = [each for each in earlier if each.annotator == annotator]
        number = max((each.number for each in (*earlier, *versions_in(folder))), default=0) + 1
        path = folder / file_name(number, annotation.approved)
        seen = {"seen": [each.name for each in earlier]}
        write_mask(path, replace(mask, notes=notes | seen), durable=True)
        version = MaskVersion(
            number, annotation.approved, path, annotator, record_in(path), study.manifest.classes
        )
        for each in (*bypassed(earlier), *([*earlier[-1:], version] if record else [])):
            keep_version(each)
        _thin([each for each in earlier if each.annotator == annotator], number)
        if annotation.approved:
            follow_lesions(study, case_id, before=earlier)
    return version


def follow_lesions(study: Study, case_id: str, before: Sequence[MaskVersion] = ()) -> None:
    """Bring a case's lesions up to date with its approved truth, if they have been told apart.

    The last approved mask `before` it first gives an outline to those that have only a pixel.
    """
    case = study.case(case_id)
    lesions = [each for each in (*case.lesions, *case.erased_lesions) if each.pixel]
    if not lesions or (truth := approved_version(study, case)) is None:
        return
    steps = [truth]
    if not all(each.outline for each in lesions):
        own = [each for each in before if each.approved and each.annotator == truth.annotator]
        steps = [*own[-1:], truth]
    for version in steps:
        with suppress(SkinsegError):  # A mask that cannot be read says nothing of its lesions.
            case = following(case, np.asarray(read_version(version).labels))
    if case != study.case(case_id):
        study.update_case(case_id, lesions=case.lesions, erased_lesions=case.erased_lesions)


def read_version(version: MaskVersion) -> Annotation:
    """A stored mask, in the study's present label values."""
    with _reading(version):
        mask = read_mask(version.path)
        if mask.notes["format"] == 1:
            annotation = upgraded_mask(mask, version)
        else:
            annotation = with_parts_of(mask, _annotation_of(mask, version.approved))
    if refusal := unknown_class(version, annotation.joined.values):
        raise refusal
    if version.renumbering:
        annotation = annotation.renumbered(version.renumbering)
    parts = looked_for(version, annotation).intersection(version.later_parts)
    return annotation.with_classes_as_parts(parts)


def looked_for(version: MaskVersion, annotation: Annotation) -> set[int]:
    """The plain classes that a mask's author had. An import speaks only of those that it shows."""
    if version.record.arrived == "imported":
        return version.plain_classes & annotation.labels.values
    return version.plain_classes


def as_mask(
    annotation: Annotation,
    classes: Mapping[int, str],
    part_values: Collection[int],
    notes: Mapping[str, Any] | None = None,
) -> Mask:
    """An annotation in the form that is written to files."""
    part_values = {*part_values, *annotation.parts.values} - {0}
    return Mask(
        np.asarray(annotation.labels),
        annotation.lesion_only,
        classes,
        notes or {},
        parts=np.asarray(annotation.parts) if annotation.parts.any() else None,
        part_values=part_values,
        checked_parts=annotation.checked_parts & part_values,
    )


def with_parts_of(mask: Mask, annotation: Annotation) -> Annotation:
    """An annotation that was made from a mask's labels, with that mask's parts too."""
    parts = annotation.parts if mask.parts is None else Tiles.of(mask.parts)
    return replace(annotation, parts=parts, checked_parts=frozenset(mask.checked_parts))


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
) -> tuple[Annotation, MaskVersion | None, str | None]:
    """The newest readable mask or a blank one, the current version, and any damage.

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
    return found, versions[-1] if versions else None, notice


def keep_version(version: MaskVersion) -> None:
    """Spare a draft from thinning, as when a model trains on it."""
    if not version.approved:
        with writing(version.path), suppress(FileExistsError):
            version.path.with_suffix(".keep").open("x").close()


def _annotation_of(mask: Mask, approved: bool) -> Annotation:
    stored = _Provenance.model_validate(mask.notes)
    packed = base64.b64decode(stored.origin_map)
    origin_map = np.frombuffer(zlib.decompressobj().decompress(packed, mask.labels.size), "u1")
    return Annotation(
        Tiles.of(mask.labels),
        Tiles.of(origin_map.reshape(mask.labels.shape)),
        stored.origins,
        stored.clicks,
        approved,
    )


def _provenance_of(annotation: Annotation) -> _Provenance:
    origin_map = base64.b64encode(zlib.compress(np.asarray(annotation.origin_map).data, 4))
    return _Provenance(
        origins=annotation.origins, origin_map=origin_map.decode(), clicks=annotation.clicks
    )


def _check(case: Case, annotator: str, annotation: Annotation, drawn_on: DrawnOn) -> None:
    if annotation.labels.shape != case.size and drawn_on.picture == case.recording.fingerprint:
        raise SkinsegError(f"The mask is {annotation.labels.shape} but {case.name} is {case.size}.")
    if not annotator.strip():
        raise SkinsegError("A mask needs an annotator. Give a name.")
    known = {UNLABELLED, IGNORE, *drawn_on.classes}
    if strays := annotation.joined.values - known:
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
            "the version before, or delete that file.",
            code="damaged-mask",
            subject=version.path,
        ) from error
