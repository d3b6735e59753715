"""Starting Python in a process of its own."""

import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
"""The streams of a child that is given requests and answers them."""


def start_python(
    module: str, argument: os.PathLike[str], **streams: Any
) -> subprocess.Popen[bytes]:
    """Start a module as a detached child. `-P` keeps it from importing the working folder."""
    detached: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        detached = {"creationflags": flags | subprocess.BELOW_NORMAL_PRIORITY_CLASS}
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module, os.fspath(argument)], **streams, **detached
    )
    if sys.platform != "win32":
        with suppress(OSError):  # The window comes first.
            os.setpriority(os.PRIO_PROCESS, process.pid, 10)
    return process
