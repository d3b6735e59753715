"""Who is one patient, and who may train or score a model. `roles_of` alone decides that."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from napari_skinseg.formats.model_cards import SeenCases
from napari_skinseg.study.names import id_key
from napari_skinseg.study.records import Case, Manifest, new_token

# Roboflow names each variant of a picture after its original.
_VARIANT = re.compile(r"(.+)\.rf\.[0-9a-f]{32}")


@dataclass(frozen=True)
class Roles:
    """What each case may be used for. All sets hold case ids.

    `patient` names each case's patient by the id of their first case, and `with_id` has the cases
    whose patient has an id. `reserved` is the test set with its patients' other cases. Models may
    learn from `trainable`, and `tests` is what remains of the test set. `seen` has every case of a
    patient that a model has learnt from, and none of those may score it.
    """

    patient: dict[str, str]
    with_id: set[str]
    reserved: set[str]
    trainable: set[str]
    tests: set[str]
    seen: set[str]

    def with_patients_of(self, cases: Collection[str]) -> set[str]:
        """These cases and all others of their patients."""
        return _closed(self.patient, cases)


def roles_of(manifest: Manifest, *models: SeenCases) -> Roles:
    """The role of every case, for the models whose cards are given. No file is read.

    Removed, excluded and unlabelled cases link patients as all others do.
    """
    cases = manifest.known_cases
    tags = _tags(cases)
    patient = {case.id: cases[first].id for case, first in zip(cases, linked(tags), strict=True)}
    reserved = _closed(patient, [case.id for case in cases if case.test])
    present = [case for case in manifest.cases if not case.excluded]
    return Roles(
        patient=patient,
        with_id=_closed(patient, [case.id for case in cases if case.patient_id]),
        reserved=reserved,
        trainable={case.id for case in present} - reserved,
        tests={case.id for case in present if case.test},
        seen=_closed(patient, [key for model in models for key in _recognised(cases, tags, model)]),
    )


def with_links[Seen: SeenCases](
    manifest: Manifest, model: Seen, seen: Collection[str] | None = None
) -> Seen:
    """A copy of a card by which another study recognises the patients that it has seen here."""
    seen = roles_of(manifest, model).seen if seen is None else seen
    cases = manifest.known_cases
    salt = model.salt or new_token()
    links = set(model.links)
    picture_hashes = set(model.picture_hashes)
    for case, tags in zip(cases, _tags(cases), strict=True):
        if case.id in seen:
            links.update(_salted(salt, tag) for tag in tags)
            picture_hashes.update(filter(None, [case.recording.picture_hash]))
    found = {"salt": salt, "links": sorted(links), "picture_hashes": sorted(picture_hashes)}
    return model.model_copy(update=found)


def linked(tags: Sequence[Collection[object]]) -> list[int]:
    """For each item, the first item that it is joined to by a chain of shared tags."""
    # Slow to import.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_with: dict[object, int] = {}
    items = [item for item, own in enumerate(tags) for _ in own]
    firsts = [first_with.setdefault(tag, item) for item, own in enumerate(tags) for tag in own]
    graph = coo_array(([1] * len(items), (items, firsts)), shape=(len(tags), len(tags)))
    _, parts = connected_components(graph, directed=False)
    first_in: dict[int, int] = {}
    return [first_in.setdefault(part, item) for item, part in enumerate(parts.tolist())]


def _tags(cases: Sequence[Case]) -> list[set[str]]:
    """For each case, the marks that make one patient of all cases that share one."""
    # Under two patient ids a hint means two things, unless a case with no id has it too.
    trusted = {hint for case in cases if not case.patient for hint in _hints(case)}
    # A DICOM id that means one person here also finds them where they were given another id.
    pairs = {(case.recording.dicom_patient, id_key(case.patient or "")) for case in cases}
    meanings = Counter(dicom for dicom, _ in pairs if dicom)
    trusted |= {f"patient {id_key(dicom)}" for dicom, count in meanings.items() if count == 1}
    found = []
    for case in cases:
        recording = case.recording
        pictures = [
            recording.fingerprint,
            *case.links,
            recording.picture_hash,
            *recording.resembles,
        ]
        tags = {f"picture {each}" for each in pictures if each} | (_hints(case) & trusted)
        found.append(tags | {f"patient {id_key(case.patient)}"} if case.patient else tags)
    return found


def _hints(case: Case) -> set[str]:
    lesions = (*case.lesions, *case.erased_lesions)
    hints = {f"lesion {id_key(lesion.name)}" for lesion in lesions if lesion.name}
    if case.recording.dicom_patient:
        hints.add(f"patient {id_key(case.recording.dicom_patient)}")
    if variant := _VARIANT.fullmatch(case.id):
        hints.add(f"original {variant[1]}")
    return hints


def _recognised(cases: Sequence[Case], tags: list[set[str]], model: SeenCases) -> list[str]:
    """The cases that a card points to by themselves."""
    pictures = {f"picture {fingerprint}" for fingerprint in model.trained_on}
    links = set(model.links)
    found = [
        case.id
        for case, own in zip(cases, tags, strict=True)
        if own & pictures or (links and any(_salted(model.salt, tag) in links for tag in own))
    ]
    # The study has linked the copies of its own pictures already.
    picture_hashes = {case.id: each for case in cases if (each := case.recording.picture_hash)}
    if foreign := sorted(set(model.picture_hashes) - {picture_hashes.get(key) for key in found}):
        from napari_skinseg.imaging.copies import alike_hashes  # OpenCV is slow to import.

        ids = list(picture_hashes)
        found += [ids[at] for at, _ in alike_hashes(list(picture_hashes.values()), foreign)]
    return found


def _salted(salt: str, tag: str) -> str:
    return hashlib.blake2b(tag.encode(), digest_size=8, key=salt.encode()).hexdigest()


def _closed(patient: dict[str, str], cases: Collection[str]) -> set[str]:
    chosen = {patient[key] for key in cases if key in patient}
    return {key for key, each in patient.items() if each in chosen}
