"""What `study.json` holds. Ids never change, and names are for people."""

import datetime
import uuid
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    ValidationError,
    field_serializer,
    field_validator,
)

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.checked import Checked
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.imaging.classes import LAST_ADDED, NAMES
from napari_skinseg.imaging.named_maps import IndexMap
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.study.names import name_key

FORMAT = 2
CONSENSUS = "consensus"
WIDEST_MARGIN_MM = 100

Status = Literal["unlabelled", "draft", "approved"]


def new_token() -> str:
    return uuid.uuid4().hex


def _plain_name(name: str) -> str:
    if not name.strip(". ") or set(name) & set("/\\:\0"):
        raise ValueError(f"{name!r} cannot name a case")
    return name


_FileName = Annotated[str, AfterValidator(_plain_name)]


class _Named(BaseModel):
    """Something that can be renamed. Older models and packs find it by its `earlier_names`."""

    name: str
    earlier_names: list[str] = []

    def renamed(self, name: str) -> Self:
        earlier = list(dict.fromkeys([*self.earlier_names, self.name]))
        return self.model_copy(update={"name": name, "earlier_names": earlier})

    def was_called(self, name: str) -> bool:
        return name_key(name) in map(name_key, [self.name, *self.earlier_names])


class Annotator(_Named):
    """The `id` starts as the name, and names the folders of that person's masks."""

    id: str = Field(min_length=1)
    merged_into: str | None = None


class LabelClass(_Named):
    """The `value` is its id: the number that its pixels have in a mask.

    The pixels of a `part` are lesion too.
    """

    value: int = Field(ge=1, le=LAST_ADDED)
    removed: bool = False
    part: bool = False


def find_class(classes: Sequence[LabelClass], value: int, name: str) -> int | None:
    """The study's value for a class that one of its masks, packs or models names.

    The class may have been renamed since, and another computer may have given it another value.
    """
    known = [each for each in classes if each.was_called(name)]

    def rank(each: LabelClass) -> tuple[bool, ...]:
        return each.value == value, not each.removed, name_key(each.name) == name_key(name)

    return max(known, key=rank).value if known else None


class Lesion(BaseModel):
    """A lesion as one case shows it. Those of one patient with the same `name` are one lesion.

    `outline` holds the (row, column) corners of its border, which tell it from the case's other
    lesions, and `pixel` lies deep in it. With neither, it is the mask's largest.
    """

    id: str = Field(default_factory=new_token)
    name: str | None = None
    diagnosis: str | None = None
    pixel: tuple[int, int] | None = None
    outline: list[tuple[int, int]] = Field(default_factory=list)


class Region(BaseModel):
    """A place whose spectrum is plotted: the (row, column) `corners` of a polygon, or one pixel.

    A `pinned` one is plotted beside every case's own. `annotator` is the id of who drew it.
    """

    id: str = Field(default_factory=new_token)
    name: str
    corners: list[tuple[int, int]] = Field(min_length=1)
    pinned: bool = False
    annotator: str | None = None

    @property
    def is_pick(self) -> bool:
        return len(self.corners) == 1


# Shared by most cases. A plain default would be deep-copied for each, which is slow.
_AS_STORED = Reading(reader_version=2)
_AS_READ_TODAY = Reading()


class Recording(BaseModel):
    """How a case's cube is read, and what that gave.

    `paths` lists where to look for it, absolute or from the study's folder. `key` is the one hash
    of its files, references and options, and names every cached or stored result. `fingerprint`
    names its content and `references` that of its references, by which moved files are known.
    `shape` is (band, row, column). If `digest_only`, the file is a pack's approximate copy.

    Files whose `key` has changed must still give the same `header`, a hash of wavelengths and
    scaling, and the same `checksum` of all values.

    `picture_hash` is its perceptual hash, and `was_matched` says that turned and cropped copies
    have been looked for. Release 0.2 listed its copies' hashes in `resembles`, which still links
    them. `dicom_patient` is a hash of the file's own patient id.
    """

    paths: list[str] = Field(min_length=1)
    options: Reading = Field(default_factory=lambda: _AS_STORED)
    key: str = Field(pattern="^[0-9a-f]*$")
    fingerprint: str
    references: list[str] = Field(default_factory=list)
    shape: tuple[int, int, int]
    scale: Literal["reflectance", "counts", "photograph"]
    wavelength_range: tuple[float, float] | None = None
    calibration: str | None = None
    digest_only: bool = False
    header: str | None = None
    checksum: str | None = None
    was_matched: bool = False
    dicom_patient: str | None = None
    picture_hash: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    resembles: list[str] = Field(default_factory=list)

    @field_validator("options", mode="before")
    @classmethod
    def _with_version(cls, options: Any) -> Any:
        """Release 0.2 left out its own reader's version, as it did all defaults."""
        if options == {"reader_version": _AS_READ_TODAY.reader_version}:
            return _AS_READ_TODAY
        return {"reader_version": 2} | options if isinstance(options, dict) else options

    @field_serializer("options")
    def _always_with_version(self, options: Reading) -> dict[str, Any]:
        stated = options.model_dump(mode="json", exclude_defaults=True)
        return stated | {"reader_version": options.reader_version}

    @property
    def values(self) -> str:
        """The scale of its values and their calibration, in words."""
        return f"{self.scale} ({self.calibration})" if self.calibration else self.scale


class Case(BaseModel):
    """One cube or photograph. Its `id` and `name` start as the file's stem.

    `token` stands for the case where its name must not be told, as in a pack. `date` is the day
    of the visit. A `test` case is never trained on, and `excluded` says why a case is left out.
    `assigned` holds annotators' ids. A merge must not bring back `dropped_notes`, or the regions
    whose ids are in `dropped_regions`. `links` are the fingerprints of other pictures of its
    patient: its copies, and in a pack the cases that it was joined to.

    `erased_lesions` are those that its truth no longer shows, and return if they are drawn again.
    In a pack, `as_packed` holds the details that it began with, by which a merge finds the edits.
    """

    id: _FileName
    name: _FileName
    token: str = Field(default_factory=new_token)
    recording: Recording
    lesions: list[Lesion] = Field(default_factory=lambda: [Lesion()], min_length=1)
    erased_lesions: list[Lesion] = Field(default_factory=list)
    patient: str | None = None
    links: list[str] = Field(default_factory=list)
    date: datetime.date | None = None
    test: bool = False
    excluded: str | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    pixel_mm: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    flag: str | None = None
    dropped_notes: list[str] = Field(default_factory=list)
    regions: list[Region] = Field(default_factory=list)
    dropped_regions: list[str] = Field(default_factory=list)
    assigned: list[str] = Field(default_factory=list)
    synthetic: bool = False
    as_packed: dict[str, str] | None = None

    @property
    def size(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.recording.shape[1:]

    @property
    def diagnosis(self) -> str | None:
        """That of its first lesion."""
        return self.lesions[0].diagnosis

    @property
    def patient_id(self) -> str | None:
        """The one that was given, else the one in its file."""
        return self.patient or self.recording.dicom_patient

    @property
    def notes(self) -> list[str]:
        return self.flag.split("; ") if self.flag else []

    def updated(self, **changes: Any) -> Case:
        """A checked copy with other values for some fields.

        `diagnosis` and `lesion` set the diagnosis and the name of its first lesion.
        """
        fields = {"diagnosis": "diagnosis", "lesion": "name"}
        if own := {field: changes.pop(key) for key, field in fields.items() if key in changes}:
            first, *others = changes.get("lesions", self.lesions)
            changes["lesions"] = [_checked_copy(first, own), *others]
        if "flag" in changes:
            gone = set(self.notes) - set(str(changes["flag"] or "").split("; "))
            changes["dropped_notes"] = sorted({*self.dropped_notes, *gone})
        if "regions" in changes:
            known = {*self.dropped_regions, *(each.id for each in self.regions)}
            changes["dropped_regions"] = sorted(known - {each.id for each in changes["regions"]})
        return _checked_copy(self, changes)


def _checked_copy[Record: BaseModel](record: Record, changes: Mapping[str, Any]) -> Record:
    """`model_copy` checks nothing, and a value of the wrong type would spoil `study.json`."""
    try:
        return record.model_validate(dict(record) | dict(changes))
    except ValidationError as error:
        fault = error.errors()[0]
        raise SkinsegError(
            f"'{fault['input']}' cannot be a {error.title.lower()}'s {fault['loc'][0]}."
        ) from None


class Recipe(Checked):
    """How the study's model is trained. `options` are the changes to the method's settings."""

    method: str = "auto"
    options: dict[str, Any] = Field(default_factory=dict)
    bands: tuple[float, ...] = ()
    band_width: float | None = None
    all: bool = False


def fixed_classes() -> list[LabelClass]:
    return [LabelClass(value=value, name=name) for value, name in NAMES.items()]


class AddedFolder(BaseModel):
    """A folder of images that was added, with the `options` that paired its masks and table.

    `left_out` lists the images that it held then and that did not become cases.
    """

    path: str
    left_out: list[str] = []
    options: dict[str, Any] = {}


def _for_new_files(options: Reading) -> Reading:
    return options.model_copy(update={"reader_version": _AS_READ_TODAY.reader_version})


class Manifest(BaseModel):
    """`lead_annotator`, `default_annotator` and `held_out` hold ids.

    A pack first opens as its `default_annotator`, who works blind if `default_blind`. Its
    `as_packed` holds the settings that it began with.

    `inputs` lists the masks and tables that were read, which no export may replace. `removed`
    holds the cases that were taken out, which keep their ids and masks and can be restored.
    """

    format: int
    id: str = Field(default_factory=new_token)
    annotators: list[Annotator] = []
    lead_annotator: str
    default_annotator: str | None = None
    default_blind: bool = False
    classes: list[LabelClass] = Field(default_factory=fixed_classes)
    risk_order: list[str] = []
    reading: Annotated[Reading, AfterValidator(_for_new_files)] = Reading()
    preparation: Preparation = Preparation()
    recipe: Recipe = Recipe()
    maps: list[IndexMap] = []
    margin_mm: float | None = Field(default=None, gt=0, le=WIDEST_MARGIN_MM)
    held_out: list[str] = []
    current_model: int | None = None
    inputs: list[str] = []
    as_packed: dict[str, str] | None = None
    added_folders: list[AddedFolder] = []
    cases: list[Case] = []
    removed: list[Case] = []

    @property
    def known_cases(self) -> list[Case]:
        """With those that were removed, which still link patients."""
        return [*self.cases, *self.removed]

    def lists(self, annotator: str) -> bool:
        return annotator == CONSENSUS or any(each.id == annotator for each in self.annotators)

    def person(self, annotator: str) -> str:
        """The id under which an annotator's work now goes, after any merging.

        An id that is not listed was made on another computer, from a name.
        """
        found = [each for each in self.annotators if each.id == annotator]
        found = found or [each for each in self.annotators if each.was_called(annotator)]
        return (found[0].merged_into or found[0].id) if found else annotator

    def update_cases(self, changes: Mapping[str, Mapping[str, Any]]) -> None:
        """Give cases, removed or not, the new values that are listed under their ids."""
        for cases in (self.cases, self.removed):
            cases[:] = [
                case.updated(**changes[case.id]) if case.id in changes else case for case in cases
            ]
