"""A figure of the report, with the numbers that it shows."""

import io
import math
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class ReportFigure:
    name: str
    title: str
    note: str
    figure: Figure
    data: pd.DataFrame

    @property
    def path(self) -> str:
        """Of its files within the report's folder, without their endings."""
        return f"figures/{self.name}"

    def rendered(self, kind: str, creator: str) -> bytes:
        stream = io.BytesIO()
        metadata = {"Software" if kind == "png" else "Creator": creator}
        self.figure.savefig(
            stream, format=kind, dpi=130 if kind == "png" else 300, metadata=metadata
        )
        self.figure.set_layout_engine("none")  # Laid out once, for every format.
        return stream.getvalue()


def panels(count: int, width: float = 3.6, height: float = 2.9) -> tuple[Figure, list[Axes]]:
    """A figure with up to three panels across. The sizes are of each panel, in inches."""
    across = min(count, 3)
    down = math.ceil(count / across)
    figure = Figure((width * across, height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]
