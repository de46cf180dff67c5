"""A generated set of slides goes through a real service, whose memory and latency are sampled.

    python -m benchmarks.large [--gigabytes 2]

It needs Linux, for the private memory (RssAnon) of each process, and free disk space of about
four times the set's size.
"""

import argparse
import re
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import psutil

from bagshift.connection import Connection
from benchmarks.service import BenchmarkClient, service
from benchmarks.table import print_table

WIDTH = 1024
N_SLIDES = 200
BOUND_BYTES = 10**9
_SAMPLE_SECONDS = 0.1
_ROLES = ("api", "helper", "worker", "job")


def write_slides(folder: Path, n_patches: int, *, shift: float, seed: int) -> None:
    """Write slides as Trident does. In every other one, a patch in twenty is of a tumour."""
    folder.mkdir()
    tissues = np.random.default_rng(0).standard_normal((9, WIDTH), np.float32) / 2
    rng = np.random.default_rng(seed)
    site = shift * rng.standard_normal(WIDTH, np.float32)
    rows = ["case_id,slide_id,label"]
    for number in range(N_SLIDES):
        kinds = rng.integers(1, len(tissues), n_patches)
        kinds[: number % 2 * (1 + n_patches // 20)] = 0
        with h5py.File(folder / f"slide-{number}.h5", "w") as file:
            file["features"] = (
                tissues[kinds] + site + rng.standard_normal((n_patches, WIDTH), np.float32)
            )
            file["features"].attrs["encoder"] = "generated"
            file["coords"] = 256 * np.column_stack(np.divmod(np.arange(n_patches), 64))
        rows.append(f"case-{number // 2},slide-{number},{'tumour' if number % 2 else 'normal'}")
    (folder / "labels.csv").write_text("\n".join(rows))


def private_bytes(process: psutil.Process) -> int:
    found = re.search(r"RssAnon:\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def role_of(process: psutil.Process) -> str | None:
    """Name a process by the command that it is, or that it descends from."""
    for ancestor in [process, *process.parents()]:
        for command, child in (("api", "helper"), ("worker", "job")):
            if command in ancestor.cmdline():
                return command if ancestor is process else child
    return None


def watched(client: BenchmarkClient, step: str, work: Callable[[], object]) -> list[str]:
    """Do some work while each process's memory is sampled and small predictions are timed."""
    done = threading.Event()
    peaks: dict[str | None, int] = defaultdict(int)
    latencies: list[float] = []

    def sample() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            for process in psutil.Process(client.pid).children(recursive=True):
                with suppress(psutil.Error, OSError):
                    role = role_of(process)
                    peaks[role] = max(peaks[role], private_bytes(process))

    def probe() -> None:
        own, bag = Connection(client.url), np.zeros((4, WIDTH)).tolist()
        while not done.wait(_SAMPLE_SECONDS):
            sent = time.perf_counter()
            own.post("/predict", model="source:1", bags=[bag])
            latencies.append(1000 * (time.perf_counter() - sent))

    start = time.perf_counter()
    with ThreadPoolExecutor() as threads:
        watchers = [threads.submit(watcher) for watcher in (sample, probe)]
        try:
            work()
        finally:
            done.set()
    for watcher in watchers:
        watcher.result()
    return [
        step,
        f"{time.perf_counter() - start:.0f}",
        *(f"{peaks[role] / 1e6:.0f}" for role in _ROLES),
        "yes" if max(peaks.values()) < BOUND_BYTES else "no",
        *(f"{value:.0f}" for value in np.percentile(latencies, [50, 99])),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2)
    n_patches = int(parser.parse_args().gigabytes * 2**30 / (4 * WIDTH * N_SLIDES))
    with tempfile.TemporaryDirectory() as name, service() as client:
        source, target = Path(name) / "source", Path(name) / "target"
        write_slides(source, 40, shift=0, seed=1)
        write_slides(target, n_patches, shift=0.5, seed=2)
        client.train("source", client.api.upload(source)["id"])
        stored: dict[str, Any] = {}
        steps: dict[str, Callable[[], object]] = {
            "at rest": lambda: time.sleep(3),
            "upload": lambda: stored.update(client.api.upload(target)),
            "adapt": lambda: client.adapt("source", "adapted", stored["id"]),
            "predict the stored set": lambda: client.predict("adapted", stored["id"]),
            "predict the files, explained": lambda: client.api.predict(
                "adapted", target, explain=5
            ),
        }
        size = sum(file.stat().st_size for file in target.iterdir())
        print(f"{N_SLIDES} slides of {n_patches} patches: {size / 1e9:.2f} GB\n")
        header = ["step", "seconds", *(f"{role}, MB" for role in _ROLES), "under 1 GB"]
        lines = (watched(client, step, work) for step, work in steps.items())
        print_table([*header, "small /predict: median, ms", "99th percentile, ms"], lines)


if __name__ == "__main__":
    main()
