"""Who is labelling in a study."""

import getpass
from dataclasses import dataclass

from napari_skinseg.study.annotators import rename_annotator
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import CONSENSUS
from napari_skinseg.workbench.preferences import (
    load_preferences,
    local_annotators,
    remember_annotator,
)

UNNAMED_LEAD = "The lead"


@dataclass(frozen=True)
class Identity:
    """The id of the annotator at this window, and whether they work blind."""

    annotator: str
    blind: bool = False


def remembered_identity(study: Study) -> Identity | None:
    """Whoever last labelled here on this computer. None means that the user must be asked."""
    manifest = study.manifest
    if annotators := local_annotators(study):
        return Identity(study.person(annotators.last), annotators.last in annotators.blind)
    if manifest.cases and len(study.people) == 1 and all(each.synthetic for each in manifest.cases):
        return Identity(manifest.lead_annotator)
    return None


def works_blind(study: Study, name: str) -> bool:
    annotators = local_annotators(study)
    return annotators is not None and _annotator(study, name) in annotators.blind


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


def likely_name(study: Study, identity: Identity | None, as_lead: bool) -> str:
    """The name to offer. It comes from this computer, or Enter would let anyone edit the truth."""
    if identity is not None:
        return shown_name(study, identity.annotator)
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


def choose_identity(study: Study, name: str, blind: bool, as_lead: bool) -> Identity:
    if as_lead and lead_is_unnamed(study) and _annotator(study, name) is None:
        rename_annotator(study, getpass.getuser(), name)
    annotator = _annotator(study, name) or study.add_annotator(name)
    remember_annotator(study, annotator, blind)
    return Identity(annotator, blind)
