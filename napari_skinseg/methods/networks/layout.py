"""A network's working resolution, planned from the training masks, and tidying its predictions."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy import ndimage

from napari_skinseg.imaging.resizing import Shape, within
from napari_skinseg.methods.contract import Example
from napari_skinseg.methods.mask_summary import MaskSummary
from napari_skinseg.methods.options import NetworkOptions

_PATCH_PIXELS = 128 * 160
_LESION_WIDTH = 20
_MAX_PATCHES = 12
_ENOUGH_MASKS = 5


class LesionLayout(BaseModel):
    """Whether lesions come one to a picture and without holes, and the `types` that have an
    output of their own."""

    model_config = ConfigDict(frozen=True, populate_by_name=True)

    one_lesion: bool
    no_holes: bool
    types: list[str]


class NetworkLayout(LesionLayout):
    """A picture is reduced to `shape`, and the network sees `patch_size` of it at a time."""

    shape: Shape
    patch_size: Shape = Field(alias="canvas")

    @property
    def uses_crops(self) -> bool:
        return self.patch_size != self.shape


def plan_lesions(
    examples: Sequence[Example], summaries: Sequence[MaskSummary], options: NetworkOptions
) -> LesionLayout:
    types = sorted({example.diagnosis for example in examples if example.diagnosis})
    split = options.type_classes and options.lesion_types and len(types) > 1
    masks = [each for each in summaries if each.lesions]
    return LesionLayout(
        one_lesion=_is_rare([len(each.lesions) > 1 for each in masks]),
        no_holes=_is_rare([each.has_holes for each in masks]),
        types=types if split else [],
    )


def _is_rare(found: Sequence[bool]) -> bool:
    """One mask is never enough to say otherwise, as it may be a slip."""
    return len(found) >= _ENOUGH_MASKS and sum(found) <= max(1, 0.05 * len(found))


def plan_resolution(
    summaries: Sequence[MaskSummary], size: int, size_multiple: int
) -> dict[str, Shape]:
    """Choose the working size and the patch size."""
    typical = np.median([sorted(each.shape) for each in summaries], 0).tolist()
    shares = [np.median(each.area_shares) for each in summaries if each.lesions]
    needed = np.pi * (_LESION_WIDTH / 2) ** 2 / np.percentile(shares, 25) if shares else 0
    pixels = size**2 or np.clip(needed, _PATCH_PIXELS, _MAX_PATCHES * _PATCH_PIXELS)
    if not size and pixels < 1.4 * _PATCH_PIXELS:
        pixels = _PATCH_PIXELS
    shape = round_shape(within(typical, pixels), size_multiple)
    if size or pixels == _PATCH_PIXELS:
        return {"shape": shape, "patch_size": shape}
    return {"shape": shape, "patch_size": round_shape(within(shape, _PATCH_PIXELS), size_multiple)}


def round_shape(shape: Sequence[float], size_multiple: int) -> Shape:
    rows, columns = (max(2, round(side / size_multiple)) * size_multiple for side in shape)
    return rows, columns


def remove_specks_and_holes(
    probabilities: np.ndarray, lesion: int, layout: LesionLayout
) -> np.ndarray:
    """Remove low-confidence specks and fill holes, if the training masks have none."""
    predicted = probabilities.argmax(0) == lesion
    lesion_probability = probabilities[lesion].copy()
    regions, count = ndimage.label(predicted)
    if layout.one_lesion and count > 1:
        areas = np.bincount(regions.ravel())
        confidence = np.bincount(regions.ravel(), lesion_probability.ravel()) / np.maximum(areas, 1)
        areas[0] = 0
        is_speck = (areas < 0.3 * areas.max()) & (confidence < 0.85)
        lesion_probability[is_speck[regions] & predicted] = 0.3
    if layout.no_holes:
        lesion_probability[ndimage.binary_fill_holes(predicted) & ~predicted] = 0.6
    # The other classes share the rest as they did before.
    others = probabilities + 1e-6
    others[lesion] = 0
    result = others / others.sum(0) * (1 - lesion_probability)
    result[lesion] = lesion_probability
    return result
