"""Every speed comparison, side by side on this machine: `python -m benchmarks.speed`."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.table import print_rows

PARTS = ("serving", "pooling", "solver", "dtc", "auto")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    modules = (import_module(f"benchmarks.{part}_speed") for part in arguments.only)
    print_rows(row for module in modules for row in module.comparisons(arguments.data))


if __name__ == "__main__":
    main()
