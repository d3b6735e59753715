"""A study's numbered models."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from napari_skinseg.errors import Remedy, SkinsegError, WriteError
from napari_skinseg.formats.model_cards import (
    CARD,
    MODEL_FILES,
    WEIGHTS,
    ModelCard,
    check_files,
    read_card,
    read_layout,
    write_card,
)
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.progress import ignore_progress
from napari_skinseg.storage import atomically
from napari_skinseg.study.folder import Study
from napari_skinseg.study.patients import roles_of, with_links

# An empty file beside a model that was trained elsewhere.
_IMPORTED = "imported"


def model_folder(study: Study, version: int) -> Path:
    return study.inside("models", f"v{version}")


def model_versions(study: Study) -> list[int]:
    """The complete versions. A folder without a card was cut off while it was being stored."""
    models = study.inside("models")
    return [number for number in _numbers(study) if (models / f"v{number}" / CARD).exists()]


def _numbers(study: Study) -> list[int]:
    names = [folder.name[1:] for folder in study.inside("models").glob("v*")]
    return sorted(int(name) for name in names if name.isdecimal())


def model_cards(study: Study) -> dict[int, ModelCard]:
    """By version, leaving out any that cannot be read."""
    cards = {}
    for version in model_versions(study):
        with suppress(SkinsegError):
            cards[version] = read_card(model_folder(study, version))
    return cards


def checked_card(study: Study, version: int) -> ModelCard:
    """The card of a version, which is refused unless its own weights lie beside it."""
    card = read_card(model_folder(study, version))
    check_files(model_folder(study, version), card)
    return card


def _trained_on_ours(study: Study, card: ModelCard) -> bool:
    trained_on = set(card.trained_on)
    return any(case.recording.fingerprint in trained_on for case in study.known_cases)


def class_table(study: Study, card: ModelCard) -> dict[int, int | None]:
    """The study's value for each of a model's classes and parts, or None if it has none such."""
    ours = _trained_on_ours(study, card)
    found = {
        at: study.class_for(at, name, ours) for at, name in (card.classes | card.parts).items()
    }
    # A plain class may have become a part, but a part is never cut out of its lesion.
    return {
        at: None if at in card.parts and own not in study.parts else own
        for at, own in found.items()
    }


class ModelClasses(NamedTuple):
    """The `names` of a model's label values, and those values that are `parts` of a lesion."""

    names: dict[int, str]
    parts: list[int]


def present_classes(study: Study | None, card: ModelCard, anonymous: bool = False) -> ModelClasses:
    """A model's classes as the study now has them. If `anonymous`, others go by their numbers."""
    names = card.classes | card.parts
    if study is None:
        return ModelClasses(names, list(card.parts))
    table = class_table(study, card)
    for value, ours in table.items():
        names[value] = study.classes.get(ours or 0, f"class {value}" if anonymous else names[value])
    return ModelClasses(names, [at for at in names if at in card.parts or table[at] in study.parts])


class Standing(NamedTuple):
    """A model's held-out Dice, and how its training went in words."""

    dice: float | None
    verdict: str


def standing_of(study: Study, version: int, card: ModelCard) -> Standing:
    """With a warning if it was trained in another study, or was scored unfairly after all."""
    scored = {case.id for case in study.known_cases if case.recording.fingerprint in card.scores}
    if scored and (unfair := len(scored & roles_of(study.manifest, card).seen)):
        return Standing(
            None,
            f"Its score is withdrawn, as it trained on the patient of {pluralise(unfair, 'case')}"
            " that scored it. Retrain for a fair one.",
        )
    if _trained_on_ours(study, card) and not (model_folder(study, version) / _IMPORTED).exists():
        return Standing(card.dice, card.verdict)
    elsewhere = f" Where it was trained: {card.verdict}" if card.verdict else ""
    return Standing(card.dice, f"Imported, and not scored in this study.{elsewhere}")


def current_version(study: Study) -> int:
    if study.manifest.current_model is None:
        raise SkinsegError(
            f"{study.folder} has no model yet.",
            Remedy("Train one", operation="train"),
            code="no-model",
            subject=study.folder,
        )
    return study.manifest.current_model


def add_version(study: Study, save: Callable[[Path], None], current: bool) -> int:
    """Store the next version and return its number. It appears once `save` has filled it."""
    with study.locked():
        for abandoned in study.inside("models").glob(".*.part"):
            shutil.rmtree(abandoned, ignore_errors=True)
        version = max(_numbers(study), default=0) + 1
        with atomically(model_folder(study, version)) as scratch:
            scratch.mkdir()
            save(scratch)
        if current:
            try:
                make_current(study, version)
            except WriteError as error:
                raise WriteError(
                    f"The model is saved as version {version}, but is not the current one yet."
                    f" {error}",
                    Remedy("Make it current", "restore", value=version, operation="model"),
                ) from error
    return version


def make_current(study: Study, version: int) -> None:
    checked_card(study, version)
    with study.editing() as manifest:
        manifest.current_model = version


def copy_model(source: Path, target: Path, files: tuple[str, ...] = MODEL_FILES) -> None:
    for name in files:
        if (source / name).is_file() and not (source / name).is_symlink():
            shutil.copyfile(source / name, target / name)


def export_model(study: Study, version: int, target: Path) -> None:
    from napari_skinseg.study.duplicates import linked_manifest  # `status` must not wait for this.

    card = checked_card(study, version)
    if target.exists():
        raise SkinsegError(f"{target} exists already. Choose a new name for the model's folder.")
    with atomically(target) as scratch:
        scratch.mkdir()
        copy_model(model_folder(study, version), scratch)
        manifest = linked_manifest(study, ignore_progress)
        write_card(scratch, with_links(manifest, card), read_layout(scratch))


def import_model(study: Study, source: Path, may_be_current: bool = True) -> int:
    """Add a colleague's model, unless it is there already, and return its version.

    If it `may_be_current` and the study has no current model, it becomes that.
    """
    source = source.parent if source.name == CARD else source
    card = read_card(source)
    for version, known in model_cards(study).items():
        if known.token == card.token:
            return version
    check_files(source, card)
    if (source / WEIGHTS).is_symlink():
        raise SkinsegError(f"{source / WEIGHTS} is a link. Copy the model's own files instead.")
    first = may_be_current and study.manifest.current_model is None

    def save(folder: Path) -> None:
        copy_model(source, folder)
        (folder / _IMPORTED).touch()

    return add_version(study, save, first)
