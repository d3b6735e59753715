"""Commands that open, make and describe a study."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.terminal import (
    print_json,
    print_note,
    print_table,
    printable,
    progress_bar,
)
from napari_skinseg.errors import SkinsegError, summarise_problems
from napari_skinseg.formats.spec import whole_numbers
from napari_skinseg.formats.text import pluralise
from napari_skinseg.study.folder import Study


def gui(
    path: Annotated[
        Path | None, Argument(help="A study or an image; none opens the sample study.")
    ] = None,
    welcome: Annotated[
        bool, Option("--welcome", help="Start at the list of recent studies, not the sample.")
    ] = False,
) -> None:
    """Open napari with the panel."""
    if path is not None and not path.exists():
        raise SkinsegError(f"{path} was not found. Check the name.")
    has_display = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))
    if sys.platform == "linux" and not has_display:
        raise SkinsegError(
            "There is no display to open a window on. Run this from a desktop, or under xvfb-run."
        )
    if sys.platform == "win32":
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        # It cannot load after PyQt5, which brings an older C++ runtime.
        import onnxruntime  # noqa: F401
    from napari_skinseg.widgets.window import run_window

    run_window(path, welcome)


def sample(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
    cases: Annotated[int, Option(metavar="N", help="How many cubes.")] = 12,
    shape: Annotated[
        str, Option(metavar="ROWSxCOLUMNSxBANDS", help="The size of each.")
    ] = "240x320x48",
    seed: Annotated[int, Option(metavar="N", min=0, help="Another seed gives other patients.")] = 0,
    unlabelled: Annotated[
        int, Option(metavar="N", min=0, help="Leave this many cases to label.")
    ] = 0,
) -> None:
    """Make a study of synthetic cubes."""
    from napari_skinseg.study.sample import make_sample

    with progress_bar() as on_progress:
        make_sample(
            folder,
            cases,
            whole_numbers(shape, "x", 3, "300x480x120"),
            seed,
            unlabelled,
            watch=on_progress,
        )
    print(f"{folder} holds {pluralise(cases, 'synthetic case')}.")


def status(study: p.StudyFolder, as_json: p.Json = False) -> None:
    """List the cases and the models."""
    from napari_skinseg.study.conflicts import find_conflicts
    from napari_skinseg.study.summary import summarise

    opened = Study(study)
    summary = summarise(opened)
    conflicts = find_conflicts(opened)
    summary["conflicts"] = [
        {"code": each.code, "subject": each.subject, "text": each.with_flags()}
        for each in conflicts
    ]
    notices = [opened.notice, *(each.with_flags() for each in summarise_problems(conflicts, 20))]
    for notice in filter(None, notices):
        print_note(notice)
    if as_json:
        print_json(summary)
    else:
        _show_status(summary)


def _show_status(summary: dict[str, Any]) -> None:
    columns = ["id", "patient", "diagnosis", "status", "scale", "calibration"]
    rows = [[*(case[name] for name in columns), _remark(case)] for case in summary["cases"]]
    print_table([[*columns, ""], *rows])
    statuses = [case["status"] for case in summary["cases"] if not case["excluded"]]
    print(f"{statuses.count('approved')} of {len(statuses)} cases approved.")
    if summary["removed"]:
        print(printable(f"Removed: {', '.join(summary['removed'])}."))
    for model in summary["models"]:
        title = f"Model v{model['version']}" + (" (current)" if model["current"] else "")
        print(printable(f"{title}: {model['method']}, {model['steps']} steps. {model['verdict']}"))


def _remark(case: dict[str, Any]) -> str:
    if case["excluded"]:
        return f"excluded: {case['excluded']}"
    if case["split"] == "test":
        return "test set"
    return "held out" if case["held_out"] else ""
