"""The spectral classifiers on the real carcinoma spectra and on Indian Pines.

python -m benchmarks.spectra
"""

import numpy as np

import napari_skinseg as skinseg
from benchmarks.data import SHARED
from napari_skinseg.formats.tables.spectra_tables import SpectraTable
from napari_skinseg.scoring.intervals import Estimate


def show(title: str, result: dict) -> None:
    scores = {name: str(Estimate(**score)) for name, score in result["scores"].items()}
    print(
        f"{title}, {result['trained_on']} to train, {result['seconds']:.0f} s:", scores, flush=True
    )


if __name__ == "__main__":
    carcinoma = SHARED / "data" / "bcc-spectra" / "distinct.csv"
    show("Carcinoma, cnsvm", skinseg.classify_spectra(carcinoma, "cnsvm"))
    show(
        "Carcinoma, cnsvm without its SVM",
        skinseg.classify_spectra(carcinoma, "cnsvm", options={"use_svm": False}),
    )
    show("Carcinoma, svm", skinseg.classify_spectra(carcinoma, "svm"))
    with np.load(SHARED / "data" / "indian-pines" / "indian_pines.npz") as pines:
        labelled = pines["labels"] > 0
        # Every fourth labelled pixel served to choose settings, so those take no part here.
        labelled.flat[np.flatnonzero(labelled)[::4]] = False
        values = pines["cube"][labelled][:, np.argsort(pines["wavelengths_nm"])].astype(np.float32)
        table = SpectraTable(values, list(map(str, pines["labels"][labelled])), [""] * len(values))
    for method in ("cnsvm", "svm"):
        show(f"Indian Pines, {method}", skinseg.classify_spectra(table, method, 1 - 0.1 / 0.75))
