"""What a small or faulty request costs, and how long it holds up others, beside another checkout.

python -m benchmarks.costs --release FOLDER
"""

import argparse
import io
import json
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import httpx
import numpy as np

from app.throwaway import throwaway_service
from benchmarks.table import print_table


def requests(http: httpx.Client) -> Iterator[tuple[str, str, Any]]:
    """Yield each request's name, path and body, after storing the model that it needs."""
    np.savez(file := io.BytesIO(), dictionary=np.ones((23, 2**20)), weights=np.ones(23))
    http.post("/models?name=wide", content=file.getvalue()).raise_for_status()
    http.post("/predict?model=wide", content=b"1 5:1\n").raise_for_status()
    yield "a file of six bytes, to a model of 200 MB", "/predict?model=wide", b"1 5:1\n"
    many = {"name": "many", "mean_weights": [[1, 2]] * 1000, "classes": list(range(1000))}
    http.post("/models", json=many).raise_for_status()
    yield "1,000 classes × 50,000 bags", "/predict", {"model": "many", "bags": [[[1, 2]]] * 50_000}
    long = {"model": "small", "explain": 10**6, "bags": [[[1, 2]] * 500_000]}
    yield "explaining 500,000 instances", "/predict", long
    data = [1] * 1_999_999 + ["x"]
    tensor = {"name": "instances", "datatype": "FP32", "shape": [10**6, 2], "data": data}
    yield "a JSON tensor whose last value is wrong", "/v2/models/small/infer", {"inputs": [tensor]}
    yield "a CSV with one row more than `max_bags`", "/datasets", b"x,y\n" + b"1,2\n" * 5_000_001


def measure(http: httpx.Client, path: str, body: Any) -> list[object]:
    """Return the status, the seconds, and the longest wait of small predictions meanwhile."""
    content, done, waits = body if isinstance(body, bytes) else json.dumps(body), [], [0.0]

    def probe() -> None:
        while not done:
            reply = http.post("/predict", json={"model": "small", "bags": [[[1, 2]]]})
            waits.append(reply.raise_for_status().elapsed.total_seconds())
            time.sleep(0.005)

    (prober := threading.Thread(target=probe)).start()
    done.append(reply := http.post(path, content=content))
    prober.join()
    return [reply.status_code, f"{reply.elapsed.total_seconds():.2f}", f"{1000 * max(waits):.0f}"]


def run(**environment: str) -> dict[str, list[object]]:
    with mock.patch.dict(os.environ, environment), throwaway_service() as running:
        http = httpx.Client(base_url=running.url, timeout=None, trust_env=False)
        http.post("/models", json={"name": "small", "mean_weights": [1, 2]}).raise_for_status()
        return {name: measure(http, path, body) for name, path, body in requests(http)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, required=True)
    old, new = run(PYTHONPATH=str(parser.parse_args().release.resolve())), run()
    facts = ("status", "s", "others' longest wait, ms")
    header = [f"{side}: {fact}" for side in ("release", "now") for fact in facts]
    print_table(["request", *header], ([name, *old[name], *new[name]] for name in new))


if __name__ == "__main__":
    main()
