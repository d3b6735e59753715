"""The `skinseg` command. Each command imports what it needs, so that help and status are quick."""

import io
import os
import sys
from typing import Annotated

import typer

from napari_skinseg import __version__
from napari_skinseg.cli import adding, evaluating, modelling, shortcut, spectral, studies
from napari_skinseg.cli.commands import Command, command_for
from napari_skinseg.errors import problem_of
from napari_skinseg.operations import OPERATIONS

app = typer.Typer(
    help="Label, segment and evaluate skin lesions. A research tool, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS: tuple[Command, ...] = (
    studies.gui,
    shortcut.shortcut,
    studies.sample,
    adding.add,
    studies.status,
    spectral.plot,
    spectral.compare,
    evaluating.bands,
    evaluating.spectra,
    modelling.methods,
    modelling.predict,
    *(command_for(each) for each in OPERATIONS.values() if each.has_command),
)
for command in _COMMANDS:
    app.command()(command)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the release and exit.")] = False,
) -> None:
    if version:
        print(f"napari-skinseg {__version__}")
        raise typer.Exit


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except Exception as error:
        if os.environ.get("SKINSEG_DEBUG"):
            raise
        print(problem_of(error).with_flags(), file=sys.stderr)
        sys.exit(1)
