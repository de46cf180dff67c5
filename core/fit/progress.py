"""How a fit reports its progress, and how it is stopped."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from core.errors import StoppedError

Callback: TypeAlias = Callable[[float, str, float | None], bool | None]
"""Called with the fraction done, the stage, and a new value of the objective or None.

Returning True stops the fit with `StoppedError`.
"""


@dataclass(frozen=True)
class Progress:
    """One stage's share of a whole fit. `Progress()` reports to nobody."""

    callback: Callback | None = None
    stage: str = ""
    start: float = 0.0
    end: float = 1.0
    shows_objective: bool = True

    def part(
        self, start: float, end: float, stage: str = "", *, objective: bool = True
    ) -> "Progress":
        """Hand out a share of this one. A side fit, such as a fold, sets `objective` to False."""
        return Progress(
            self.callback,
            stage if stage and self.shows_objective else self.stage,
            self._overall(start),
            self._overall(end),
            self.shows_objective and objective,
        )

    def update(self, fraction: float, objective: float | None = None) -> None:
        shown = objective if self.shows_objective else None
        if self.callback is not None and self.callback(self._overall(fraction), self.stage, shown):
            raise StoppedError("the fit was stopped by its callback")

    def _overall(self, fraction: float) -> float:
        return self.start + min(max(fraction, 0.0), 1.0) * (self.end - self.start)
