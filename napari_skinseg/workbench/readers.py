"""Who is labelling in a study."""

import getpass
from dataclasses import dataclass

from napari_skinseg.study.annotators import rename_annotator
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import CONSENSUS
from napari_skinseg.workbench.preferences import known_readers, load_preferences, remember_reader

UNNAMED_LEAD = "The lead"


@dataclass(frozen=True)
class Reader:
    annotator: str
    blind: bool = False


def remembered_reader(study: Study) -> Reader | None:
    """Whoever last labelled here on this computer. None means that the user must be asked."""
    manifest = study.manifest
    if readers := known_readers(study):
        return Reader(study.person(readers.last), readers.last in readers.blind)
    if manifest.cases and len(study.people) == 1 and all(each.synthetic for each in manifest.cases):
        return Reader(manifest.lead_annotator)
    return None


def works_blind(study: Study, name: str) -> bool:
    readers = known_readers(study)
    return readers is not None and _annotator(study, name) in readers.blind


def lead_is_unnamed(study: Study) -> bool:
    """A study that was made without a name has the computer's login for its lead."""
    return study.annotator_name(study.manifest.lead_annotator) == getpass.getuser()


def shown_name(study: Study, annotator: str) -> str:
    unnamed = annotator == study.manifest.lead_annotator and lead_is_unnamed(study)
    return UNNAMED_LEAD if unnamed else study.annotator_name(annotator)


def known_names(study: Study) -> list[str]:
    return [shown_name(study, each.id) for each in study.people]


def lead_is_free(study: Study) -> bool:
    """Whether whoever comes first may be taken for the lead, as there is no truth to take over."""
    lead = study.manifest.lead_annotator
    return lead_is_unnamed(study) and not any(
        lead in study.statuses(case.id) for case in study.cases
    )


def _annotator(study: Study, name: str) -> str | None:
    if name == UNNAMED_LEAD and lead_is_unnamed(study):
        return study.manifest.lead_annotator
    return study.annotator_named(name)


def likely_name(study: Study, reader: Reader | None, as_lead: bool) -> str:
    """The name to offer. It comes from this computer, or Enter would let anyone edit the truth."""
    if reader is not None:
        return shown_name(study, reader.annotator)
    preferences = load_preferences()
    return preferences.lead_name if as_lead else preferences.name


def role_of(study: Study, name: str, as_lead: bool) -> str:
    """What working under that name would mean."""
    lead = study.manifest.lead_annotator
    annotator = _annotator(study, name)
    if annotator == CONSENSUS:
        return "This opens the consensus of the open case."
    if annotator == lead or (annotator is None and as_lead and lead_is_unnamed(study)):
        return "Your outlines are the ones that models learn from and are scored against."
    whose = "the lead's" if lead_is_unnamed(study) else f"those of {study.annotator_name(lead)}"
    return (
        f"You are a second reader. Your outlines are kept beside {whose}." if name.strip() else ""
    )


def choose_reader(study: Study, name: str, blind: bool, as_lead: bool) -> Reader:
    if as_lead and lead_is_unnamed(study) and _annotator(study, name) is None:
        rename_annotator(study, getpass.getuser(), name)
    annotator = _annotator(study, name) or study.add_annotator(name)
    remember_reader(study, annotator, blind)
    return Reader(annotator, blind)
