"""What the buttons, the command line and Python share of band choice and border plots."""

from typing import Any

from napari_skinseg.formats.spec import Spec, option

MOST_BANDS = 50
ALL = "all"
SPECTRUM = "spectrum"
REACH_MM = 10.0


def width_option() -> Any:
    return option(
        None,
        "The width of each band, as of a filter. By default they are the camera's own.",
        "NM",
        flag="width",
        title="width (nm)",
        gt=0,
        le=1000,
    )


class BandChoiceSpec(Spec):
    count: int = option(5, "How many bands to choose.", "K", ge=1, le=MOST_BANDS, title="bands")
    width: float | None = width_option()
