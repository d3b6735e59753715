"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

StudyFolder = Annotated[Path, Argument(metavar="STUDY", help="The study's folder.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder to write to.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
