"""One annotator's mask of one case at one moment, with the origin of every pixel."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from napari_skinseg.editing.tiles import Pixel, Tiles
from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import LESION, NOT_LESION, SKIN, UNLABELLED

Kind = Literal[
    "stroke",
    "imported strokes",
    "import",
    "assistant",
    "clean-up",
    "model",
    "consensus",
    "generator",
]


@dataclass(frozen=True)
class Origin:
    """What gave a pixel its label.

    `model` is the start of the token of the model that drew it, or whose work it carries on, and
    `version` that model's number. If `lesion_only`, its "skin" says only "not lesion". If
    `of_part`, it also said which part of the lesion the pixel is in, if any. `tied_part` is the
    part that the pixel is in if a consensus's tie is settled for the lesion.
    """

    kind: Kind
    model: str | None = None
    version: int | None = None
    lesion_only: bool = False
    of_part: bool = False
    tied_part: int = 0

    @classmethod
    def of_model(cls, token: str, version: int | None, lesion_only: bool = False) -> Origin:
        return cls("model", token[:8], version, lesion_only)

    @property
    def by_hand(self) -> bool:
        return self.kind in ("stroke", "imported strokes")

    @property
    def is_computed(self) -> bool:
        return self.kind in ("assistant", "model", "clean-up")

    def __str__(self) -> str:
        if self.model is None:
            return self.kind
        return f"model v{self.version} {self.model}" if self.version else f"model {self.model}"


@dataclass(frozen=True)
class Click:
    """A click in or out of the class `value`. It is `used` once its answer has been accepted."""

    pixel: Pixel
    inside: bool
    used: bool = False
    value: int = LESION


_NO_PARTS = Tiles.full((0, 0))


@dataclass(frozen=True, eq=False)
class Annotation:
    """A mask's labels, with the origin of each pixel and the clicks that led to it.

    `origin_map` holds for each pixel its place in `origins`, counted from 1, or 0 for none.
    `origins` also keeps those whose pixels have since been replaced, since they shaped the mask.

    `parts` holds the value of each part of a lesion, and 0 elsewhere. Its pixels are LESION in
    `labels`. `checked_parts` are those that were looked for, so that no pixel of one means none.
    """

    labels: Tiles
    origin_map: Tiles
    origins: tuple[Origin, ...] = ()
    clicks: tuple[Click, ...] = ()
    approved: bool = False
    parts: Tiles = _NO_PARTS
    checked_parts: frozenset[int] = frozenset()

    def __post_init__(self) -> None:
        if self.parts is _NO_PARTS:
            object.__setattr__(self, "parts", Tiles.full(self.labels.shape))

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> Annotation:
        return cls(Tiles.full(shape), Tiles.full(shape))

    @classmethod
    def of(cls, labels: np.ndarray, origin: Origin, approved: bool = False) -> Annotation:
        """A mask whose labelled pixels all have one origin."""
        tiles = Tiles.of(labels)
        return cls(tiles, tiles.among(range(1, 256)), (origin,), approved=approved)

    @cached_property
    def joined(self) -> Tiles:
        """The labels with each part's own value in place of LESION, as files hold them."""
        return self.labels.where(self.parts, self.parts) if self.parts.any() else self.labels

    @property
    def is_complete(self) -> bool:
        return UNLABELLED not in self.labels.values

    @cached_property
    def lesion_only(self) -> bool:
        """Whether some of its skin may really be background."""
        return bool(self._places("lesion_only")) and self.undecided_skin().any()

    @property
    def has_strokes(self) -> bool:
        return not self.origin_map.values.isdisjoint(self._places("by_hand"))

    @property
    def models(self) -> set[str]:
        """The models that had a part in it."""
        return {origin.model for origin in self.origins if origin.model}

    @property
    def is_assisted(self) -> bool:
        return any(origin.kind == "assistant" or origin.model for origin in self.origins)

    @property
    def has_ties(self) -> bool:
        """Whether it is a consensus with pixels that the vote left open."""
        return any(each.kind == "consensus" for each in self.origins) and self.ties.any()

    @cached_property
    def ties(self) -> Tiles:
        """The footprint of what a consensus left open: a class, or a part in an agreed lesion."""
        return self.labels.among([UNLABELLED]).where(self.tied_parts(), 1)

    @property
    def open_clicks(self) -> list[Click]:
        return [click for click in self.clicks if not click.used]

    def tied_parts(self) -> Tiles:
        """The value of each part that is tied, and 0 elsewhere."""
        table = np.zeros(256, np.uint8)
        table[1 : len(self.origins) + 1] = [each.tied_part for each in self.origins]
        return self.origin_map.mapped(table)

    def hand_drawn(self, within: Tiles | None = None) -> Tiles:
        """The footprint of a person's strokes."""
        return self.origin_map.among(self._places("by_hand"), within)

    def computed(self) -> Tiles:
        """The footprint of what a model, the assistant or a clean-up labelled."""
        return self.origin_map.among(self._places("is_computed"))

    def strokes(self) -> Tiles:
        """The labels that a person drew, and 0 elsewhere."""
        return Tiles.full(self.labels.shape).where(self.hand_drawn(), self.labels)

    def undecided_skin(self) -> Tiles:
        """The footprint of the skin that may really be background."""
        return self.labels.among([SKIN], self.origin_map.among(self._places("lesion_only")))

    def targets(self) -> np.ndarray:
        """What training and scoring may rely on: all of an approved mask, a draft's strokes."""
        labels = self.labels.where(self.undecided_skin(), NOT_LESION)
        if not self.approved:
            labels = Tiles.full(labels.shape).where(self.hand_drawn(), labels)
        return np.asarray(labels)

    def same_as(self, other: Annotation) -> bool:
        return self.approved == other.approved and self.joined.equals(other.joined)

    def means_same_as(self, other: Annotation) -> bool:
        """Whether the labels are the same, and so is the skin that may really be background."""
        if not self.joined.equals(other.joined):
            return False
        return self.undecided_skin().equals(other.undecided_skin())

    def painted(
        self,
        footprint: Tiles,
        labels: int | Tiles,
        origin: Origin | None,
        parts: int | Tiles | None = None,
    ) -> Annotation:
        """With new labels under a footprint, and new `parts` if those are given.

        A part goes wherever its lesion does. The mask stays approved only if no meaning changes.
        """
        if not footprint.any():
            return self
        origins = self.origins
        if origin is not None and origin not in origins:
            origins = (*origins, origin)
        if len(origins) > 255:
            raise SkinsegError("This mask has been made by too many models. Restore an older one.")
        labels = self.labels.where(footprint, labels)
        parts = self.parts if parts is None else self.parts.where(footprint, parts)
        if parts.any():
            parts = parts.where(labels.among(set(range(256)) - {LESION}, footprint), 0)
        after = replace(
            self,
            labels=labels,
            parts=parts,
            origin_map=self.origin_map.where(footprint, origins.index(origin) + 1 if origin else 0),
            origins=origins,
        )
        if self.approved and not after.means_same_as(self):
            return replace(after, approved=False)
        return after

    def with_parts(self, footprint: Tiles, parts: int | Tiles, origin: Origin) -> Annotation:
        """With lesion and those parts under a footprint. What a person drew stays theirs."""
        after = self.painted(footprint, LESION, origin, parts)
        if after is self or origin.by_hand:
            return after
        origin_map = after.origin_map.where(self.hand_drawn(footprint), self.origin_map)
        return replace(after, origin_map=origin_map)

    def filled_with_parts(self, parts: Tiles, origin: Origin) -> Annotation:
        """With `parts` wherever the lesion has none, unless a person has taken one away there."""
        erased = self.origin_map.among(self._places("of_part"), self.hand_drawn())
        return self.with_parts(self.joined.among([LESION], parts).where(erased, 0), parts, origin)

    def with_classes_as_parts(self, values: Collection[int]) -> Annotation:
        """With plain classes turned into parts, which then count as looked for."""
        if not values:
            return self
        moved = self.labels.among(values)
        return replace(
            self,
            labels=self.labels.where(moved, LESION),
            parts=self.parts.where(moved, self.labels),
            checked_parts=self.checked_parts.union(values),
        )

    def renumbered(self, values: Mapping[int, int | None]) -> Annotation:
        """With other values for some classes. None is for a class of which it has no pixel."""
        table = np.array([values.get(value) or value for value in range(256)], np.uint8)
        clicks = (replace(each, value=int(table[each.value])) for each in self.clicks)
        origins = (replace(each, tied_part=int(table[each.tied_part])) for each in self.origins)
        checked = (values.get(value, value) for value in self.checked_parts)
        return replace(
            self,
            labels=self.labels.mapped(table),
            parts=self.parts.mapped(table),
            origins=tuple(origins),
            clicks=tuple(clicks),
            checked_parts=frozenset(filter(None, checked)),
        )

    def filled(self, labels: Tiles, origin: Origin) -> Annotation:
        """With `labels` wherever they differ and no person has drawn."""
        return self.painted(
            labels.differing_from(self.labels).where(self.hand_drawn(), 0), labels, origin
        )

    def with_clicks_used(self) -> Annotation:
        if not self.open_clicks:
            return self
        return replace(self, clicks=tuple(replace(click, used=True) for click in self.clicks))

    def _places(self, quality: str) -> list[int]:
        return [at for at, origin in enumerate(self.origins, 1) if getattr(origin, quality)]
