"""Asking for a file or a folder. Cancelling gives None, or no files."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget


def choose_folder(view: QWidget, title: str) -> Path | None:
    return _path(QFileDialog.getExistingDirectory(view, title))


def choose_file(view: QWidget, title: str, kinds: str = "") -> Path | None:
    return _path(QFileDialog.getOpenFileName(view, title, "", kinds)[0])


def choose_files(view: QWidget, title: str) -> list[Path]:
    return [Path(name) for name in QFileDialog.getOpenFileNames(view, title)[0]]


def choose_table(view: QWidget) -> Path | None:
    return choose_file(view, "Choose the case table", "Tables (*.csv *.tsv *.txt *.xlsx)")


def name_new(view: QWidget, title: str, suggestion: str, kinds: str = "") -> Path | None:
    return _path(QFileDialog.getSaveFileName(view, title, str(Path.home() / suggestion), kinds)[0])


def _path(name: str) -> Path | None:
    return Path(name) if name else None
