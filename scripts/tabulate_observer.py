"""Write the package's colour-matching table from colour-science, which is slow to import."""

from pathlib import Path

import colour
import numpy as np

TABLE = Path(__file__).parents[1] / "napari_skinseg" / "imaging" / "observer.csv"
HEADER = (
    "CIE 1931 2-degree observer times illuminant D65, as linear sRGB. From colour-science.\n"
    "nm,red,green,blue"
)

wavelengths = np.arange(380, 781, 5)
observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][wavelengths]
daylight = colour.SDS_ILLUMINANTS["D65"][wavelengths]
weights = (observer * daylight[:, None]) @ colour.RGB_COLOURSPACES["sRGB"].matrix_XYZ_to_RGB.T
table = np.column_stack([wavelengths, weights / weights.sum(0)])
np.savetxt(TABLE, table, ["%d", "%.6f", "%.6f", "%.6f"], ",", header=HEADER)
