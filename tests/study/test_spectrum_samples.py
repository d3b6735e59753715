import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.sampling import polygon_spectra, sample_spectra
from napari_skinseg.study.annotations import approved_version, save_annotation
from napari_skinseg.study.cubes import locate, open_case
from napari_skinseg.study.spectrum_samples import case_samples
from tests.making import blob, drawn, labels_of

PLACES = Cube.from_array(np.indices((300, 200), np.float32))
"""Each pixel's spectrum is its own row and column."""


def test_a_sample_lies_inside_its_mask_and_covers_it_evenly():
    inside = blob((300, 200), (0.4, 0.6))
    places = sample_spectra(PLACES, inside).astype(int)
    assert len(np.unique(places, axis=0)) == 1000
    assert inside[tuple(places.T)].all()
    assert np.allclose(places.mean(0), (120, 120), atol=3)
    assert sample_spectra(PLACES, inside & False).shape == (0, 2)


@given(st.tuples(*[st.integers(0, 199)] * 4))
def test_a_box_gives_each_of_its_pixels_once(ends):
    (top, bottom), (left, right) = sorted(ends[:2]), sorted(ends[2:])
    corners = np.array([(top, left), (top, right), (bottom, right), (bottom, left)])
    expected = np.mgrid[top : bottom + 1, left : right + 1].reshape(2, -1)
    assert np.array_equal(polygon_spectra(PLACES, corners), expected)


def test_samples_follow_the_mask_and_need_no_cube_once_cached(study):
    case = study.cases[0]
    values, labels = np.asarray(open_case(study, case).data), labels_of(study, case.id)
    case_samples(study, case, approved_version(study, case))
    labels[:] = 2
    labels[5:10, 5:10] = labels[20:30, 30:40] = 3
    version = save_annotation(study, case.id, study.truth_annotator(case.id), drawn(labels))
    case_samples(study, case, version)
    locate(study, case).unlink()
    lesions = case_samples(study, case, version).by_lesion()
    assert np.allclose(lesions[1].mean(0), values[:, 20:30, 30:40].mean((1, 2)))
    assert np.allclose(lesions[2].mean(0), values[:, 5:10, 5:10].mean((1, 2)))
