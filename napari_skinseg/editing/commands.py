"""Everything that can be done to a mask. Each command is a pure function of what is on screen."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from napari_skinseg.editing.annotation import Annotation, Click, Origin
from napari_skinseg.editing.tiles import Pixel, Tiles
from napari_skinseg.errors import IncompleteMaskError, SkinsegError, StaleSuggestionError
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, SKIN, UNLABELLED


@dataclass(frozen=True, eq=False)
class Suggestion:
    """What the mask would be if this were accepted. It holds for one revision only.

    A proposal comes from the assistant, a prediction from a model, and a preview from a clean-up.
    The built-in starter's outline takes the place of a prediction.
    """

    kind: Literal["proposal", "prediction", "starter", "preview"]
    revision: int
    annotation: Annotation


@dataclass(frozen=True)
class State:
    """A document at one moment. While `awaiting`, the answer to its last change is on its way."""

    annotation: Annotation
    classes: Collection[int]
    revision: int = 0
    suggestion: Suggestion | None = None
    awaiting: bool = False

    @property
    def shown(self) -> Annotation:
        """The suggestion if there is one, else the mask. Commands must use `on_screen`."""
        return self.suggestion.annotation if self.suggestion else self.annotation

    @property
    def on_screen(self) -> Annotation:
        """What is `shown`. Refused while that is about to change."""
        if self.awaiting or (self.suggestion and self.suggestion.revision != self.revision):
            raise StaleSuggestionError
        return self.shown


class Command(Protocol):
    def result(self, state: State) -> Annotation: ...


@dataclass(frozen=True)
class Stroke:
    """Paint every pixel of the footprint, those that have the label already included."""

    footprint: Tiles
    value: int

    def result(self, state: State) -> Annotation:
        if self.value not in (*state.classes, IGNORE):
            raise SkinsegError(f"The value {self.value} is not one of this study's classes.")
        return state.annotation.painted(self.footprint, self.value, Origin("stroke"))


@dataclass(frozen=True)
class Erase:
    """Take strokes out of an unfinished mask, or turn what a whole one outlines into skin."""

    footprint: Tiles

    def result(self, state: State) -> Annotation:
        mask = state.annotation
        if not (mask.is_complete or mask.has_ties):
            return mask.painted(mask.labels.among(range(1, 256), self.footprint), UNLABELLED, None)
        outlined = mask.labels.among(set(range(256)) - {SKIN, BACKGROUND}, self.footprint)
        return mask.painted(outlined, SKIN, Origin("stroke", lesion_only=mask.lesion_only))


@dataclass(frozen=True)
class AddClick:
    pixel: Pixel
    inside: bool

    def result(self, state: State) -> Annotation:
        mask = state.annotation
        kept = [click for click in mask.clicks if click.used or click.pixel != self.pixel]
        return replace(mask, clicks=(*kept, Click(self.pixel, self.inside)))


@dataclass(frozen=True)
class Reshape:
    """Move the lesion's border by hand, on the mask or suggestion that is on screen."""

    added: Tiles
    removed: Tiles

    def result(self, state: State) -> Annotation:
        mask = reshaped(state.on_screen.with_clicks_used(), self.added, self.removed, "stroke")
        if mask.has_ties:
            return mask
        rest = mask.labels.among([UNLABELLED])
        return mask.painted(rest, SKIN, Origin("clean-up", lesion_only=True))


@dataclass(frozen=True)
class CleanUp:
    """Take a mask that was worked out, elsewhere, from what was on screen at `revision`."""

    revision: int
    cleaned: Annotation

    def result(self, state: State) -> Annotation:
        if self.revision != state.revision:
            raise SkinsegError("The mask changed before that was finished. Try it again.")
        return self.cleaned.with_clicks_used()


@dataclass(frozen=True)
class RestIsSkin:
    """Say that whatever is unlabelled, or known only to be no lesion, is skin."""

    def result(self, state: State) -> Annotation:
        mask = state.annotation
        rest = mask.labels.among([UNLABELLED]).where(mask.undecided_skin(), 1)
        return mask.painted(rest, SKIN, Origin("clean-up"))


@dataclass(frozen=True)
class SettleTies:
    """Give one class to all that a consensus left open."""

    value: int

    def result(self, state: State) -> Annotation:
        mask = state.annotation
        if not mask.has_ties:
            raise SkinsegError("This mask has no ties to settle.")
        origin = Origin("clean-up", lesion_only=mask.lesion_only)
        return mask.painted(mask.labels.among([UNLABELLED]), self.value, origin)


@dataclass(frozen=True)
class Restore:
    """Go back to an earlier version, as a draft."""

    earlier: Annotation

    def result(self, state: State) -> Annotation:
        return replace(self.earlier, approved=False)


@dataclass(frozen=True)
class Accept:
    def result(self, state: State) -> Annotation:
        shown = state.on_screen
        if state.suggestion is None:
            raise SkinsegError("There is no suggested outline to accept.")
        return shown.with_clicks_used()


@dataclass(frozen=True)
class Approve:
    """Approve what is on screen, or nothing."""

    def result(self, state: State) -> Annotation:
        shown = state.on_screen.with_clicks_used()
        if shown.has_ties:
            raise SkinsegError(
                "The purple pixels are still tied. Paint them, or settle them all under Review."
            )
        if not shown.is_complete:
            raise IncompleteMaskError(
                "Some pixels are still unlabelled, so the mask cannot be approved yet."
            )
        return shown if shown.approved else replace(shown, approved=True)


def reshaped(
    mask: Annotation, added: Tiles, removed: Tiles, kind: Literal["stroke", "clean-up"]
) -> Annotation:
    """With lesion under `added`, but for ignored pixels, and skin for what is `removed`."""
    gained = mask.labels.among(set(range(256)) - {LESION, IGNORE}, added)
    lost = mask.labels.among([LESION], removed)
    cut = Origin(kind, lesion_only=mask.lesion_only)
    return mask.painted(gained, LESION, Origin(kind)).painted(lost, SKIN, cut)
