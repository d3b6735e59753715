"""Everything that can be done to a mask. Each command is a pure function of what is on screen."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from napari_skinseg.editing.annotation import Annotation, Click, Origin
from napari_skinseg.editing.chosen_class import ChosenClass
from napari_skinseg.editing.tiles import Pixel, Tiles
from napari_skinseg.errors import IncompleteMaskError, SkinsegError, StaleSuggestionError
from napari_skinseg.imaging.classes import BACKGROUND, FIRST_ADDED, IGNORE, LESION, SKIN, UNLABELLED

_TAKEN = "Another class is there. To replace it, paint over it with the Brush."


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
    """A document at one moment. While `awaiting`, the answer to its last change is on its way.

    `parts` are those of the `classes` that are parts of a lesion.
    """

    annotation: Annotation
    classes: Collection[int]
    revision: int = 0
    suggestion: Suggestion | None = None
    awaiting: bool = False
    parts: Collection[int] = ()

    def chosen(self, value: int) -> ChosenClass:
        """One of the study's classes, or ignore."""
        if value not in (*self.classes, IGNORE):
            raise SkinsegError(f"The value {value} is not one of this study's classes.")
        return ChosenClass(value, value in self.parts)

    def new_parts(self, parts: Collection[int]) -> set[int]:
        """Those of a study's present parts that were plain classes at this moment."""
        return set(parts).intersection(self.classes).difference(self.parts)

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
    """Paint every pixel of the footprint, those that have the label already included.

    A part makes its pixels lesion. Lesion leaves the parts that are under it.
    """

    footprint: Tiles
    value: int

    def result(self, state: State) -> Annotation:
        if state.chosen(self.value).is_part:
            origin = Origin("stroke", of_part=True)
            return state.annotation.with_parts(self.footprint, self.value, origin)
        return state.annotation.painted(self.footprint, self.value, Origin("stroke"))


@dataclass(frozen=True)
class Erase:
    """Take strokes out of an unfinished mask, or take an outlined class out of a whole one.

    An added class is erased only if it is the `value`, and then nothing else is.
    """

    footprint: Tiles
    value: int = LESION

    def result(self, state: State) -> Annotation:
        mask = state.annotation
        is_whole = mask.is_complete or mask.has_ties
        if self.value >= FIRST_ADDED:
            erased = mask.joined.among([self.value], self.footprint)
        else:
            values = (LESION, IGNORE) if is_whole else (BACKGROUND, SKIN, LESION, IGNORE)
            erased = mask.labels.among(values, self.footprint)
        if not is_whole:
            return mask.painted(erased, UNLABELLED, None)
        if self.value in state.parts:
            return mask.with_parts(erased, 0, Origin("stroke", of_part=True))
        return mask.painted(erased, SKIN, Origin("stroke", lesion_only=mask.lesion_only))


@dataclass(frozen=True)
class AddClick:
    pixel: Pixel
    inside: bool
    value: int = LESION

    def result(self, state: State) -> Annotation:
        mask = state.annotation
        if self.value != LESION and self.inside:
            _check_click(state.shown, self.pixel, state.chosen(self.value))
        click = Click(self.pixel, self.inside, value=self.value)
        kept = [each for each in mask.clicks if replace(each, inside=self.inside) != click]
        return replace(mask, clicks=(*kept, click))


def _check_click(shown: Annotation, pixel: Pixel, chosen: ChosenClass) -> None:
    if chosen.is_part and shown.labels[pixel] != LESION:
        raise SkinsegError("A part lies in a lesion, so click within a lesion's outline.")
    if shown.joined[pixel] not in (chosen.value, *chosen.may_cover(by_hand=False)):
        raise SkinsegError(_TAKEN)


@dataclass(frozen=True)
class Reshape:
    """Move a class's border by hand, on the mask or suggestion that is on screen."""

    added: Tiles
    removed: Tiles
    value: int = LESION

    def result(self, state: State) -> Annotation:
        chosen = state.chosen(self.value)
        shown = state.on_screen.with_clicks_used()
        mask = chosen.reshaped(shown, self.added, self.removed, "stroke")
        if self.added.any() and not chosen.is_in(mask):
            raise SkinsegError(_TAKEN)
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
    """Give one class to all that a consensus left open. The lesion brings its tied parts.

    Where only a part was tied, any other class leaves plain lesion.
    """

    value: int

    def result(self, state: State) -> Annotation:
        mask = state.annotation
        if not mask.has_ties:
            raise SkinsegError("This mask has no ties to settle.")
        labels = mask.labels.where(mask.labels.among([UNLABELLED]), self.value)
        parts = mask.tied_parts() if self.value == LESION else 0
        origin = Origin("consensus", lesion_only=mask.lesion_only)
        return mask.painted(mask.ties, labels, origin, parts)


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
    """Approve what is on screen, or nothing. A part that it does not show is then absent."""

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
        checked = frozenset(state.parts)
        if shown.approved and checked <= shown.checked_parts:
            return shown
        return replace(shown, approved=True, checked_parts=checked)
