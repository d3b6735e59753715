"""What napari's own menus call: the reader, the writers and the sample."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_skinseg.errors import UNCLEAR_CUBE, SkinsegError

LayerData = tuple[Any, ...]


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    return _read if isinstance(path, str) and Path(path).exists() else None


def make_sample_cube() -> list[LayerData]:
    from napari_skinseg.imaging.cube import Cube
    from napari_skinseg.study.sample import sample_cases
    from napari_skinseg.workbench.layer_data import cube_layers

    sample = next(sample_cases(1, (300, 480, 60), seed=0))
    _show_panel()
    cube = Cube.from_array(sample.reflectance, sample.wavelengths, "reflectance")
    return cube_layers(replace(cube, path=Path("synthetic skin")))


def open_sample_study() -> list[LayerData]:
    from napari_skinseg.study.sample import users_sample

    return _read(str(users_sample().folder))


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    from napari_skinseg.formats.masks.files import Mask, write_mask
    from napari_skinseg.workbench.layer_data import MASK_KEY

    source = attributes.get("metadata", {}).get(MASK_KEY)
    if source is None and (np.ndim(data) != 2 or not 0 <= np.min(data) <= np.max(data) <= 255):
        raise SkinsegError(
            "Only a two-dimensional labels layer with values up to 255 can be saved as a mask."
        )
    mask = source() if source else Mask(np.asarray(data, np.uint8))
    return [str(file) for file in write_mask(_checked_output(Path(path)), mask)]


def write_cube(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    from napari_skinseg.formats.cubes import envi
    from napari_skinseg.workbench.layer_data import CUBE_KEY

    source = attributes.get("metadata", {}).get(CUBE_KEY)
    if source is None:
        raise SkinsegError(
            "Only a cube that napari-skinseg opened can be saved as calibrated ENVI."
        )
    cube = source()
    return [str(file) for file in envi.write_cube(_checked_output(Path(path), cube.files), cube)]


def _checked_output(path: Path, inputs: tuple[Path, ...] = ()) -> Path:
    from napari_skinseg.formats.outputs import guard_outputs

    outputs = [path, path.with_suffix(".img")] if path.suffix.lower() == ".hdr" else [path]
    guard_outputs(outputs, inputs)
    return path


def _read(name: str) -> list[LayerData]:
    """One cube comes back as layers. A study, or a folder of many cubes, goes to the panel."""
    from napari_skinseg.formats.cubes.opening import open_cube
    from napari_skinseg.workbench.layer_data import cube_layers

    try:
        layers = cube_layers(open_cube(name))
    except SkinsegError as refusal:
        for_panel = (
            Path(name).is_dir()
            or Path(name).name == "study.json"
            or refusal.problem.code == UNCLEAR_CUBE
        )
        if for_panel and _show_panel(Path(name)):
            return [(None,)]
        raise
    _show_panel()
    return layers


def _show_panel(path: Path | None = None) -> bool:
    """The panel shows wavelengths and spectra, so it comes along wherever there is a window."""
    import napari

    viewer = napari.current_viewer()
    if viewer is not None:
        from napari_skinseg.widgets.window import show_panel_soon

        show_panel_soon(viewer, path)
    return viewer is not None
