"""A study's folder: its manifest, and where everything else lies in it."""

from __future__ import annotations

import getpass
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from napari_skinseg.errors import BusyError, Remedy, SkinsegError
from napari_skinseg.imaging.classes import LAST_ADDED
from napari_skinseg.scoring.risk import plain_diagnosis
from napari_skinseg.storage import write_text, writing
from napari_skinseg.study.manifest_file import BACKUP, MANIFEST, ManifestFile
from napari_skinseg.study.mask_files import MaskVersion, folder_name
from napari_skinseg.study.mask_history import CaseMasks
from napari_skinseg.study.names import checked_name, id_for, name_key, tidy_name
from napari_skinseg.study.records import (
    CONSENSUS,
    FORMAT,
    Annotator,
    Case,
    LabelClass,
    Manifest,
    Recipe,
    Status,
    find_class,
)


class Study:
    """Open a study. Several processes and threads may use one study at once.

    A study of format 1 is upgraded in memory, and on disk only with its first change.

    Parameters
    ----------
    folder
        The folder that holds its `study.json`. `add` and `make_sample` make one.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> study.cases[0].name, study.status("sample_001")
    ('sample_001', 'approved')
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(os.path.normpath(Path(folder).absolute()))
        if not is_study(self.folder):
            raise SkinsegError(
                f"{self.folder} is not a study: it has no {MANIFEST}. Choose a study's folder.",
                Remedy("Make one", example="IMAGE...", operation="add"),
                code="not-a-study",
                subject=self.folder,
            )
        self._file = ManifestFile(self.folder)
        self._lock = FileLock(self.inside("study.lock"), timeout=20)
        self._changing = threading.RLock()
        self.reload()

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Study, (self.folder,)

    @classmethod
    def create(cls, folder: str | os.PathLike[str], annotator: str | None = None) -> Study:
        """Open the study in `folder`, making it first if there is none."""
        if not is_study(Path(folder)):
            if not annotator or name_key(annotator) == CONSENSUS:  # The lead must be a person.
                annotator = getpass.getuser()
            lead = checked_name(annotator)
            manifest = Manifest(
                format=FORMAT,
                lead_annotator=id_for(lead),
                annotators=[Annotator(id=id_for(lead), name=lead)],
            )
            write_text(Path(folder) / MANIFEST, manifest.model_dump_json(indent=1))
        return cls(folder)

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    @property
    def notice(self) -> str | None:
        """What to tell the user if `study.json` was damaged and its backup opened."""
        return self._file.notice

    def stamp(self) -> tuple[int, ...] | None:
        """A value that changes with the manifest and with `announce_change`. It is quick to get."""
        return self._file.stamp()

    def reload(self) -> None:
        """Read the manifest again if it has changed on disk."""
        with self._changing:
            if (manifest := self._file.read_if_changed()) is not None:
                self._adopt(manifest)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with writing(self.folder):
            try:
                with self._lock:
                    yield
            except Timeout:
                raise SkinsegError(
                    f"{self.folder} is busy in another program. Try again."
                ) from None

    @contextmanager
    def exclusively(self, activity: str) -> Iterator[None]:
        """Let only one job of a kind, such as training, run in the study at a time."""
        lock = FileLock(self.inside("jobs", f"{activity}.lock"), timeout=0)
        with writing(self.folder):
            try:
                lock.acquire()
            except Timeout:
                raise BusyError(activity) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def editing(self) -> Iterator[Manifest]:
        """Change the newest manifest, so that no other process's change is lost.

        Its lists are copies, but the records in them are shared: replace those, never alter them.
        """
        with self.locked(), self._changing:
            self.reload()
            lists = {name: list(each) for name, each in self.manifest if isinstance(each, list)}
            manifest = self.manifest.model_copy(update=lists)
            yield manifest
            self._file.write(manifest)
            self._adopt(manifest)

    def announce_change(self) -> None:
        """Have open viewers look at the masks again, after many have been stored."""
        with suppress(OSError):
            os.utime(self._file.path)

    @property
    def cases(self) -> list[Case]:
        return self.manifest.cases

    @property
    def known_cases(self) -> list[Case]:
        return self.manifest.known_cases

    @property
    def people(self) -> list[Annotator]:
        return [each for each in self.manifest.annotators if not each.merged_into]

    @property
    def classes(self) -> dict[int, str]:
        return {each.value: each.name for each in self.manifest.classes if not each.removed}

    @property
    def parts(self) -> dict[int, str]:
        """Those of its `classes` that are parts of a lesion."""
        parts = (each for each in self.manifest.classes if each.part and not each.removed)
        return {each.value: each.name for each in parts}

    @property
    def flat_classes(self) -> dict[int, str]:
        """Its `classes` without the parts: those that labels in memory hold, and methods learn."""
        return {value: name for value, name in self.classes.items() if value not in self.parts}

    def case(self, case_id: str) -> Case:
        if case_id not in self._by_id:
            raise SkinsegError(
                f"{self.folder} has no case '{case_id}'.",
                Remedy("List its cases", operation="status"),
                code="no-such-case",
                subject=case_id,
            )
        return self._by_id[case_id]

    def find_case(self, name: str) -> Case:
        """The case that the user means by a name, in any letter case."""
        if name in self._by_id:
            return self._by_id[name]
        wanted = name_key(name)
        alike = (case for case in self.known_cases if name_key(case.name) == wanted)
        return next(alike, None) or self.case(name)

    def update_case(self, case_id: str, **changes: Any) -> None:
        with self.editing() as manifest:
            manifest.update_cases({self.case(case_id).id: changes})

    def update_recipe(self, **changes: Any) -> None:
        with self.editing() as manifest:
            manifest.recipe = Recipe(**dict(manifest.recipe) | changes)

    def class_named(self, name: str) -> int | None:
        wanted = name_key(name)
        return next((at for at, known in self.classes.items() if name_key(known) == wanted), None)

    def class_for(self, value: int, name: str, ours: bool = False) -> int | None:
        """Our value for a model's, a pack's or a mask's class, which goes by its name.

        If that came from this study, it is `ours`, and the class may have been renamed since. An
        export does not say where it came from, so there an earlier name needs the same value.
        """
        present = [each for each in self.manifest.classes if not each.removed]
        if ours:
            return find_class(present, value, name)
        same_value = [each for each in present if each.value == value]
        return self.class_named(name) or find_class(same_value, value, name)

    def checked_class_name(self, name: str, value: int) -> str:
        """The name, tidied, if the class with that value may have it."""
        name = tidy_name(name)
        is_reserved = name_key(name) in ("", "ignore", "unlabelled")
        if is_reserved or self.class_named(name) not in (None, value):
            raise SkinsegError(f"'{name}' cannot name a class. Choose a name that is not taken.")
        return name

    def add_class(self, name: str, part: bool = False) -> int:
        """Add a class, or a `part` of a lesion such as an ulcer, and return its label value."""
        with self.editing() as manifest:
            value = max(each.value for each in manifest.classes) + 1
            name = self.checked_class_name(name, value)
            if value > LAST_ADDED:
                raise SkinsegError(f"'{name}' cannot be added, as the study has too many classes.")
            manifest.classes.append(LabelClass(value=value, name=name, part=part))
        return value

    def person(self, annotator: str) -> str:
        """The id under which an annotator's work now goes, after any merging."""
        return self.manifest.person(annotator)

    def annotator_name(self, annotator: str) -> str:
        names = (each.name for each in self.manifest.annotators if each.id == annotator)
        return next(names, annotator)

    def annotator_named(self, name: str) -> str | None:
        """The id of whoever has that name, in any letter case."""
        if name_key(name) == CONSENSUS:
            return CONSENSUS
        exact = [each.id for each in self.people if each.name == tidy_name(name)]
        alike = [each.id for each in self.people if name_key(each.name) == name_key(name)]
        return next(iter(exact + alike), None)

    def add_annotator(self, name: str) -> str:
        """The id of whoever has that name, who is added first if need be."""
        name = checked_name(name)
        if known := self.annotator_named(name):
            return known
        with self.editing() as manifest:
            if self.annotator_named(name) is None:
                taken = {each.id.casefold() for each in manifest.annotators}
                stem = id_for(name)
                ids = chain([stem], (f"{stem} {number}" for number in count(2)))
                free = next(each for each in ids if each.casefold() not in taken)
                manifest.annotators.append(Annotator(id=free, name=name))
        return self.add_annotator(name)

    def prepare_for_mask(self, annotator: str, classes: Mapping[int, str]) -> None:
        """Make the stored manifest of the current format, with a mask's annotator and classes."""
        if self._file.looks_changed():
            self.reload()
        known = self.manifest.lists(annotator)
        values = {find_class(self.manifest.classes, *each) for each in classes.items()}
        # Undo or History can bring back pixels of a class that has been removed.
        revived = {each.value for each in self.manifest.classes if each.removed} & values
        if self._file.is_format_1 or revived or not known:
            with self.editing() as manifest:
                if not known:
                    manifest.annotators.append(Annotator(id=annotator, name=annotator))
                manifest.classes = [
                    self._revived(each) if each.value in revived else each
                    for each in manifest.classes
                ]

    def _revived(self, label: LabelClass) -> LabelClass:
        if self.class_named(label.name) not in (None, label.value):
            label = label.renamed(f"{label.name} (class {label.value})")
        return label.model_copy(update={"removed": False})

    def configure(
        self,
        lead: str | None = None,
        risk_order: list[str] | None = None,
        pixel_mm: float | None = None,
    ) -> None:
        """Change the lead annotator, the risk order (riskiest first) or every case's pixel size."""
        lead_id = self._new_lead(lead) if lead and lead.strip() else None
        with self.editing() as manifest:
            manifest.lead_annotator = lead_id or manifest.lead_annotator
            if risk_order is not None:
                manifest.risk_order = _checked_risk_order(risk_order, manifest.cases)
            if pixel_mm:
                manifest.cases = [case.updated(pixel_mm=pixel_mm) for case in manifest.cases]

    def inside(self, *parts: str) -> Path:
        """A path in the study. Links are refused, as a colleague's might lead out of it."""
        path = self.folder
        for part in parts:
            path = path / part
            if path.is_symlink():
                raise SkinsegError(
                    f"{path} is a link, and a study holds only plain files. Remove it."
                )
        return path

    @property
    def digest_folder(self) -> Path:
        return self.inside("cache", "digests")

    def mask_folder(self, case_id: str, annotator: str) -> Path:
        return self.inside("annotations", case_id, folder_name(annotator))

    def masks_of(self, case: Case) -> CaseMasks:
        return CaseMasks(self.folder / "annotations" / case.id, case, self.manifest)

    def mask_versions(self, case_id: str, annotator: str) -> list[MaskVersion]:
        """That person's masks of the case, oldest first. The last is the current one."""
        case = self._by_id.get(case_id)
        history = self.masks_of(case).history(annotator) if case else []
        for folder in {each.path.parent.name for each in history}:
            self.inside("annotations", case_id, folder)
        return history

    def statuses(self, case_id: str) -> dict[str, Status]:
        """By id, the status of each annotator who has a mask of that case."""
        case = self._by_id.get(case_id)
        current = self.masks_of(case).current() if case else {}
        return {person: version.status for person, version in current.items()}

    def annotators(self, case_id: str) -> list[str]:
        return list(self.statuses(case_id))

    def truth_annotator(self, case_id: str) -> str:
        """Whose mask is trained on and scored against: an approved consensus, else the lead's."""
        return self.truth_among(self.statuses(case_id))

    def truth_among(self, statuses: Mapping[str, Status]) -> str:
        return CONSENSUS if statuses.get(CONSENSUS) == "approved" else self.manifest.lead_annotator

    def status(self, case_id: str, annotator: str | None = None) -> Status:
        """Of that annotator's mask, else of the truth."""
        statuses = self.statuses(case_id)
        return statuses.get(self.person(annotator or self.truth_among(statuses)), "unlabelled")

    def _new_lead(self, name: str) -> str:
        annotator = self.annotator_named(name)
        lead = self.manifest.lead_annotator
        if annotator == CONSENSUS:
            raise SkinsegError("The lead annotator must be a person.")
        if annotator is None and any(lead in self.statuses(case.id) for case in self.cases):
            raise SkinsegError(
                f"Nobody here is called '{name}', so the study would lose its truth.",
                Remedy(
                    "Correct the lead's name",
                    "rename_annotator",
                    value={self.annotator_name(lead): name},
                    operation="configure",
                ),
            )
        return self.add_annotator(name)

    def _adopt(self, manifest: Manifest) -> None:
        self._by_id = {case.id: case for case in (*manifest.cases, *manifest.removed)}
        self.manifest = manifest


StudyLike = Study | str | os.PathLike[str]
"""A study, or its folder."""


def as_study(study: StudyLike) -> Study:
    """The study as it is now, whatever has changed since an object was opened."""
    if not isinstance(study, Study):
        return Study(study)
    study.reload()
    return study


def is_study(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() or (folder / BACKUP).is_file()


def _checked_risk_order(names: list[str], cases: list[Case]) -> list[str]:
    diagnoses = filter(None, (lesion.diagnosis for case in cases for lesion in case.lesions))
    known = {plain_diagnosis(diagnosis): diagnosis for diagnosis in diagnoses}
    names = [name.strip() for name in names if name.strip()]
    if unknown := [name for name in names if plain_diagnosis(name) not in known]:
        choices = ", ".join(known.values())
        raise SkinsegError(f"No case has the diagnosis '{unknown[0]}'. Choose from: {choices}.")
    return names
