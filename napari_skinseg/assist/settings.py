"""The numbers that decide an outline. Each model version stores its own, as its card's `layout`."""

from pydantic import BaseModel, ConfigDict, Field


class MarkSettings(BaseModel):
    """How far a click or a stroke counts."""

    model_config = ConfigDict(frozen=True)

    zoom: float
    """How much wider than a lesion and its mark their window is."""

    reach: float
    """A mark moves a border within this many times the sum of the lesion's radius and its own
    distance from that border."""

    kept_ratio: float
    """A change stops where an opposite mark is this many times nearer than its own."""

    near: float
    """A lesion mark within this many radii of a lesion belongs to it."""

    middle: float
    """A "not lesion" mark this share of the way to the middle of an outline removes it."""

    sure_quality: float
    closer_penalty: float
    """A new lesion is sought in ever closer windows, until the network expects this Jaccard index.
    From close up a crust looks like a lesion, so each must beat the last by the penalty."""


class OutlineSettings(BaseModel):
    """Logits are those of lesion against the rest."""

    model_config = ConfigDict(frozen=True)

    zoom: float = Field(gt=1, le=10)
    """How much wider than a lesion its close window is."""

    close_looks: int = Field(ge=0, le=100)
    """How many lesions get a close look, the most convincing first."""

    confirms: bool = False
    """Whether a region is dropped if its close look shows no lesion."""

    flips: bool = False
    """Whether each look, except at a tile, is averaged with one at the window upside down."""

    rough_weight: float = Field(ge=0, le=1)
    """The first look's share in a border, if it saw the lesion in as much detail."""

    lesion_logit: float
    """A region is a lesion if it reaches this somewhere."""

    second_logit: float
    second_share: float = Field(ge=0, le=1)
    """Beside the most convincing lesion, another needs this mean logit and share of its area."""

    fill_holes: bool

    tiles: int = Field(ge=0, le=16)
    small_share: float = Field(ge=0, le=1)
    small_logit: float
    """Lesions under this share of the picture are sought in square tiles, of which `tiles` span
    its mean side, and must reach this logit all over their core. With no tiles, none is."""

    types: list[str]
    """The diagnoses that have an output of their own."""

    marks: MarkSettings
