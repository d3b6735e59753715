"""Who is labelling in a study."""

import getpass
from dataclasses import dataclass

from napari_skinseg.study.annotators import rename_annotator
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import CONSENSUS
from napari_skinseg.workbench.preferences import load_preferences, remember_reader


@dataclass(frozen=True)
class Reader:
    annotator: str
    blind: bool = False


def remembered_reader(study: Study) -> Reader | None:
    """Whoever last labelled here on this computer. None means that the user must be asked."""
    manifest = study.manifest
    if readers := load_preferences().studies.get(manifest.id):
        return Reader(study.person(readers.last), readers.last in readers.blind)
    if manifest.default_annotator:
        return Reader(manifest.default_annotator)
    if manifest.cases and len(study.people) == 1 and all(each.synthetic for each in manifest.cases):
        return Reader(manifest.lead_annotator)
    return None


def works_blind(study: Study, name: str) -> bool:
    readers = load_preferences().studies.get(study.manifest.id)
    return readers is not None and study.annotator_named(name) in readers.blind


def lead_is_unnamed(study: Study) -> bool:
    """A study that was made without a name has the computer's login for its lead."""
    return study.annotator_name(study.manifest.lead_annotator) == getpass.getuser()


def known_names(study: Study) -> list[str]:
    return [each.name for each in study.people if each.name != getpass.getuser()]


def likely_name(study: Study, reader: Reader | None) -> str:
    """Never the lead's by default, or Enter would let a second reader edit the truth."""
    return study.annotator_name(reader.annotator) if reader else load_preferences().name


def role_of(study: Study, name: str, as_lead: bool) -> str:
    """What working under that name would mean."""
    lead, annotator = study.manifest.lead_annotator, study.annotator_named(name)
    if annotator == CONSENSUS:
        return "This opens the consensus of the open case."
    if annotator == lead or (annotator is None and as_lead and lead_is_unnamed(study)):
        return "Your outlines are the ones that models learn from and are scored against."
    whose = "the lead's" if lead_is_unnamed(study) else f"those of {study.annotator_name(lead)}"
    return (
        f"You are a second reader. Your outlines are kept beside {whose}." if name.strip() else ""
    )


def choose_reader(study: Study, name: str, blind: bool, as_lead: bool) -> Reader:
    if as_lead and lead_is_unnamed(study) and study.annotator_named(name) is None:
        rename_annotator(study, getpass.getuser(), name)
    annotator = study.add_annotator(name)
    remember_reader(study, annotator, blind)
    return Reader(annotator, blind)
