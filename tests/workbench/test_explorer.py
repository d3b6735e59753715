import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.workbench.explored_maps import RESIDUAL
from napari_skinseg.workbench.explored_views import ChosenClusters, Threshold


@pytest.fixture
def user(new_user, study):
    user = new_user(study)
    user.bench.explorer.set_active(True)
    user.settle()
    return user


def suggest(user, selector, value):
    user.bench.explorer.select(selector)
    user.settle()
    user.bench.explorer.suggest(value)
    user.settle()


def test_a_suggestion_replaces_the_last_and_keeps_strokes(user):
    user.paint(2, (5, 5), (40, 60))
    user.settle()
    strokes = user.mask > 0
    before = np.array(user.bench.case.state.shown.labels)
    clusters = skinseg.cluster_spectra(user.bench.cube.cube, 4)[0]
    suggest(user, ChosenClusters(frozenset([4])), 255)
    suggest(user, ChosenClusters(frozenset([1, 3])), 1)
    user.accept()
    user.settle()
    chosen = np.isin(clusters, [1, 3])
    assert (chosen & strokes).any()
    assert np.array_equal(user.mask, np.where(chosen & ~strokes, 1, before))


def test_the_lesion_is_unmixed_by_picks_and_regions(user):
    explorer = user.bench.explorer
    cube = user.bench.cube.cube
    explorer.ask(name=RESIDUAL, lesion_only=True)
    user.settle()
    assert "two or more" in explorer.problem
    for corners in ([(24, 32)], [(3, 3)], [(8, 8), (8, 12), (11, 12), (11, 8)]):
        user.bench.regions.add(corners)
    explorer.ask(unused=frozenset(["Pick 2"]))
    user.settle()
    spectra = [cube.spectrum(24, 32), cube.data[:, 8:12, 8:13].mean((1, 2))]
    shares = skinseg.unmix(cube, spectra, np.asarray(user.bench.case.state.shown.labels) == 3)
    residual = skinseg.unmixing_residual(cube, spectra, shares)
    np.testing.assert_allclose(user.viewer.layers[RESIDUAL.lower()].data, residual, atol=1e-5)
    explorer.ask(name="Share of Region 1")
    user.settle()
    np.testing.assert_allclose(user.viewer.layers["share of region 1"].data, shares[1], atol=1e-5)
    suggest(user, Threshold(0, 1), 2)
    assert explorer.selection is not None
    user.accept()
    user.settle()
    assert (explorer.problem, explorer.selection) == ("No lesion is outlined yet.", None)


def test_reference_spectra_unmix_over_the_bands_that_they_cover(user, study, tmp_path):
    (tmp_path / "library.csv").write_text("nm,dark,light\n400,10,30\n700,10,60\n")
    skinseg.add_reference_spectra(study, tmp_path / "library.csv")
    user.session.reload()
    user.settle()
    user.bench.explorer.ask(name="Share of light")
    user.settle()
    cube = user.bench.cube.cube
    covered = cube.wavelengths <= 700
    rise = cube.wavelengths[covered] / 1000 - 0.2
    expected = np.tensordot(rise, np.asarray(cube.data)[covered] - 0.1, 1) / (rise @ rise)
    shown = user.viewer.layers["share of light"].data
    counted = user.bench.cube.digest.valid_mask
    np.testing.assert_allclose(shown[counted], expected.clip(0, 1)[counted], atol=1e-5)


def test_every_map_can_be_shown(user):
    user.bench.tools.use("Spectrum")
    user.drag((24, 32))
    user.drag((3, 3))
    user.settle()
    assert {"Spectral angle", "Melanin", "Erythema index"} < set(user.bench.explorer.maps.names)
    for name in user.bench.explorer.maps.names[:-15]:
        user.bench.explorer.ask(name=name)
        user.settle()
        assert user.bench.cube_display.caption == name


def test_a_selection_stays_in_its_case_and_a_blind_annotator_gets_no_suggestion(user):
    user.bench.explorer.select(ChosenClusters(frozenset([1])))
    user.session.step(1)
    user.settle()
    assert "Selected" not in user.legend
    with pytest.raises(skinseg.SkinsegError, match="No pixels"):
        user.bench.explorer.suggest(3)
    user.session.work_as("Dr B", blind=True)
    user.settle()
    with pytest.raises(skinseg.SkinsegError, match="blind"):
        suggest(user, ChosenClusters(frozenset([1])), 3)
    assert user.bench.case.state.suggestion is None


def test_undo_takes_back_whichever_of_a_region_and_a_suggestion_came_last(user):
    bench = user.bench
    bench.tools.borrow_spectrum(True)
    bench.regions.add([(3, 3)])
    before = user.mask
    bench.explorer.select(ChosenClusters(frozenset([1])))
    bench.explorer.suggest(255)  # Before the selection is ready.
    user.settle()
    user.accept()
    bench.explorer.set_active(False)
    bench.regions.add([(9, 9)])
    bench.undo()
    assert 255 in user.mask
    bench.undo()
    user.settle()
    assert (np.array_equal(user.mask, before), len(bench.regions.listed)) == (True, 1)


def test_a_suggestion_that_would_change_nothing_says_so(user):
    user.bench.explorer.ask(lesion_only=True)
    user.settle()
    with pytest.raises(skinseg.SkinsegError, match="of that class already"):
        suggest(user, ChosenClusters(frozenset([1, 2])), 3)
