"""Diagnoses: their spelling, and which one a close call goes to."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from napari_skinseg.imaging.prediction import UNSURE

CLOSE_CALL = 0.1

# A question mark, a plus and a decimal point change the meaning, so they are not among these.
_PUNCTUATION = re.compile(r"""[\s_*,;:'"“”‘’()。、\-‐–—\u00ad\u200b]|(?<!\d)\.|\.(?!\d)""")  # noqa: RUF001
_NEGATED = re.compile(r"^\s*not\b|\b(non|not|no)\W*(a\W+|malignant\W*)?melanoma", re.IGNORECASE)


def plain_diagnosis(diagnosis: str) -> str:
    """What all spellings of a diagnosis share, whatever their case, width, spacing or stops."""
    return _PUNCTUATION.sub("", _lower_case(diagnosis))


def _lower_case(diagnosis: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", diagnosis).casefold().split())


def usual_spellings(diagnoses: Iterable[str | None]) -> dict[str, str]:
    """Map each diagnosis as written to the commonest lower-case spelling of it."""
    written = list(filter(None, diagnoses))
    counts = Counter(_lower_case(diagnosis).rstrip(".,;: 。") or diagnosis for diagnosis in written)
    usual = {
        plain_diagnosis(name): name
        for name in sorted(counts, key=lambda name: (counts[name], name))
    }
    return {diagnosis: usual[plain_diagnosis(diagnosis)] for diagnosis in written}


def is_melanoma(diagnosis: str) -> bool:
    plain = plain_diagnosis(diagnosis)
    if plain in ("mel", "mm", "lm", "lmm", "lentigomaligna"):
        return True
    return "melanoma" in plain and not _NEGATED.search(_lower_case(diagnosis).replace("_", " "))


def choose_type(
    probabilities: Mapping[str, float], risk_order: Sequence[str], sure_from: float = 0
) -> str:
    """The likeliest type, or "unsure" if its probability is under `sure_from`.

    `risk_order` is riskiest first. A type in it wins if it is the riskiest of several that lie
    within `CLOSE_CALL` of the likeliest.
    """
    rank = {plain_diagnosis(name): index for index, name in enumerate(risk_order)}
    highest = max(probabilities.values())
    close = [name for name, each in probabilities.items() if each >= highest - CLOSE_CALL]
    chosen = min(
        close, key=lambda name: (rank.get(plain_diagnosis(name), len(rank)), -probabilities[name])
    )
    decided_by_risk = len(close) > 1 and plain_diagnosis(chosen) in rank
    return chosen if highest >= sure_from or decided_by_risk else UNSURE
