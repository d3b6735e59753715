"""What the panel says."""

from dataclasses import dataclass
from pathlib import Path

from napari_skinseg.errors import Remedy
from napari_skinseg.formats.spec import Spec


@dataclass(frozen=True)
class Message:
    """`result` is a file or folder that the user may want to open.

    `remedies` are shown as buttons, and `refused` is the request that they would let through.
    `code` is that of the problem.
    """

    text: str = ""
    is_problem: bool = False
    result: Path | None = None
    remedies: tuple[Remedy, ...] = ()
    refused: Spec | None = None
    code: str = ""
