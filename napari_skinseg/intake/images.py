"""Which case an image is: one that the study has, perhaps moved or copied, or a new one."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from napari_skinseg.errors import Problem, SkinsegError
from napari_skinseg.formats.case_ids import case_ids
from napari_skinseg.formats.cubes.opening import open_with
from napari_skinseg.formats.cubes.references import stem_of
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.imaging.classes import NAMES
from napari_skinseg.intake.decoding import DecodedMask, Decoder
from napari_skinseg.intake.screening import same_values
from napari_skinseg.intake.table import Row, reading_in
from napari_skinseg.study.cubes import locate, open_case, verify_values
from napari_skinseg.study.folder import Study, is_study
from napari_skinseg.study.names import can_name_a_file, name_key
from napari_skinseg.study.records import Case, Recording
from napari_skinseg.study.relinking import moved_recording

GAP_FIELDS = {"variable", "band_axis", "wavelengths", "reflectance_scale", "mosaic"}
"""The reading options that only fill gaps in a file. A study remembers the last ones stated."""

_UNNAMED = "?"
_OF_PIXELS = {"checksum", "was_matched", "picture_hash", "resembles"}
_IN_HEADER_HASH = {"wavelengths", "reflectance_scale", "white", "white_region", "reader_version"}


@dataclass(eq=False)
class Image:
    """A case and its file. A new case has no name until a row gives it one.

    If `is_reread`, the study's case is to be given this one's recording.
    """

    case: Case
    path: Path
    is_new: bool = False
    is_reread: bool = False
    remarks: tuple[Problem, ...] = ()


class Images:
    """The study's images, and the new ones that have been identified so far."""

    def __init__(self, folder: Path, decoder: Decoder) -> None:
        self.folder = folder
        self.study = study = Study(folder) if is_study(folder) else None
        self.known = [
            Image(case, locate(study, case) or Path(case.recording.paths[0]))
            for case in (study.known_cases if study else [])
            if study
        ]
        self.removed = {case.id for case in study.manifest.removed} if study else set()
        self.present = [image for image in self.known if image.case.id not in self.removed]
        self.classes = study.classes if study else NAMES
        self.parts = tuple(study.parts if study else ())
        self.copies: set[Path] = set()
        self.by_file = {os.path.realpath(image.path): image for image in self.known}
        self.by_name = {
            name_key(name): image
            for image in self.known
            for name in (image.case.id, image.case.name)
        }
        self._decoder = decoder
        remembered = study.manifest.reading if study else Reading()
        # It would cut any later grey picture into bands.
        self._remembered = remembered.model_copy(update={"mosaic": None})
        self._by_scene = defaultdict(list)
        for image in self.known:
            self._by_scene[image.case.recording.fingerprint, stem_of(image.path)].append(image)

    def of_row(self, row: Row) -> Image:
        """The image that a row names, or with no image the case that it names."""
        name = row.get("case", "")
        named = self.by_name.get(name_key(name))
        if not row.get("image"):
            if named is None:
                raise _refusal(
                    name, f"The row of '{name}' has no image, and there is no such case."
                )
            return named
        image = self.identify(path := Path(row["image"]), reading_in(row))
        if image.case.id != _UNNAMED:
            if name and named is not image:
                raise _refusal(path, f"{path} is the case {image.case.name} already, not {name}.")
            return image
        name = name or case_ids([path], self.by_name)[0]
        if named or not (can_name_a_file(name) or name == case_ids([path])[0]):
            why = "another case has that name" if named else "no file can have that name"
            raise _refusal(path, f"{path} cannot be called '{name}', as {why}. Choose another.")
        image.case = image.case.updated(id=name, name=name)
        self.by_name[name_key(name)] = image
        return image

    def decode_mask(self, image: Image, file: MaskFile, row: Row) -> DecodedMask:
        classes = tuple(self.classes.items())
        return self._decoder.mask(
            file, row.get("mask_values", ""), classes, self.parts, image.path, image.case.size
        )

    def identify(self, path: Path, stated: Reading) -> Image:
        """A copy under the same name gives its original, which keeps its own file."""
        earlier = self.by_file.get(os.path.realpath(path))
        options = self._options(earlier, stated)
        if earlier and (
            earlier.is_new or open_with(path, options).key == earlier.case.recording.key
        ):
            return earlier
        file, recording, pixel_mm, remarks = self._decoder.image(self.folder, path, options)
        alike = self._by_scene[recording.fingerprint, stem_of(path)]
        moved = (image for image in alike if not os.path.exists(image.path))  # noqa: PTH110
        for image in filter(None, [earlier or self.by_file.get(file), *moved]):
            if image.is_new:
                return image
            if self._is_same_cube(image.case, path, options, recording):
                self._reread(image, path, self._options(image, stated))
                return image
        for image in alike:
            with suppress(SkinsegError):
                if self._is_copy(image, path, options):
                    self.copies.add(path)
                    return image
        case = Case(id=_UNNAMED, name=_UNNAMED, recording=recording, pixel_mm=pixel_mm)
        image = self.by_file[file] = Image(case, path, is_new=True, remarks=remarks)
        alike.append(image)
        return image

    def _options(self, image: Image | None, stated: Reading) -> Reading:
        """A case is read as it was labelled, apart from what is stated this time."""
        if image is None:
            return self._remembered.updated(stated)
        before = image.case.recording.options
        kept = self._remembered.updated(Reading(**before.model_dump(include=GAP_FIELDS)))
        same = (
            {"reader_version"} if "align" in stated.stated() else {"reader_version", "band_shifts"}
        )
        return kept.updated(stated).model_copy(update=before.model_dump(include=same))

    def _is_same_cube(self, case: Case, path: Path, options: Reading, now: Recording) -> bool:
        """Whether it is the cube that the case was labelled on. A changed one is another case."""
        assert self.study is not None
        before = case.recording
        if before.fingerprint != now.fingerprint:
            return False
        try:
            verify_values(self.study, case, open_with(path, options))
        except SkinsegError:
            return False
        old, new = (each.options.model_dump(include=_IN_HEADER_HASH) for each in (before, now))
        return old != new or before.header in (None, now.header)

    def _is_copy(self, image: Image, path: Path, options: Reading) -> bool:
        if self.study and not image.is_new:
            return same_values(open_case(self.study, image.case), open_with(path, options))
        return same_values(open_with(image.path, options), open_with(path, options))

    def _reread(self, image: Image, path: Path, options: Reading) -> None:
        """Adding a case again finds it if it had moved, and applies whatever is newly stated."""
        assert self.study is not None
        before = image.case.recording
        now = self._decoder.image(self.folder, path, options).recording
        was_chosen = before.options.white or before.options.white_region
        lost_references = before.references and not now.references and options.find_references
        if (was_chosen or lost_references) and not (options.white or options.white_region):
            if not (moved := moved_recording(self.study, image.case, path, [])):
                image.remarks = (
                    Problem("left unchanged, as its references have moved. Put them back"),
                )
                return
            now = moved
        elif _calibration(now) != _calibration(before):
            image.remarks = (Problem(f"now read as {now.values}"),)
        of_pixels = before.model_dump(include=_OF_PIXELS, exclude_none=True)
        image.case = image.case.updated(recording=now.model_copy(update=of_pixels))
        image.path = path
        image.is_reread = True


def _refusal(subject: object, cause: str) -> SkinsegError:
    return SkinsegError(cause, code="case-name", subject=subject)


def _calibration(recording: Recording) -> tuple[object, ...]:
    return recording.scale, recording.references, recording.options.white_region
