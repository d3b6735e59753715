"""The width that a border plot finds for a planted halo, and its speed on a full-size cube.

python -m benchmarks.borders

The lesions and their masks are real. Their spectra are synthetic.
"""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt

import napari_skinseg as skinseg
from benchmarks.data import ISIC, WORK, isic_images
from benchmarks.large import full_cube
from benchmarks.lifting import WAVELENGTHS, lifted
from napari_skinseg.formats.cubes.envi import write_cube

BAND_DEPTH = "A800 - (A750 + A850) / 2"
_PICTURE_MM = 25


def halo_study(folder: Path, cases: int, halo_mm: float, width: int = 256) -> skinseg.Study:
    """Each lesion, and `halo_mm` of skin round it, is about 5 % darker in a band at 800 nm."""
    pixel_mm = _PICTURE_MM / width
    band = np.exp(-0.5 * ((WAVELENGTHS - 800) / 15) ** 2)[:, None, None]
    for seed, image in enumerate(isic_images("small")[:cases]):
        random = np.random.default_rng(seed)
        mask = Image.open(ISIC / "train" / "masks" / f"{image.stem}_segmentation.png")
        size = width, round(width * mask.height / mask.width)
        mask = mask.convert("L").resize(size, Image.Resampling.NEAREST)
        planted = distance_transform_edt(np.asarray(mask) == 0) - 0.5 < halo_mm / pixel_mm
        patches = cv2.resize(random.normal(0, 0.2, (9, 9)), size, interpolation=cv2.INTER_CUBIC)
        values = lifted(np.asarray(Image.open(image).convert("RGB").resize(size)), seed).read()
        values *= 1 - 0.05 * band * (planted * random.uniform(0.7, 1.3) + patches)
        write_cube(folder / "in" / f"c{seed}.hdr", skinseg.Cube.from_array(values, WAVELENGTHS))
        mask.save(folder / "in" / f"c{seed}_mask.png")
    skinseg.add(folder / "study", [folder / "in"])
    study = skinseg.Study(folder / "study")
    skinseg.edit_cases(study, [case.id for case in study.cases], diagnosis="all", pixel_mm=pixel_mm)
    return study


def time_full_size(folder: Path) -> None:
    cube = full_cube()
    Image.fromarray(np.load(WORK / "large-truth.npy")).save(folder / "scan.png")
    skinseg.add(folder / "study", [cube], folder, mask_values="1=background,2=skin,3=lesion")
    study = skinseg.Study(folder / "study")
    study.configure(pixel_mm=_PICTURE_MM / study.cases[0].size[1])
    skinseg.valid_pixels(skinseg.open_cube(cube), study.digest_folder)
    for of in ("spectrum", "Erythema index") * 2:
        began = time.process_time()
        skinseg.border_profile(study, of, case="scan")
        print(f"{of}: {time.process_time() - began:.2f} s")


if __name__ == "__main__":
    for halo_mm in (0, 1, 2, 4):
        with tempfile.TemporaryDirectory() as scratch:
            study = halo_study(Path(scratch), 20, halo_mm)
            for of in (BAND_DEPTH, "Melanin index"):
                profile = skinseg.border_profile(study, of)
                print(f"{halo_mm} mm, {of}: {profile.widths['all'].text(2)}", *profile.findings)
    with tempfile.TemporaryDirectory() as scratch:
        time_full_size(Path(scratch))
