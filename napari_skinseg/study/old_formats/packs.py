"""Packs of releases 0.1 and 0.2, which did not record what they held when they were made."""

import re

from napari_skinseg.study.records import Case


def presumed_as_packed(case: Case) -> dict[str, str]:
    """The details that packing made up, and that are therefore nobody's edit."""
    details = {"name": case.id}
    if re.fullmatch(r"(group|patient)-[0-9a-f]{3,10}", case.patient or ""):
        details["patient"] = str(case.patient)
    for number, region in enumerate(case.regions, 1):
        if region.name == f"Region {number}":
            details[f"region's name\n{region.id}"] = region.name
    return details
