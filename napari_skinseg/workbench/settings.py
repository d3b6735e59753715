"""The choices that hold from case to case."""

from dataclasses import dataclass
from typing import ClassVar

from psygnal import SignalGroupDescriptor

OUTLINE, PROBABILITY, UNCERTAINTY, ERRORS, DISAGREEMENT = OVERLAYS = (
    "The model's outline",
    "Lesion probability",
    "Where the model is unsure",
    "Where the model differs",
    "Each annotator's outline",
)


@dataclass
class Settings:
    """`hidden` is set while the user holds the key that hides everything drawn on the picture.

    `distance` is how many pixels one press shrinks, grows or smooths an outline by.
    """

    events: ClassVar[SignalGroupDescriptor] = SignalGroupDescriptor()

    follow_strokes: bool = True
    from_prediction: bool = True
    filled: bool = False
    hidden: bool = False
    overlay: str = OUTLINE
    distance: int = 2
