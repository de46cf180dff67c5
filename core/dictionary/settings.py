"""The parameters that source training and DTC share."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal, TypeAlias, get_args

from core.dictionary.descent import recent_fall
from core.parameters import check_choice, check_count, check_number

QP: TypeAlias = Literal["auto", "cd", "cvxopt"]


@dataclass(frozen=True)
class Settings:
    """The parameters as the user gave them; None is chosen from the data."""

    n_codewords: int | None = None
    c1: float | None = None
    c2: float | None = None
    max_iter: int | None = None
    tol: float | None = None
    qp: QP | None = None

    def __post_init__(self) -> None:
        check_count("n_codewords", self.n_codewords)
        check_number("c1", self.c1)
        check_number("c2", self.c2)
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol, zero=True)
        check_choice("qp", self.qp, get_args(QP))

    def penalties(self, strength: float, radius: float) -> tuple[float, float]:
        """Return C1 and C2, choosing those left out so that sqrt(C1·C2) / radius is `strength`."""
        balanced = strength * radius
        c1 = self.c1 or (balanced**2 / self.c2 if self.c2 else balanced)
        return float(c1), float(self.c2 or balanced**2 / c1)


def strength_of(c1: float, c2: float, radius: float) -> float:
    """Return the one penalty, on weights and codewords alike, that C1 and C2 amount to."""
    return sqrt(c1) * sqrt(c2) / radius


def unconverged(objective: list[float], tol: float) -> str:
    """Word the warning for a fit that ran out of rounds."""
    return (
        f"after {len(objective)} rounds the objective was still falling by "
        f"{recent_fall(objective):.2g} of its value a round, and tol is {tol:g}; "
        "the model is usable, and a larger max_iter would take it further"
    )
