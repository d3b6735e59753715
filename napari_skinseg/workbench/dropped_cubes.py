"""Cubes that napari's reader has opened as layers of its own."""

from napari.components import ViewerModel
from napari.layers import Layer

from napari_skinseg.imaging.cube import Cube
from napari_skinseg.workbench.layer_data import CUBE_KEY
from napari_skinseg.workbench.layers import Layers


def is_dropped_cube(layer: Layer, layers: Layers) -> bool:
    return CUBE_KEY in layer.metadata and not layers.owns(layer)


def take_dropped_cubes(viewer: ViewerModel, layers: Layers, shown: Cube | None) -> list[Cube]:
    """Remove their layers, and return the cubes. A copy of the `shown` cube's layer stays."""
    cubes = []
    for layer in list(viewer.layers):
        if is_dropped_cube(layer, layers) and (cube := layer.metadata[CUBE_KEY]()) is not shown:
            viewer.layers.remove(layer)
            cubes.append(cube)
    return list(dict.fromkeys(cubes))
