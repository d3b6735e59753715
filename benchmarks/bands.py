"""The spectral bench: its speed, its false flags, and the carcinoma spectra.

python -m benchmarks.bands [speed] [window] [false-flags] [carcinoma] [--processor-time]
"""

import csv
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import napari_skinseg as skinseg
from benchmarks.data import FULL_SIZE, SHARED, keep_to_one_core, synthetic_study, timed
from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.formats.cubes.envi import write_cube
from napari_skinseg.formats.tables.spectra_tables import read_spectra
from napari_skinseg.imaging.expressions import EXAMPLE
from napari_skinseg.imaging.fingerprints import checksum_of
from napari_skinseg.imaging.named_maps import USUAL_MAPS
from napari_skinseg.imaging.optics import skin_reflectance
from napari_skinseg.imaging.sampling import polygon_spectra
from napari_skinseg.scoring.band_tests import compare_patients
from napari_skinseg.scoring.plot_settings import PlotSettings
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.study.cubes import locate
from napari_skinseg.study.regions import box

NANOMETRES = np.linspace(450, 850, 120)


def speed(scratch: Path) -> None:
    source = synthetic_study(60, 41, FULL_SIZE)
    header = locate(source, source.cases[0])
    turn = np.linspace(0, 2 * np.pi, 90)
    disc = np.rint(179 * np.column_stack([np.sin(turn), np.cos(turn)]) + (600, 900)).astype(int)
    for interleave in ("bil", "bsq", "bip"):
        # The same bytes under another header take as long to read as a cube stored that way.
        copy = scratch / f"{interleave}.hdr"
        copy.write_text(header.read_text().replace("= bil", f"= {interleave}"))
        copy.with_suffix(".img").symlink_to(header.with_suffix(".img"))
        checksum_of(skinseg.open_cube(copy))
        _time_cube(copy, disc)
    folder = _uncached_copy(source, scratch)
    for when, repeats in (("first", 1), ("cached", 5)):
        took = timed(lambda: skinseg.study_spectra(skinseg.Study(folder), "diagnosis"), repeats)
        print(f"Spectra by diagnosis for 60 cubes, {when}: {took:.2f} s")
    spectra = skinseg.study_spectra(skinseg.Study(folder))
    took = timed(lambda: skinseg.compare_bands(spectra, "lesion", "skin"), 5)
    print(f"Testing lesion against skin: {took:.2f} s")


def window(scratch: Path) -> None:
    """From the release of the mouse, or the choice of a map, until it is painted."""
    from benchmarks.real_window import drawn, new_window, until

    bench = new_window()[1].bench
    bench.open_study(skinseg.Study(_uncached_copy(synthetic_study(6, 41, FULL_SIZE), scratch)))

    def region(top: int) -> None:
        before = len(bench.spectra.chart.curves)
        bench.tools.picked.emit(box((top, 700), (top + 316, 1016)))
        until(lambda: len(bench.spectra.chart.curves) > before)

    def index(at: int) -> None:
        bench.cube_display.set_index(USUAL_MAPS[at % 2])
        until(lambda: not bench.cube.tasks.is_running("view"))

    for action in (region, index):
        times = []
        for at in range(7):
            until(lambda: not bench.background.is_busy())
            times.append(drawn(partial(action, 400 + at)))
            bench.regions.undo()
        print(f"In the window, {action.__name__}: {np.median(times):.3f} s")
    until(lambda: not bench.background.is_busy())
    bench.close_study()


def _uncached_copy(study: skinseg.Study, scratch: Path) -> Path:
    folder = scratch / "study"
    shutil.copytree(study.folder, folder, ignore=shutil.ignore_patterns("cubes", "cache"))
    (folder / "cubes").symlink_to(study.folder / "cubes")
    return folder


def _time_cube(path: Path, corners: np.ndarray) -> None:
    """Each time opens the cube afresh, with its file in the system's cache."""

    def region(statistic: str) -> None:
        cube = skinseg.open_cube(path)
        PlotSettings(statistic=statistic).summary(polygon_spectra(cube, corners), cube.wavelengths)

    pixels = polygon_spectra(skinseg.open_cube(path), corners).shape[1]
    mean, median = (timed(lambda each=each: region(each), 7) for each in ("mean", "median"))
    index = timed(lambda: skinseg.index_map(skinseg.open_cube(path), EXAMPLE), 7)
    print(
        f"{path.stem}: region of {pixels:,} pixels, mean {mean:.3f} s, median {median:.3f} s;"
        f" index map {index:.3f} s"
    )


def planted_study(folder: Path, seed: int, dip: float) -> tuple[skinseg.Study, float]:
    """16 patients with one or two cases, whose skin is mottled and unevenly lit.

    The lesion is skin like any other, but `dip` darker in a band 10 nm wide, whose wavelength is
    returned. Diagnoses are given at random.
    """
    chance, rows, masks = np.random.default_rng(seed), ["id,patient,diagnosis"], {}
    centre = chance.uniform(470, 830)
    band = dip * np.exp(-4 * np.log(2) * ((NANOMETRES - centre) / 10) ** 2)[:, None, None]
    places = np.indices((40, 48))
    for patient in range(16):
        melanin, blood = chance.uniform(0.1, 1.0), chance.uniform(0.005, 0.02)
        for visit in range(1 + (patient % 4 == 0)):
            name, middle = f"p{patient}v{visit}", chance.uniform(12, 28, (2, 1, 1))
            lesion = np.hypot(*(places - middle)) < chance.uniform(5, 10)
            waves = np.cos(
                np.tensordot(chance.normal(0, 0.15, (3, 2)), places, 1)
                + chance.uniform(0, 7, (3, 1, 1))
            )
            mottle = 1 + 0.15 * waves
            values = skin_reflectance(NANOMETRES, melanin * mottle[0], blood * mottle[1])
            values = values * mottle[2] * (1 - band * lesion) + chance.normal(0, 0.01, values.shape)
            write_cube(
                folder / "cubes" / f"{name}.hdr", skinseg.Cube.from_array(values, NANOMETRES)
            )
            rows.append(f"{name},{patient},{'ab'[patient // 2 % 2]}")
            masks[name] = 2 + lesion.astype(np.uint8)
    (folder / "cases.csv").write_text("\n".join(rows))
    skinseg.add(folder / "study", [folder / "cubes"], table=folder / "cases.csv")
    study = skinseg.Study(folder / "study")
    for name, labels in masks.items():
        mask = Annotation.of(labels, Origin("generator"), approved=True)
        save_annotation(study, name, study.manifest.lead_annotator, mask)
    return study, centre


def false_flags(scratch: Path) -> None:
    flagged, found = {"class": 0, "diagnosis": 0}, 0
    for seed in range(20):
        study, _ = planted_study(scratch / "null", seed, 0)
        for by, pair in (("class", ("lesion", "skin")), ("diagnosis", ("a", "b"))):
            table = skinseg.compare_bands(skinseg.study_spectra(study, by), *pair).table()
            flagged[by] += bool((table.differs | table.spread_differs).any())
        study, centre = planted_study(scratch / "planted", 100 + seed, 0.25)
        ranges = skinseg.compare_bands(skinseg.study_spectra(study), "lesion", "skin").differing
        found += bool(ranges) and bool(np.all(np.abs(np.array(ranges) - centre) <= 10))
        for name in ("null", "planted"):
            shutil.rmtree(scratch / name)
    print(f"Of 20 studies with no difference, those with any flag, by grouping: {flagged}")
    print(f"Of 20 with a planted band, those flagged there and nowhere else: {found}")
    _real_skin()


def _real_skin() -> None:
    """Random groups of the NIST volunteers, whose spectra are real and cannot differ."""
    table = np.loadtxt(
        SHARED / "data" / "nist-skin" / "subject_averages.csv", delimiter=",", skiprows=1
    )
    people = table[(table[:, 0] >= 450) & (table[:, 0] <= 850), 1:].T
    chance, results = np.random.default_rng(0), []
    for _ in range(300):
        groups = chance.permutation(len(people))[:30].reshape(2, 15)
        results.append(compare_patients(*({str(at): people[at] for at in each} for each in groups)))
    values, spread = (
        sum(each[name].min() <= 0.01 for each in results) for name in ("p", "p_spread")
    )
    covered = np.mean([(each["effect_low"] < 0) & (each["effect_high"] > 0) for each in results])
    print(
        f"Of 300 random splits of real skin, {values} flag a value and {spread} a spread."
        f" The intervals hold zero in {covered:.1%} of bands."
    )


def carcinoma(scratch: Path) -> None:
    folder = SHARED / "data" / "bcc-spectra"
    with (folder / "VNIR_Camera_Frequency_Details.csv").open() as stream:
        camera = np.array([float(row["Frequency (nm)"]) for row in csv.DictReader(stream)])
    with (folder / "VNIR_Robust_Signatures.csv").open() as stream:
        published = list(csv.DictReader(stream))
    table = skinseg.compare_bands(folder / "distinct.csv", "bcc", "healthy").table()
    bands = np.abs(camera[:, None] - table.wavelength_nm.to_numpy()).argmin(0)
    for name, sample in (("first", "BCC"), ("second", "H")):
        for ours, theirs in (("median", "Median"), ("spread", "sqrt_BWMV")):
            values = np.array([float(row[theirs]) for row in published if row["Sample"] == sample])
            error = np.abs(table[f"{ours}_{name}"] / values[bands] - 1)
            print(
                f"{sample} {ours}: off by {error.mean():.1%} on average, {error.max():.1%} at most"
            )
    print(table[["effect", "auc", "spread_first", "spread_second"]].describe().round(3))
    print("The largest effect is at", table.wavelength_nm[table.effect.abs().idxmax()])
    # As in the paper, though rows of one patient are not independent.
    spectra = read_spectra(folder / "distinct.csv")
    groups = [
        {str(at): row for at, row in enumerate(spectra.values) if spectra.labels[at] == name}
        for name in ("bcc", "healthy")
    ]
    tested = compare_patients(*groups)
    for name in ("p", "p_spread"):
        flagged = spectra.wavelengths[tested[name] <= 0.01]
        print(f"With rows as samples, {name} flags {len(flagged)} of {len(bands)}:", flagged)


if __name__ == "__main__":
    parts = {"speed": speed, "window": window, "false-flags": false_flags, "carcinoma": carcinoma}
    if "--processor-time" in sys.argv:
        sys.argv.remove("--processor-time")
        keep_to_one_core()
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
