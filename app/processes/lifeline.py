"""Noticing that `bagshift serve` is gone, however it ended."""

import os
import threading
from collections.abc import Callable

VARIABLE = "BAGSHIFT_LIFELINE_FD"


def is_supervised() -> bool:
    return VARIABLE in os.environ


def when_orphaned(action: Callable[[], object]) -> None:
    """Call `action`, in a thread, once the supervisor's end of the pipe closes."""

    def wait() -> None:
        os.read(int(os.environ[VARIABLE]), 1)
        action()

    if is_supervised():
        threading.Thread(target=wait, daemon=True).start()
