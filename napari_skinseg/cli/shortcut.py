"""A launcher for the desktop, so that the window opens without a terminal."""

import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import platformdirs
from typer import Option

from napari_skinseg.storage import write_text, writing

_TITLE = "Skin segmentation"


def shortcut(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to put it; else on the desktop.")
    ] = None,
) -> None:
    """Make a launcher that opens the welcome view."""
    name, text = launcher(sys.platform, sys.executable)
    folders = [out or platformdirs.user_desktop_path()]
    if out is None and sys.platform == "linux":
        folders.append(platformdirs.user_data_path("applications"))
    for folder in folders:
        write_text(folder / name, text)
        with writing(folder / name):
            (folder / name).chmod(0o755)
        print(f"Made {folder / name}")


def launcher(platform: str, python: str) -> tuple[str, str]:
    """The file's name and text."""
    arguments = "-P -m napari_skinseg.cli gui --welcome"
    if platform == "win32":
        windowed = re.sub(r"python\.exe$", "pythonw.exe", python).replace("%", "%%")
        return f"{_TITLE}.cmd", f'@chcp 65001 >nul\r\n@start "" "{windowed}" {arguments}\r\n'
    if platform == "darwin":
        return f"{_TITLE}.command", f"#!/bin/sh\nexec {shlex.quote(python)} {arguments}\n"
    # A desktop entry is unescaped twice: as a string, and then as a command.
    quoted = re.sub(r'(["`$\\])', r"\\\1", python).replace("\\", "\\\\").replace("%", "%%")
    entries = {
        "Type": "Application",
        "Name": _TITLE,
        "Comment": "Outline skin lesions in cubes and photographs",
        "Exec": f'"{quoted}" {arguments}',
        "Icon": "applications-science",
        "Categories": "Science;",
    }
    lines = ["[Desktop Entry]", *(f"{key}={value}" for key, value in entries.items())]
    return "napari-skinseg.desktop", "\n".join(lines) + "\n"
