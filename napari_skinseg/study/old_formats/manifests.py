"""`study.json` of format 1, as format 2."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from napari_skinseg.imaging.classes import FIRST_ADDED, NAMES
from napari_skinseg.study.records import CONSENSUS, FORMAT

_RECORDED = ("paths", "fingerprint", "references", "shape", "scale", "wavelength_range")


def upgraded_manifest(stored: Mapping[str, Any], annotators: Iterable[str]) -> dict[str, Any]:
    """`annotators` are those who have masks. The same input always gives the same ids."""
    cases = [_upgraded_case(case) for case in stored.get("cases", [])]
    people = [stored["lead_annotator"], stored.get("default_annotator"), *annotators]
    classes = NAMES | dict(enumerate(stored.get("added_classes", []), FIRST_ADDED))
    first = [(case["token"], case["recording"]["paths"]) for case in cases[:1]]
    return dict(stored) | {
        "format": FORMAT,
        "id": _hash([first, people[:2]]),
        "annotators": [
            {"id": name, "name": name}
            for name in dict.fromkeys(people)
            if name not in (None, CONSENSUS)
        ],
        "classes": [{"value": value, "name": name} for value, name in classes.items()],
        "cases": cases,
    }


def _upgraded_case(case: Mapping[str, Any]) -> dict[str, Any]:
    recording = {name: case[name] for name in (*_RECORDED, "calibration") if name in case}
    recording |= {
        "options": case.get("reading", {}) | {"reader_version": 1},
        "key": case.get("key") or _hash(case["token"]),
        "digest_only": case.get("stand_in", False),
    }
    lesion = {"id": _hash(["lesion", case["token"]]), "diagnosis": case.get("diagnosis")}
    # Format 1 kept these as ordinary columns, and split without regard to them.
    cells = {
        re.sub(r"[\W_]", "", title.casefold()): text
        for title, text in case.get("columns", {}).items()
    }
    lesion["name"] = cells.get("lesionid") or None
    test = cells.get("split", "").strip().casefold() == "test"
    return dict(case) | {
        "name": case["id"],
        "recording": recording,
        "lesions": [lesion],
        "test": test,
    }


def _hash(anything: object) -> str:
    return hashlib.sha256(repr(anything).encode()).hexdigest()[:32]
