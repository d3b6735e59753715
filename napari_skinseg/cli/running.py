"""Running an experiment from the command line."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.terminal import print_json, print_lines, progress_bar
from napari_skinseg.errors import SkinsegError
from napari_skinseg.study.folder import Study

if TYPE_CHECKING:
    from napari_skinseg.jobs.specs import Spec


Bands = Annotated[
    str | None, Option(metavar="NM,NM,...", help="Use only these wavelengths, such as 540,577,800.")
]
BandWidth = Annotated[
    float | None, Option(metavar="NM", help="Average each of --bands over this width.")
]
UseRecipe = Annotated[
    bool, Option("--recipe/--no-recipe", help="Take what is not stated from the study's recipe.")
]
Remember = Annotated[
    bool, Option("--remember", help="Make this method, its settings and bands the study's recipe.")
]


def bands_from(typed: str | None) -> tuple[float, ...] | None:
    if not typed:
        return None
    with suppress(ValueError):
        if bands := tuple(map(float, re.sub(r"nm|[,;]", " ", typed.lower()).split())):
            return bands
    raise SkinsegError(f"'{typed}' is not a list of wavelengths. Write it like 540,577,800.")


def stated(**fields: Any) -> dict[str, Any]:
    """Those that were given. The study's recipe fills the others."""
    return {name: value for name, value in fields.items() if value is not None}


def checked_settings(
    folder: Path, method: str | None, settings: list[str] | None, use_recipe: bool
) -> dict[str, Any]:
    """Refuse a wrong name or value before torch is loaded."""
    from napari_skinseg.methods.registry import DEFAULT_METHOD, find_method

    method = method or (Study(folder).manifest.recipe.method if use_recipe else DEFAULT_METHOD)
    changes = p.settings_from(settings)
    return find_method(method).options(changes).model_dump(include=set(changes))


def run_as_job(folder: Path, spec: Spec, as_json: bool = False) -> None:
    """Run an experiment and print its outcome. An open viewer shows the job, and can cancel it."""
    from napari_skinseg.jobs.files import Job
    from napari_skinseg.jobs.running import run_job

    study = Study(folder)
    with progress_bar() as on_progress:
        message, result = run_job(study, Job.create(study, spec), on_progress)
    if as_json:
        print_json(result)
    else:
        print_lines(message)
