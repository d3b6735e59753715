"""How skin absorbs and reflects light, from 400 to 1000 nm. Coefficients are in cm⁻¹."""

import numpy as np

# Molar extinction (cm⁻¹/M) as compiled by Prahl: nm, oxyhaemoglobin, deoxyhaemoglobin.
_HAEMOGLOBIN = np.array([
    (400, 266232, 223296), (410, 466840, 303956), (420, 480360, 407560), (430, 246072, 528600),
    (440, 102580, 413280), (450, 62816, 103292), (460, 44480, 23389), (470, 33209, 16156),
    (480, 26629, 14550), (490, 23684, 16684), (500, 20933, 20862), (510, 20035, 25774),
    (520, 24202, 31590), (530, 39957, 39036), (536, 49752, 43592), (540, 53236, 46592),
    (544, 52096, 49708), (550, 43016, 53412), (556, 34477, 54540), (560, 32613, 53788),
    (564, 33916, 50572), (570, 44496, 45072), (576, 55540, 40092), (580, 50104, 37020),
    (584, 34640, 34333), (590, 14401, 28324), (600, 3200, 14677), (610, 1506, 9444),
    (620, 942, 6510), (640, 442, 4345), (660, 320, 3227), (680, 278, 2408), (700, 290, 1794),
    (730, 390, 1102), (740, 446, 1116), (760, 586, 1549), (780, 710, 1075), (800, 816, 762),
    (850, 1058, 691), (900, 1198, 762), (930, 1222, 764), (960, 1186, 526), (1000, 1024, 207),
]).T  # fmt: skip

# Absorption of water after Hale and Querry: nm, cm⁻¹.
_WATER = np.array([
    (400, 0.00058), (500, 0.00025), (600, 0.0023), (700, 0.006), (750, 0.026), (800, 0.02),
    (850, 0.043), (900, 0.068), (920, 0.109), (940, 0.267), (950, 0.39), (975, 0.45), (1000, 0.36),
]).T  # fmt: skip

_BLOOD_MOLARITY = 150 / 64500
_VESSEL_WIDTH = 0.003
SURFACE_REFLECTANCE = 0.03


def melanin_absorption(wavelengths: np.ndarray) -> np.ndarray:
    """Melanin's absorption, relative to that at 500 nm."""
    return (wavelengths / 500) ** -3.33


def blood_absorption(wavelengths: np.ndarray) -> np.ndarray:
    """(2, band): oxygenated and deoxygenated whole blood, shaded by its packing in vessels."""
    extinction = [np.interp(wavelengths, _HAEMOGLOBIN[0], column) for column in _HAEMOGLOBIN[1:]]
    free = np.log(10) * _BLOOD_MOLARITY * np.array(extinction)
    return -np.expm1(-free * _VESSEL_WIDTH) / _VESSEL_WIDTH


def skin_reflectance(
    wavelengths: np.ndarray,
    melanin: np.ndarray | float,
    blood: np.ndarray | float,
    oxygenation: np.ndarray | float = 0.7,
    scattering: np.ndarray | float = 1.0,
) -> np.ndarray:
    """(band, ...) reflectance of a melanin filter over a scattering, blood-filled dermis.

    `melanin` is the optical depth at 500 nm, in and out; `blood` is a volume fraction;
    `scattering` is relative to typical skin. The constants were set against the NIST spectra.
    """
    band_axis = (slice(None), *[None] * np.broadcast(melanin, blood, oxygenation, scattering).ndim)

    def along_bands(values: np.ndarray) -> np.ndarray:
        return values.astype(np.float32)[band_axis]

    oxy, deoxy = blood_absorption(wavelengths)
    bloodless = (
        0.16 + 1.1 * np.exp((450 - wavelengths) / 70) + 0.5 * np.interp(wavelengths, *_WATER)
    )
    absorption = along_bands(bloodless) + along_bands(deoxy) * blood
    absorption = absorption + along_bands(oxy - deoxy) * (blood * oxygenation)
    scatter = along_bands(38 * (wavelengths / 500) ** -1.0) * scattering
    depth = 4.5 * np.sqrt(absorption / (absorption + scatter))
    depth = depth + along_bands(melanin_absorption(wavelengths)) * melanin
    return SURFACE_REFLECTANCE + (1 - SURFACE_REFLECTANCE) * np.exp(-depth)
