"""How often `declining` is a false alarm in a year of daily looks, and how soon it finds a fall.

python -m benchmarks.decline [--years 200]
"""

import argparse

import numpy as np

from benchmarks.table import print_table
from core.analysis import find_decline

_SITES = [(0.9, 5), (0.9, 20), (0.9, 100), (0.75, 20)]
_STEADY_DAYS, _FALL = 90, 0.1


def first_alarm(rng: np.random.Generator, accuracies: list[float], a_day: int, start: int) -> float:
    """Return the days from `start` to the first look that finds a decline."""
    hits = rng.random(len(accuracies) * a_day) < np.repeat(accuracies, a_day)
    days = range(start + 1, len(accuracies) + 1)
    return next((day - start for day in days if find_decline(hits[: day * a_day])), np.inf)


def measure(accuracy: float, a_day: int, years: int) -> list[object]:
    rng, steady = np.random.default_rng(0), [accuracy] * 365
    fallen = steady[:_STEADY_DAYS] + [accuracy - _FALL] * 365
    alarms = sum(first_alarm(rng, steady, a_day, 0) < np.inf for _ in range(years))
    delays = [first_alarm(rng, fallen, a_day, _STEADY_DAYS) for _ in range(years)]
    usual, late = np.quantile(delays, [0.5, 0.9], method="higher")
    return [accuracy, a_day, f"{alarms} of {years}", f"{usual:g}", f"{late:g}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=200)
    years = parser.parse_args().years
    header = ["accuracy", "labels a day", "years with a false alarm", "days to find a fall: median"]
    print_table([*header, "nine times in ten"], (measure(*site, years) for site in _SITES))


if __name__ == "__main__":
    main()
