"""Settling a model's bands and classes, and refusing the cases that cannot train one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.formats.text import abbreviate_list
from napari_skinseg.imaging.bands import shared_bands
from napari_skinseg.imaging.classes import BACKGROUND, LESION, NOT_LESION, SKIN
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.preparation import select_bands
from napari_skinseg.imaging.progress import counting
from napari_skinseg.methods.contract import Example, Fit
from napari_skinseg.methods.mask_summary import MaskSummary, summarise
from napari_skinseg.methods.registry import find_method
from napari_skinseg.methods.scans import band_map, covered

_FEWEST_BANDS = 8


def model_spec(
    method: str, changes: Mapping[str, Any], fit: Fit, classes: Mapping[int, str]
) -> ModelSpec:
    """The spec of a model that is about to be trained. Refuses cases that cannot train one."""
    chosen = find_method(method)
    options = chosen.options(changes)
    chosen.require_weights(options)
    examples = [*fit.examples, *fit.validation_examples]
    cubes = [_opened(example, fit) for example in examples]
    summaries = [
        summarise(fit, each) for each in counting(examples, "Reading cases", fit.on_progress)
    ]
    if fit.preparation.bands and not any(summary.has_data for summary in summaries):
        raise SkinsegError("The chosen bands hold no data in any case. Choose other wavelengths.")
    _refuse_empty(examples, summaries)
    _refuse_mixed_scales(examples, cubes)
    used = _labelled_classes(summaries[: len(fit.examples)], classes)
    if not options.uses_background and len(used) > 2:
        used.pop(BACKGROUND, None)
    wavelengths = _shared_wavelengths(examples, cubes, bool(fit.preparation.bands))
    usual_bands = Counter(cube.shape[0] for cube in cubes).most_common(1)[0][0]
    spec = ModelSpec(
        method=chosen.name,
        options=options.model_dump(),
        classes=used,
        wavelengths=wavelengths,
        bands=len(wavelengths) if wavelengths else usual_bands,
        scale=cubes[0].scale,
        preparation=fit.preparation,
    )
    for example, cube in zip(examples, cubes, strict=True):
        try:
            band_map(cube, spec)
        except SkinsegError as error:
            raise _unusable([example], f"cannot be read with the others. {error}") from error
    return spec


def _opened(example: Example, fit: Fit) -> Cube:
    cube = example.open()
    try:
        return select_bands(cube, fit.preparation)
    finally:
        cube.release()


def _refuse_mixed_scales(examples: Sequence[Example], cubes: Sequence[Cube]) -> None:
    usual = Counter(cube.scale for cube in cubes).most_common(1)[0][0]
    odd = {at: cube.scale for at, cube in enumerate(cubes) if cube.scale != usual}
    if odd:
        raise _unusable(
            [examples[at] for at in odd],
            f"would give the model mixed value scales: {' and '.join(sorted(set(odd.values())))}"
            f" beside {usual}. Calibrate raw cubes, and keep photographs in a study of their own.",
        )


def _shared_wavelengths(
    examples: Sequence[Example], cubes: Sequence[Cube], are_chosen: bool
) -> list[float] | None:
    """The commonest grid, or the widest of those, cut to the range that every cube covers."""
    stated = [
        example
        for example, cube in zip(examples, cubes, strict=True)
        if cube.wavelengths is not None
    ]
    axes = [cube.wavelengths for cube in cubes if cube.wavelengths is not None]
    if not axes:
        return None
    shared = shared_bands(axes, covered)
    common = shared.common
    if are_chosen:
        return common.tolist()
    fewest = min(_FEWEST_BANDS, len(common) / 4)
    if coarse := [at for at, axis in enumerate(axes) if len(axis) < fewest]:
        raise _unusable(
            [stated[at] for at in coarse],
            f"would have most of the spectrum made up, with {len(axes[coarse[0]])} bands where"
            f" the others have {len(common)}. Keep each camera's cubes in their own study.",
        )
    if not shared.too_few:
        return shared.wavelengths.tolist()
    narrow_axis = axes[shared.narrow[0]]
    raise _unusable(
        [stated[at] for at in shared.narrow],
        f"would cut the model to {len(shared.wavelengths)} of {len(common)} bands, by covering"
        f" {narrow_axis[0]:.0f} to {narrow_axis[-1]:.0f} nm where the others cover"
        f" {common[0]:.0f} to {common[-1]:.0f} nm. To use only the shared range, drop the other"
        " wavelengths in the Bands tab.",
    )


def _refuse_empty(examples: Sequence[Example], summaries: Sequence[MaskSummary]) -> None:
    if empty := [each for each, mask in zip(examples, summaries, strict=True) if not mask.has_data]:
        raise _unusable(
            empty,
            "cannot be trained on: every value is missing (NaN) or zero. Check the file and its"
            " white and dark references.",
        )


def _labelled_classes(
    summaries: Sequence[MaskSummary], classes: Mapping[int, str]
) -> dict[int, str]:
    present = {value for summary in summaries for value in summary.values}
    used = {
        value: name
        for value, name in classes.items()
        if value in present or (value == SKIN and NOT_LESION in present)
    }
    if NOT_LESION in present and SKIN not in present:
        # With no skin to tell it from, a model would learn to call all skin background.
        used.pop(BACKGROUND, None)
    if not used:
        raise SkinsegError("Nothing is labelled yet. Paint some lesion and some skin, then train.")
    if len(used) < 2 or LESION not in used:
        labelled = " and ".join(used.values())
        if len(used) == 1:
            labelled = f"one class, {labelled}"
        raise SkinsegError(
            f"The training cases have labels only for {labelled}. Training needs at least two"
            " classes, lesion among them: paint lesion and skin."
        )
    return used


def _unusable(examples: Sequence[Example], problem: str) -> SkinsegError:
    names = tuple(example.name for example in examples)
    them = "them" if len(names) > 1 else "it"
    leave_out = Remedy(
        f"Leave {them} out", "exclude", value="cannot be trained on", operation="case", cases=names
    )
    return SkinsegError(f"{abbreviate_list(names)} {problem}", leave_out, code="unusable-cases")
