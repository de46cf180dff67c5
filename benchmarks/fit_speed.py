"""What a user waits for, through HTTP, beside another checkout.

python -m benchmarks.fit_speed --release FOLDER [pairs] [sites] [--repeats N]

FOLDER is a checkout of the release, such as `git worktree add FOLDER f0932f7` makes.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import httpx
import numpy as np
import psutil

from app.throwaway import Running, throwaway_service
from benchmarks.data import DEFAULT_DATA, load_pair
from benchmarks.service import as_npz
from benchmarks.site_splits import only_labelled, site_split
from benchmarks.table import Lines, print_table
from core import Bags

Cost = tuple[float, float]
Steps = Iterator[tuple[str, Cost]]


class Side:
    """One running service, spoken to in the HTTP that both versions know."""

    def __init__(self, running: Running) -> None:
        self.http = httpx.Client(base_url=running.url, timeout=None, trust_env=False)
        self._process = psutil.Process(running.pid)

    def send(self, method: str, path: str, **options: Any) -> Any:
        return self.http.request(method, path, **options).raise_for_status().json()

    def upload(self, content: Any) -> str:
        return str(self.send("POST", "/datasets", content=content)["id"])

    def job(self, path: str, name: str, dataset: str, **fields: Any) -> None:
        job = self.send("POST", path, json={"name": name, "dataset": dataset, **fields})
        while job["status"] in ("queued", "running"):
            job = self.send("GET", f"/jobs/{job['id']}", params={"wait": 30})
        if job["status"] != "succeeded":
            raise RuntimeError(job["error"])

    def cost(self, *works: Callable[[], object]) -> Cost:
        """Return the seconds that `works` take, by the clock and of all the service's CPU time."""
        used, start = self._cpu(), time.perf_counter()
        for work in works:
            work()
        return time.perf_counter() - start, self._cpu() - used

    def _cpu(self) -> float:
        total = 0.0
        for process in [self._process, *self._process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total


def pairs(side: Side, data: Path) -> Steps:
    trainings, adaptations = [], []
    for name in ("office-dino", "speech"):
        source, target = load_pair(data, name)
        pool = only_labelled(target.take(site_split(target, 0)[0]), np.arange(50))
        old, new = (side.upload(as_npz(bags)) for bags in (source, pool))
        trainings.append(partial(side.job, "/train", name, old))
        adaptations.append(partial(side.job, "/adapt", f"{name}-b", new, source=name))
    yield "train the sources of `office-dino` and `speech`", side.cost(*trainings)
    yield "adapt both, on 50 labels and the unlabelled bags", side.cost(*adaptations)


def sites(side: Side, data: Path) -> Steps:
    side.job("/train", "sites", side.upload(as_npz(many_sites(20, tasks=False))))
    adapt = partial(side.job, "/adapt", "each", side.upload(as_npz(many_sites(1000))))
    yield (
        "adapt to 1,000 sites of 10 bags, `dsvm`",
        side.cost(partial(adapt, source="sites", method="dsvm")),
    )
    yield "the same, `auto`", side.cost(partial(adapt, source="sites"))


def many_sites(count: int, *, tasks: bool = True) -> Bags:
    """Make ten bags of 8 × 16 for each site, which has an offset and a sign of class of its own."""
    rng, labels = np.random.default_rng(count), np.arange(10 * count) % 2
    places = np.arange(len(labels)) // 10
    offsets, signs = 0.5 * rng.standard_normal((2, count, 1, 16), np.float32)
    instances = rng.standard_normal((len(labels), 8, 16), np.float32) + offsets[places]
    instances[labels == 1, :3] += 0.5 + signs[places[labels == 1]]
    return Bags.from_list(instances, labels=labels, tasks=places if tasks else None)


def lines(options: argparse.Namespace, parts: list[Callable[[Side, Path], Steps]]) -> Lines:
    with (
        throwaway_service() as ours,
        mock.patch.dict(os.environ, PYTHONPATH=str(options.release.resolve())),
        throwaway_service() as theirs,
    ):
        sides = Side(ours), Side(theirs)
        for side in sides:  # the first jobs compile the kernels
            small = side.upload(as_npz(many_sites(3, tasks=False)))
            side.job("/train", "first", small)
            side.job("/adapt", "second", small, source="first")
        for part in parts:
            runs = [
                [dict(part(side, options.data)) for side in sides] for _ in range(options.repeats)
            ]
            for work in runs[0][0]:
                new, old = np.min([[costs[work] for costs in run] for run in runs], axis=0)
                figures = (x for k in (0, 1) for x in (old[k], new[k], old[k] / new[k]))
                yield [work, *(f"{figure:.1f}" for figure in figures)]


def main() -> None:
    parts = {part.__name__: part for part in (pairs, sites)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--release", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--repeats", type=int, default=1, help="the best run counts")
    options = parser.parse_args()
    header = ["work", "release, s", "now, s", "ratio", "release, CPU s", "now, CPU s", "ratio"]
    chosen = [parts[name] for name in options.parts or parts]
    print_table(header, lines(options, chosen))


if __name__ == "__main__":
    main()
