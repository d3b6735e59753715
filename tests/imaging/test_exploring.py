import numpy as np
import pytest
from scipy.cluster.vq import vq
from scipy.optimize import nnls

import napari_skinseg as skinseg


def mixed(seed, count, shape=(12, 15), bands=60, noise=0.05):
    """Mixtures of jagged spectra, many of them beyond what shares can reach.

    They lie on a common base, so that no mixture is bright enough to be glare.
    """
    random = np.random.default_rng(seed)
    spectra = random.uniform(0.1, 0.9, (count, bands)) * random.uniform(0.2, 1, (count, 1))
    values = np.tensordot(spectra.T, random.normal(1 / count, 0.4, (count, *shape)), 1)
    return (3 + values + random.normal(0, noise, values.shape)).astype("f4"), 3 + spectra


def scipy_shares(values, spectra):
    matrix = np.vstack([spectra.T, np.full(len(spectra), 1e5)])
    return np.apply_along_axis(lambda pixel: nnls(matrix, [*pixel, 1e5])[0], 0, values)


@pytest.mark.parametrize("count", [1, 2, 3, 5, 9, 16])
@pytest.mark.parametrize("unit", [1, 4000])
def test_shares_and_residual_agree_with_scipy(count, unit):
    values, spectra = mixed(count, count)
    values[:, 0, :3] = spectra[[0, -1, 0]].T
    cube = skinseg.Cube.from_array(values * unit)
    shares = skinseg.unmix(cube, spectra * unit)
    expected = scipy_shares(values, spectra)
    assert shares.min() >= 0
    np.testing.assert_allclose(shares, expected, atol=1e-5)
    misses = values - np.tensordot(spectra.T, expected, 1)
    residual = skinseg.unmixing_residual(cube, spectra * unit, shares)
    np.testing.assert_allclose(residual / unit, np.sqrt(np.square(misses).mean(0)), atol=1e-5)


@pytest.mark.parametrize("shape", [(12, 15), (260, 250)])
def test_clusters_are_repeatable_with_their_real_means(shape):
    values, _ = mixed(0, 3, shape, bands=20)
    cube = skinseg.Cube.from_array(values)
    clusters, means = skinseg.cluster_spectra(cube, 4)
    expected = [values[:, clusters == number].mean(1, float) for number in (1, 2, 3, 4)]
    np.testing.assert_allclose(means, expected, atol=1e-6)
    assert np.all(np.diff(means.sum(1)) > 0)
    nearest = vq(values.reshape(20, -1).T, means)[0] + 1
    assert np.mean(nearest == clusters.ravel()) >= (1 if shape == (12, 15) else 0.97)
    assert np.array_equal(skinseg.cluster_spectra(cube, 4)[0], clusters)


def test_a_patch_that_differs_in_one_band_is_a_cluster():
    values = np.random.default_rng(0).normal(0.5, 0.003, (120, 40, 40)).astype("f4")
    values[77, 5:15, 5:15] -= 0.2
    clusters, _ = skinseg.cluster_spectra(skinseg.Cube.from_array(values), 2)
    assert np.array_equal(clusters == 1, values[77] < 0.4)


def test_pixels_and_bands_without_data_take_no_part():
    values, spectra = mixed(1, 3)
    values[7] = values[:, 2] = values[30, 5, 5] = np.nan
    values[9, 6, 6] = np.inf
    within = np.ones((12, 15), bool)
    within[:, 10:] = False
    kept = np.delete(values, 7, 0)
    used = within & np.isfinite(kept).all(0)
    cube = skinseg.Cube.from_array(values)
    clusters, means = skinseg.cluster_spectra(cube, 3, within)
    assert np.array_equal(clusters > 0, used)
    np.testing.assert_allclose(means[0], values[:, clusters == 1].mean(1), atol=1e-6)
    spectra[0, 7] = np.nan
    shares = skinseg.unmix(cube, spectra, within)
    expected = scipy_shares(kept[:, used], np.delete(spectra, 7, 1))
    np.testing.assert_allclose(shares[:, used], expected, atol=1e-5)
    assert np.isnan(shares[:, ~used]).all()
    assert np.array_equal(np.isfinite(skinseg.unmixing_residual(cube, spectra, shares)), used)


def test_bad_input_is_refused_with_its_cause():
    values, spectra = mixed(2, 3)
    cube = skinseg.Cube.from_array(values)
    flat = skinseg.Cube.from_array(np.full((5, 6, 7), 0.3))
    for cause, function, *arguments in [
        ("1 to 255", skinseg.cluster_spectra, cube, 0),
        ("whole number", skinseg.cluster_spectra, cube, 2.5),
        ("too few different", skinseg.cluster_spectra, cube, 200),
        ("too few different", skinseg.cluster_spectra, flat, 2),
        ("open cube", skinseg.cluster_spectra, values, 2),
        ("boolean mask", skinseg.cluster_spectra, cube, 2, np.full((12, 15), 3)),
        ("valid data", skinseg.unmix, cube, spectra, np.zeros((12, 15), bool)),
        ("60 a row", skinseg.unmix, cube, spectra.T),
        ("60 a row", skinseg.unmix, cube, [[1, 2], [3]]),
        ("60 a row", skinseg.unmix, cube, []),
        ("Spectrum 2 has no value", skinseg.unmix, cube, spectra * [[1], [np.nan], [1]]),
        ("mixture of the others", skinseg.unmix, cube, [*spectra, spectra.mean(0)]),
        ("At most 16", skinseg.unmix, cube, mixed(0, 17)[1]),
        ("shares for 2", skinseg.unmixing_residual, cube, spectra, np.ones((2, 12, 15))),
    ]:
        with pytest.raises(skinseg.SkinsegError, match=cause):
            function(*arguments)
