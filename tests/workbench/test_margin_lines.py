import numpy as np

import napari_skinseg as skinseg
from napari_skinseg.editing.commands import Stroke
from napari_skinseg.editing.tiles import Tiles
from tests.making import photograph, picture


def line_box(user):
    """The first and last row and column of the picture that the margin's line is drawn on."""
    layer = user.viewer.layers["outlines"]
    points = np.argwhere((layer.data == (0x4D, 0xFF, 0xC3, 255)).all(2)) * layer.scale
    return np.add([points.min(0), points.max(0)], layer.translate).ravel()


def test_the_margin_follows_the_outline_and_the_pixel_size(tmp_path, new_user):
    lesion = np.zeros((300, 640), bool)
    lesion[100:200, 300:400] = True
    picture(tmp_path / "in/a.png", photograph(0, lesion.shape)[0])
    picture(tmp_path / "in/a_mask.png", lesion)
    skinseg.add(tmp_path / "study", [tmp_path / "in"], annotator="A")
    skinseg.set_margin(tmp_path / "study", 4)
    user = new_user(skinseg.Study(tmp_path / "study"), "A", canvas=(300, 640))
    assert "No margin: no pixel size" in user.legend
    user.session.study.configure(pixel_mm=0.1)
    user.session.reload()
    user.settle()
    assert "4 mm margin" in user.legend
    assert np.allclose(line_box(user), [59.5, 259.5, 239.5, 439.5], atol=2)
    lesion[150:160, 400:620] = True
    user.bench.case.apply(Stroke(Tiles.of(lesion.view(np.uint8)), 3))
    user.settle()
    assert "4 mm margin, cut by the frame" in user.legend
    assert line_box(user)[3] > 636
