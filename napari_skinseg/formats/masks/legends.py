"""The class names that an annotation tool writes beside its masks."""

import re
from pathlib import Path

from napari_skinseg.formats.cubes.channel_files import DESCRIPTION, description_in
from napari_skinseg.formats.listing import remembered
from napari_skinseg.formats.masks.stored import COLOUR
from napari_skinseg.formats.text import read_text

_LISTS = ("labelmap.txt", "label_colors.txt", "class_names.txt", "label_names.txt")
NAMES = (*_LISTS, DESCRIPTION)

_NAME_THEN_COLOUR = re.compile(r"(?P<name>[^:]+):(?P<colour>\d+,\d+,\d+)")
_COLOUR_THEN_NAME = re.compile(r"(?P<colour>\d+\s+\d+\s+\d+)\s+(?P<name>.+)")


@remembered
def legend_for(folder: Path) -> dict[float, str]:
    """The names of the stored values of the masks in `folder`, if any file gives them."""
    if folder.name.startswith("labelsT"):
        labels = description_in(folder.parent).get("labels", {})
        # nnU-Net's first version has the number before the name.
        pairs = [(key, name) if key.isdigit() else (name, key) for key, name in labels.items()]
        # A region lists several values, of which those with a name of their own keep it.
        regions = [(value if isinstance(value, list) else [value], name) for value, name in pairs]
        regions.sort(key=lambda region: -len(region[0]))
        return {int(value): str(name) for values, name in regions for value in values}
    for path in (place / name for place in (folder, folder.parent) for name in _LISTS):
        if path.is_file():
            return _listed(path)
    return {}


def _listed(path: Path) -> dict[float, str]:
    """The names in a list of classes, by their line's number and by any colour that it gives."""
    lines = [line.strip() for line in read_text(path, 1 << 20).splitlines()]
    names: dict[float, str] = {}
    for number, line in enumerate(line for line in lines if line and line[0] != "#"):
        match = _NAME_THEN_COLOUR.match(line) or _COLOUR_THEN_NAME.match(line)
        names.setdefault(number, match["name"] if match else line)
        if match:
            red, green, blue = map(int, re.findall(r"\d+", match["colour"]))
            # A picture that has only greys is read as its grey levels.
            if red == green == blue:
                names[red] = match["name"]
            if red or green or blue:
                names[COLOUR + (red << 16 | green << 8 | blue)] = match["name"]
    return names
