"""Diagnoses: their spelling, and which one a close call goes to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

CLOSE_CALL = 0.1


def plain_diagnosis(diagnosis: str) -> str:
    """What all spellings of a diagnosis share, whatever their case or spacing."""
    return "".join(diagnosis.casefold().replace("_", " ").replace("-", " ").split())


def usual_spellings(diagnoses: Iterable[str | None]) -> dict[str, str]:
    """Map each diagnosis as written to the commonest lower-case spelling of it."""
    written = list(filter(None, diagnoses))
    counts = Counter(" ".join(diagnosis.casefold().split()) for diagnosis in written)
    usual = {
        plain_diagnosis(name): name
        for name in sorted(counts, key=lambda name: (counts[name], name))
    }
    return {diagnosis: usual[plain_diagnosis(diagnosis)] for diagnosis in written}


def is_melanoma(diagnosis: str) -> bool:
    plain = plain_diagnosis(diagnosis)
    named = "melanoma" in plain and not plain.startswith(("non", "not", "nomelanoma"))
    return named or plain in ("mel", "mm", "lm", "lmm", "lentigomaligna")


def choose_type(probabilities: Mapping[str, float], risk_order: Sequence[str]) -> str:
    """The riskiest type within `CLOSE_CALL` of the likeliest. `risk_order` is riskiest first."""
    rank = {plain_diagnosis(name): index for index, name in enumerate(risk_order)}
    close = [
        name
        for name, probability in probabilities.items()
        if probability >= max(probabilities.values()) - CLOSE_CALL
    ]
    return min(
        close, key=lambda name: (rank.get(plain_diagnosis(name), len(rank)), -probabilities[name])
    )
