"""Values packed and masked by netCDF's CF conventions."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from napari_skinseg.formats.sources import BlockSource

# A `Cube` applies a scale, an offset and a fill value by itself. These need decoding.
RULES = ("_Unsigned", "missing_value", "valid_range", "valid_min", "valid_max")
ATTRIBUTES = ("scale_factor", "add_offset", "_FillValue", "units", *RULES)


def as_text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def decoded(source: BlockSource, attributes: Mapping[str, Any]) -> BlockSource:
    """The same source with its true values, and NaN where there are none."""
    return replace(source, fetch=lambda window: _decode(source.fetch(window), attributes))


def _decode(block: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    import xarray  # Slow to import, and most files need none of this.

    block = block.astype(block.dtype.newbyteorder("="))
    stated = {name: value for name, value in attributes.items() if name != "units"}
    stated.pop("_Unsigned", None)
    unsigned = as_text(attributes.get("_Unsigned", "")).lower() == "true"
    if unsigned and block.dtype.kind in "iu":
        # The fill values and limits are stored with a sign too.
        block = block.view(f"u{block.itemsize}")
        for name in {"_FillValue", *RULES} & stated.keys():
            if np.asarray(stated[name]).dtype.kind == "i":
                stated[name] = np.asarray(stated[name]).astype(block.dtype)
    with warnings.catch_warnings(action="ignore", category=xarray.SerializationWarning):
        packed = xarray.Dataset({"block": (("a", "b", "c"), block, stated)})
        values = xarray.decode_cf(packed)["block"].to_numpy().astype(np.float32)
    # xarray leaves the valid range to its caller. Whole-number limits are of the packed values.
    ends = stated.get("valid_min", -np.inf), stated.get("valid_max", np.inf)
    low, high = (np.ravel(end)[0] for end in stated.get("valid_range", ends))
    of_unpacked = any(np.isfinite(end) and end.dtype.kind == "f" for end in (low, high))
    judged = values if of_unpacked and block.dtype.kind != "f" else block
    values[(judged < low) | (judged > high)] = np.nan
    return values
