"""Who may be trained on and who may be scored: always decided by patient."""

from collections.abc import Collection, Mapping, Sequence

from napari_skinseg.errors import SkinsegError
from napari_skinseg.scoring.risk import plain_diagnosis
from napari_skinseg.scoring.splitting import patient_folds
from napari_skinseg.study.names import name_key
from napari_skinseg.study.records import Case

HELD_OUT_SHARE = 0.2
FEWEST_TO_HOLD_OUT = 5


def linked(tags: Sequence[Collection[object]]) -> list[int]:
    """For each item, the first item that it is joined to by a chain of shared tags."""
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import.

    items = DisjointSet(range(len(tags)))
    first_with: dict[object, int] = {}
    for item, own in enumerate(tags):
        for tag in own:
            items.merge(first_with.setdefault(tag, item), item)
    first_in: dict[int, int] = {}
    return [first_in.setdefault(items[item], item) for item in range(len(tags))]


def patient_groups(cases: Sequence[Case]) -> dict[str, str]:
    """Case id to group. Cases are joined by their patient, by a lesion, or by being duplicates."""
    # Under two patients one lesion id is two lesions, unless a case with no patient has it too.
    unowned = {name for case in cases if not case.patient for name in _lesion_ids(case)}

    def tags(case: Case) -> list[object]:
        recording = case.recording
        found: list[object] = [("scene", recording.fingerprint)]
        found += [
            ("picture", each) for each in (recording.picture_hash, *recording.resembles) if each
        ]
        found += [("lesion", name) for name in _lesion_ids(case) & unowned]
        return [*found, ("patient", name_key(case.patient))] if case.patient else found

    firsts = linked(list(map(tags, cases)))
    return {case.id: cases[first].id for case, first in zip(cases, firsts, strict=True)}


def reserved_for_testing(cases: Sequence[Case]) -> set[str]:
    """The ids of the test set and of its patients' other cases. No model may learn from them."""
    groups = patient_groups(cases)
    reserved = {groups[case.id] for case in cases if case.test}
    return {case.id for case in cases if groups[case.id] in reserved}


def cases_seen(cases: Sequence[Case], fingerprints: Collection[str]) -> set[str]:
    """The ids of all cases of the patients who have a case with one of those fingerprints."""
    groups = patient_groups(cases)
    known = set(fingerprints)
    seen = {groups[case.id] for case in cases if case.recording.fingerprint in known}
    return {case.id for case in cases if groups[case.id] in seen}


def hold_out(
    cases: Sequence[Case], approved: Collection[str], held: Collection[str], seen: Collection[str]
) -> list[str]:
    """The held-out case ids, topped up to a fifth of the patients with approved masks.

    New ones come from patients outside `seen`, the fingerprints that earlier models trained on, so
    that those models can still be scored and built on. Only the first choice may break that.
    """
    groups = patient_groups(cases)
    used = {groups[case_id] for case_id in cases_seen(cases, seen)}
    out = {groups[case_id] for case_id in held if case_id in groups}
    ready = {groups[case.id]: case.recording.fingerprint for case in cases if case.id in approved}
    if len(ready) >= FEWEST_TO_HOLD_OUT:
        order = sorted(ready.keys() - out, key=lambda group: (group in used, ready[group], group))
        wanted = round(HELD_OUT_SHARE * len(ready)) - len(out & ready.keys())
        fresh = [group for group in order if group not in used]
        if out & ready.keys():
            # What the user has just labelled should mostly train the model, not test it.
            out |= set(fresh[: max(0, min(wanted, (len(fresh) + 1) // 2))])
        else:
            out |= set((fresh or order)[:wanted])
    return [case.id for case in cases if groups[case.id] in out]


def make_folds(
    cases: Sequence[Case], groups: Mapping[str, str], count: int, seed: int
) -> list[list[str]]:
    """Case ids by fold, grouped by patient and stratified by diagnosis."""
    cases = sorted(cases, key=lambda case: case.id)
    patients = [groups[case.id] for case in cases]
    if not 2 <= count <= len(set(patients)):
        raise SkinsegError(
            f"{count} folds need at least {max(count, 2)} patients with approved masks, and there"
            f" are {len(set(patients))}. Approve more cases, or ask for fewer folds (two at the"
            " least)."
        )
    diagnoses = [plain_diagnosis(case.diagnosis or "") for case in cases]
    folds = patient_folds(patients, diagnoses, count, seed)
    return [[cases[at].id for at in fold] for fold in folds]


def _lesion_ids(case: Case) -> set[str]:
    return {name_key(lesion.name) for lesion in case.lesions if lesion.name}
