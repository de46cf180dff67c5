"""Leaving no orphans: noticing that `bagshift serve` is gone, and taking our children along."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

VARIABLE = "BAGSHIFT_LIFELINE_FD"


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
    os._exit(exit_code)
