"""How the client speaks while it works: warnings, notes and progress bars."""

import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

from bagshift.errors import BagshiftWarning

if TYPE_CHECKING:
    from bagshift.display.screen import Screen


def issue_warning(message: str) -> None:
    """Issue a Python warning that points at the caller's line, not at the client's."""
    modules = (sys._getframe(depth).f_globals.get("__name__", "") for depth in count())
    inner = ("bagshift", "contextlib")
    depth = next(n for n, module in enumerate(modules) if module.split(".")[0] not in inner)
    warnings.warn(message, BagshiftWarning, stacklevel=depth - 1)


@dataclass
class Reporter:
    on_warning: Callable[[str], None] = issue_warning
    progress: bool = True

    def warn(self, messages: Iterable[str]) -> None:
        for message in messages:
            self.on_warning(message)

    def note(self, text: str) -> None:
        self._screen.note(text)

    def bar(
        self, stage: str, total: float, unit: str
    ) -> AbstractContextManager[Callable[..., None]]:
        return self._screen.bar(stage, total, unit, hidden=not self.progress)

    @cached_property
    def _screen(self) -> "Screen":
        from bagshift.display.screen import Screen

        return Screen()
