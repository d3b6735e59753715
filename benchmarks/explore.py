"""Clustering and unmixing against SciPy and Spectral Python.

python -m benchmarks.explore accuracy speed
xvfb-run -s "-screen 0 1366x768x24" python -m benchmarks.explore window
"""

import sys
import time
from collections.abc import Callable
from itertools import islice

import numpy as np
import spectral
from scipy.cluster.vq import vq
from scipy.optimize import nnls

import napari_skinseg as skinseg
from benchmarks.data import isic_cases
from benchmarks.large import full_cube
from benchmarks.lifting import WAVELENGTHS, lifted
from benchmarks.real_window import new_window, until
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.optics import skin_reflectance
from napari_skinseg.workbench.explored_maps import RESIDUAL
from napari_skinseg.workbench.explored_views import PlotLasso, Threshold

CLUSTERS = 5
PICKS = (600, 960), (100, 100), (1100, 1800)
# Spectral Python's k-means would take minutes and 4 GB, so it gets every 40th row.
ROW_STEP = 40


def scipy_shares(pixels: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """(pixel, spectrum), with a heavy extra band that holds the sum at 1."""
    matrix = np.vstack([spectra.T, np.full(len(spectra), 1e5)])
    return np.array([nnls(matrix, [*pixel, 1e5])[0] for pixel in pixels])


def cluster_errors(cube: skinseg.Cube, pixels: np.ndarray) -> dict[str, float]:
    clusters, means = skinseg.cluster_spectra(cube, CLUSTERS)
    own = clusters.ravel() - 1
    truth = [pixels[own == at].mean(0) for at in range(CLUSTERS)]
    theirs, centres = spectral.kmeans(pixels[None], CLUSTERS, 20)
    scatter = np.square(pixels - means[own]).sum()
    return {
        "mean spectrum": np.abs(means - truth).max(),
        "pixels nearer to another mean": np.mean(vq(pixels, means)[0] != own),
        "sum of squares over Spectral Python's": scatter
        / np.square(pixels - centres[theirs[0]]).sum(),
    }


def accuracy() -> None:
    random = np.random.default_rng(0)
    found = []
    for seed, (photograph, labels, _) in enumerate(islice(isic_cases("test"), 6)):
        picture = (np.moveaxis(photograph.data, 0, -1) * 255).round().astype(np.uint8)
        step = max(1, min(labels.shape) // 150)
        cube = lifted(picture[::step, ::step], seed, labels[::step, ::step] == 3)
        pixels = np.asarray(cube.data, float).reshape(len(WAVELENGTHS), -1).T
        errors = cluster_errors(cube, pixels)
        checked = random.choice(len(pixels), 1000, replace=False)
        absent = skin_reflectance(WAVELENGTHS, np.array([[0.1], [0.5], [2.0]]), 0.02)
        for name, spectra in {
            "picks": pixels[checked[:6]],
            "absent spectra": absent.reshape(3, -1).astype(float),
            "jagged spectra": pixels[checked[:4]] * random.uniform(0.5, 1.5, (4, len(WAVELENGTHS))),
        }.items():
            shares = skinseg.unmix(cube, spectra)
            truth = scipy_shares(pixels[checked], spectra)
            residual = skinseg.unmixing_residual(cube, spectra, shares).ravel()[checked]
            misses = np.sqrt(np.square(pixels[checked] - truth @ spectra).mean(1))
            ours = shares.reshape(len(spectra), -1).T[checked]
            errors[f"share of {name}"] = np.abs(ours - truth).max()
            errors[f"residual of {name}"] = np.abs(residual - misses).max()
        found.append(errors)
    print("The last cube's shape:", cube.shape)
    for name in found[0]:
        values = [each[name] for each in found]
        print(f"{name}: {min(values):.4g} to {max(values):.4g}")


def report(name: str, work: Callable[[], object], repeats: int = 3) -> None:
    times = []
    for _ in range(repeats):
        began = time.perf_counter(), time.process_time()
        work()
        times.append(np.subtract((time.perf_counter(), time.process_time()), began))
    print("{}: {:.2f} s, {:.2f} s of processor".format(name, *np.median(times, 0)), flush=True)


def speed() -> None:
    cube = skinseg.open_cube(full_cube())
    digest_of(cube)
    means = skinseg.cluster_spectra(cube, CLUSTERS)[1]
    spectra = means[::2]
    shares = skinseg.unmix(cube, spectra)
    report("cluster_spectra", lambda: skinseg.cluster_spectra(cube, CLUSTERS))
    report("unmix, 3 spectra", lambda: skinseg.unmix(cube, spectra))
    report("unmix, 5 spectra", lambda: skinseg.unmix(cube, means))
    report("unmixing_residual", lambda: skinseg.unmixing_residual(cube, spectra, shares))
    image = np.asarray(cube.data).transpose(1, 2, 0)
    part = np.ascontiguousarray(image[::ROW_STEP])
    report("Spectral Python's unmix, 3 spectra", lambda: spectral.unmix(image, spectra), 1)
    report(f"Its kmeans on 1/{ROW_STEP} of the cube", lambda: spectral.kmeans(part, CLUSTERS), 1)
    truth = scipy_shares(part[:, ::20].reshape(-1, cube.shape[0]), spectra)
    ours = shares[:, ::ROW_STEP, ::20].reshape(len(spectra), -1).T
    print(f"Largest error of a share: {np.abs(ours - truth).max():.2g}")


def window() -> None:
    _, panel = new_window()
    bench = panel.bench
    explorer = bench.explorer

    def step(name: str, action: Callable[[], object]) -> None:
        def work() -> None:
            action()
            stalls.append(until(lambda: not bench.background.is_busy()))

        stalls: list[float] = []
        report(name, work, 1)
        print(f"  the longest stall: {stalls[0]:.2f} s {explorer.problem}")

    step("Opening", lambda: panel.study_menu.open_paths([full_cube()]))
    panel.tabs.setCurrentIndex(4)
    step("Picks", lambda: [bench.regions.add([pixel]) for pixel in PICKS])
    step("Clusters, the first time", lambda: explorer.set_active(True))
    step("Clusters", lambda: explorer.ask(count=CLUSTERS))
    step("A share", lambda: explorer.ask(name="Share of Pick 1"))
    step("The residual", lambda: explorer.ask(name=RESIDUAL))
    step("A map", lambda: explorer.ask(name="Melanin index"))
    step("A threshold", lambda: explorer.select(Threshold(30, 60)))
    step("A scatter plot", lambda: explorer.ask(against="Principal component 2"))
    step("A lasso", lambda: explorer.select(PlotLasso(np.array([(0, -1), (60, 0), (30, 1.0)]))))


if __name__ == "__main__":
    for part in sys.argv[1:]:
        {"accuracy": accuracy, "speed": speed, "window": window}[part]()
