"""Leaving no orphans: noticing that `bagshift serve` is gone, and taking our children along."""

import os
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

VARIABLE = "BAGSHIFT_LIFELINE_FD"
SOCKET_FOLDER = "_BAGSHIFT_SOCKET_FOLDER"
"""Names the folder of the fork server's socket, which only an orderly exit would remove."""


def when_orphaned(action: Callable[[], object]) -> None:
    """Call `action`, in a thread, once the supervisor's end of the pipe closes."""

    def wait() -> None:
        os.read(int(os.environ[VARIABLE]), 1)
        action()

    if VARIABLE in os.environ:
        threading.Thread(target=wait, daemon=True).start()


def leave(exit_code: int) -> NoReturn:
    """Exit now, whatever other threads wait for, and end a fork server that is still importing."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    remove_socket_folder()
    os._exit(exit_code)


def remove_socket_folder() -> None:
    folder = os.environ.get(SOCKET_FOLDER, "")
    if Path(folder).name.startswith("pymp-"):
        shutil.rmtree(folder, ignore_errors=True)
