"""The choices that hold from case to case."""

from dataclasses import dataclass
from typing import ClassVar

from psygnal import SignalGroupDescriptor

OUTLINE = "The model's outline"
PROBABILITY = "Lesion probability"
UNCERTAINTY = "Where the model is unsure"
ERRORS = "Where the model differs"
DISAGREEMENT = "Each annotator's outline"
OVERLAYS = (OUTLINE, PROBABILITY, UNCERTAINTY, ERRORS, DISAGREEMENT)


@dataclass
class Settings:
    """`hidden` is set while the user holds the key that hides everything drawn on the picture.

    `distance` is how many pixels one press shrinks, grows or smooths an outline by.
    """

    events: ClassVar[SignalGroupDescriptor] = SignalGroupDescriptor()

    follow_strokes: bool = True
    like_strokes: bool = False
    from_prediction: bool = True
    filled: bool = False
    hatched: bool = False
    hidden: bool = False
    overlay: str = OUTLINE
    distance: int = 2
