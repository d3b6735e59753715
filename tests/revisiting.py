"""A later visit made from a picture, with a known warp and known growth."""

from dataclasses import dataclass

import cv2
import numpy as np

import napari_skinseg as skinseg
from tests.making import blob
from tests.making import picture as save_picture


@dataclass
class Revisit:
    """`origins` holds each pixel's (x, y) in the first picture, where the lesion is now `grown`."""

    picture: np.ndarray
    lesion: np.ndarray
    origins: np.ndarray
    grown: np.ndarray


def grow(picture, lesion, random, growth):
    """The lesion, with its own texture, stretched by up to `growth` and moved a little aside.

    Registering by the lesion would therefore undo the growth.
    """
    centre = np.argwhere(lesion).mean(0)[::-1]
    stretch = 1 + growth * random.uniform(0.3, 1, 2)
    aside = random.uniform(-1, 1, 2) * growth * np.sqrt(lesion.sum() / np.pi)
    matrix = np.column_stack([np.diag(stretch), centre * (1 - stretch) + aside])
    size = lesion.shape[::-1]
    grown = cv2.warpAffine(lesion * np.uint8(255), matrix, size) > 127
    moved = cv2.warpAffine(picture, matrix, size, borderMode=cv2.BORDER_REFLECT)
    return np.where((grown | lesion)[..., None], moved, picture), grown


def revisit(picture, lesion, random, growth=0.25, zoom=None):
    """Grown, then turned, scaled, tilted and bent, and photographed again."""
    picture, grown = grow(picture, lesion, random, growth)
    side = min(lesion.shape)
    rows, columns = np.indices(lesion.shape)
    points = (columns - columns.mean() + 1j * (rows - rows.mean())) / side
    points += complex(*random.uniform(-0.05, 0.05, 2))
    points /= 1 + (points * complex(*random.uniform(-0.15, 0.15, 2))).real
    for direction in (1, 1j):
        wave = np.exp(2j * np.pi * random.random()) * 2 * np.pi
        points += 0.004 * direction * np.sin((points * wave).real + random.uniform(0, 7))
    zoom = zoom or np.exp(random.uniform(np.log(0.7), np.log(1.2)))
    points *= side * np.exp(2j * np.pi * random.random()) / zoom
    origins = (np.dstack([points.real, points.imag]) + np.argwhere(grown).mean(0)[::-1]).astype(
        "f4"
    )
    later = cv2.remap(picture, origins, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_CONSTANT)
    outline = cv2.remap(grown * np.uint8(255), origins, None, cv2.INTER_LINEAR) > 127
    return Revisit(photograph_again(later, random), outline, origins, grown)


def photograph_again(picture, random):
    """Under another lamp, from one side, with blur, fresh noise and JPEG's losses."""
    rows, columns = np.indices(picture.shape[:2]) / max(picture.shape) - 0.5
    shade = 1 + random.uniform(-0.3, 0.3) * rows + random.uniform(-0.3, 0.3) * columns
    lamp = random.uniform(0.75, 1.05) * random.uniform(0.9, 1.1, 3)
    lit = 255 * (picture / 255) ** random.uniform(0.8, 1.25) * shade[..., None] * lamp
    blurred = cv2.GaussianBlur(lit, (0, 0), random.uniform(0.3, 1.2))
    noisy = (blurred + random.normal(0, random.uniform(1, 3), lit.shape)).clip(0, 255)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 95))]
    return cv2.imdecode(cv2.imencode(".jpg", noisy.astype(np.uint8), quality)[1], 1)


def through_dermoscope(picture):
    """With a black rim, a ruler and dust, all fixed to the lens."""
    rows, columns = picture.shape[:2]
    side = min(rows, columns)
    shade = np.zeros((rows, columns), np.uint8)
    cv2.circle(shade, (columns // 2, rows // 2), round(0.56 * side), 255, -1, cv2.LINE_AA)
    top = rows // 2 + side // 3
    for at, left in enumerate(range(columns // 5, 4 * columns // 5, side // 40)):
        cv2.line(shade, (left, top), (left, top + side // (16 if at % 5 else 10)), 60)
        if at % 5 == 0:
            cv2.putText(shade, str(at // 5), (left, top - 3), 0, side / 800, 60)
    for x, y in np.random.default_rng(0).random((60, 2)) * (columns, rows):
        shade[int(y) : int(y) + 3, int(x) : int(x) + 3] //= 2
    return (picture * (shade[..., None] / 255)).astype(np.uint8)


def mole(seed, shape=(200, 220)):
    """A picture of a strongly patterned spot on faintly mottled skin, and the spot."""
    random = np.random.default_rng(seed)
    lesion = blob(shape, radius=0.16)
    mottling = cv2.GaussianBlur(random.normal(0, 35, shape), (0, 0), 1.5) * (1 + 2 * lesion)
    colours = np.where(lesion[..., None], [120, 80, 60], [200, 160, 140]) + mottling[..., None]
    return colours.clip(0, 255).astype(np.uint8), lesion


def study_of_visits(folder, *visits):
    """A study of one lesion from (picture, lesion) pairs, which are named a, b, c by date."""
    for name, (colours, lesion) in zip("abcdef", visits, strict=False):
        save_picture(folder / "in" / f"{name}.png", colours)
        save_picture(folder / "in" / f"{name}_mask.png", lesion)
    skinseg.add(folder / "study", [folder / "in"])
    study = skinseg.Study(folder / "study")
    for year, case in enumerate(sorted(each.name for each in study.cases), 2024):
        skinseg.edit_cases(study, [case], patient="p", lesion="mole", date=f"{year}-01-05")
    return study
