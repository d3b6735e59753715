"""The `skinseg` command. Each command imports what it needs, so that help and status are quick."""

import io
import os
import sys
from typing import Annotated

import typer

from napari_skinseg import __version__
from napari_skinseg.cli import (
    adding,
    evaluating,
    exporting,
    modelling,
    shortcut,
    spectral,
    studies,
    tidying,
)
from napari_skinseg.errors import describe

app = typer.Typer(
    help="Label, segment and evaluate skin lesions. A research tool, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    studies.gui,
    shortcut.shortcut,
    studies.sample,
    adding.add,
    studies.status,
    tidying.case,
    tidying.configure,
    tidying.consensus,
    tidying.visits,
    modelling.methods,
    modelling.train,
    modelling.predict,
    exporting.export,
    *evaluating.COMMANDS,
    *spectral.COMMANDS,
    modelling.model,
    studies.relink,
    studies.pack,
    studies.merge,
):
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
        print(describe(error), file=sys.stderr)
        sys.exit(1)
