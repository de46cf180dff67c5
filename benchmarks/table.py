"""Timing, and the Markdown tables that the benchmarks print."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One comparison. `ours` and `theirs` are the measurements, with their units."""

    work: str
    beside: str
    ours: str
    theirs: str
    ratio: float
    target: float
    at_most: bool = False
    """Whether the ratio should stay under the target, instead of reaching it."""

    @property
    def cells(self) -> list[str]:
        met = self.ratio <= self.target if self.at_most else self.ratio >= self.target
        target = f"{'≤' if self.at_most else '≥'} {self.target:g}"
        figures = [f"{self.ratio:.3g}", target, "yes" if met else "no"]
        return [self.work, self.beside, self.ours, self.theirs, *figures]


def best_time(work: Callable[[], object], repeats: int = 5) -> float:
    """Return the shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def print_table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each line as soon as it comes."""
    print("|", " | ".join(header), "|")
    print("|", " | ".join("---" for _ in header), "|", flush=True)
    for line in lines:
        print("|", " | ".join(map(str, line)), "|", flush=True)


def print_rows(rows: Iterable[Row]) -> None:
    header = ["work", "beside", "Bagshift", "the other", "ratio", "target", "met"]
    print_table(header, (row.cells for row in rows))
