import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.workbench.settings import DISAGREEMENT
from tests.making import blob, counts, drawn, envi, picture

pytestmark = pytest.mark.pyqt5


def test_a_large_photograph_and_a_large_cube_show_their_real_pixels(tmp_path, new_user):
    stripes = np.broadcast_to(np.arange(2100) % 2 * 200, (1500, 2100)).astype("u1")
    picture(tmp_path / "in" / "a.png", np.dstack([stripes] * 3))
    envi(tmp_path / "in" / "b.hdr", np.stack([stripes] * 3), wavelengths=[450, 550, 650])
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    user = new_user(skinseg.Study(tmp_path / "study"), "lead")
    for name in ("photograph", "true colour"):
        layer = user.viewer.layers[name]
        assert np.array_equal(layer.data[0].min(-1) > 100, stripes > 0)
        assert (list(layer.scale), list(layer.translate)) == ([1, 1], [0, 0])
        user.session.step(1)
        user.look()


@pytest.mark.parametrize("zoom", [0.7, 5, 60])
def test_the_outline_lies_on_the_border_at_any_zoom_and_leaves_the_skin_clear(
    photos, new_user, zoom
):
    labels = np.full((64, 80), 2)
    labels[:, 41:] = 3
    save_annotation(photos, "a", photos.manifest.lead_annotator, drawn(labels, approved=False))
    user = new_user(photos, "lead")
    user.viewer.scene.camera.zoom = zoom
    user.settle()
    layer = user.viewer.layers["outlines"]
    row = layer.data[len(layer.data) // 2]
    drawn_at = np.flatnonzero(row[:-2, 3])
    assert row[-1, 0] == 255, "A lesion that reaches the edge is outlined there too."
    assert abs(layer.translate[1] + drawn_at.mean() * layer.scale[1] - 40.5) * zoom <= 1
    assert row[drawn_at, 0].tolist() == [0, 255, 255, 0]
    user.bench.settings.hidden = True
    assert not layer.data.any()


def test_no_layer_can_be_moved_or_painted_on(photos, new_user):
    user = new_user(photos, "lead")
    for _ in range(2):
        for layer in user.viewer.layers:
            layer.mode = "transform"
            layer.affine = [[1, 0, 9], [0, 1, 9], [0, 0, 1]]
            assert (str(layer.mode), layer.help) == ("pan_zoom", "")
            assert np.array_equal(layer.affine.affine_matrix, np.eye(3))
        user.session.step(1)
        user.look()
    with pytest.raises(ValueError, match="read-only"):
        user.viewer.layers["labels"].data[0, 0] = 7


def test_each_case_has_its_own_slider_and_is_fitted_and_face_on(tmp_path, new_user):
    for name, shape in (("a", (30, 12, 16)), ("b", (5, 50, 20))):
        envi(
            tmp_path / "in" / f"{name}.hdr",
            counts(0, shape),
            wavelengths=list(range(450, 450 + 10 * shape[0], 10)),
        )
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    user = new_user(skinseg.Study(tmp_path / "study"), "lead")
    dims, camera = user.viewer.dims, user.viewer.scene.camera
    for bands, zoom, label in ((5, 250 / 50, "470.0 nm"), (30, 330 / 16, "600.0 nm")):
        dims.roll()
        camera.zoom *= 9
        user.session.step(1)
        user.look()
        assert (dims.nsteps[0], dims.order, dims.axis_labels[0]) == (bands, (0, 1, 2), label)
        assert camera.zoom == pytest.approx(zoom, rel=0.03)


def test_annotators_outlines_are_named_and_hide_nothing(study, new_user):
    save_annotation(study, "sample_001", "Dr B", drawn(2 + blob((48, 64), radius=0.1)))
    user = new_user(study, "sample")
    user.session.open_case("sample_001")
    user.bench.settings.overlay = DISAGREEMENT
    user.look()
    assert user.legend == ["Dr B", "sample", "Approved", "Background"]
    assert np.mean(user.viewer.layers["outlines"].data[..., 3] > 0) < 0.1


def test_a_message_ends_with_its_study(study, photos, new_user):
    user = new_user(study)
    user.bench.say("Model v9 is now current.")
    user.bench.open_study(photos)
    assert user.bench.message.text == ""
