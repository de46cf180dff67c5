"""A real service for the benchmarks, and a client of it that speaks in `Bags` and `Model`."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from app.client import Client
from app.throwaway import throwaway_service
from core import Bags, Model


class BenchmarkClient(Client):
    pid: int
    """The process of `bagshift serve`; the others descend from it."""

    def upload(self, bags: Bags) -> str:
        """Store bags, and return the data set's id."""
        return str(self.post_file("/datasets", as_npz(bags))["id"])

    def upload_model(self, name: str, model: Model) -> str:
        """Store a model, and return its reference."""
        model.save(file := io.BytesIO())
        return str(self.post_file("/models", file.getvalue(), name=name)["ref"])

    def train(self, name: str, dataset: str, **fields: Any) -> dict[str, Any]:
        return self.run_job("/train", name=name, dataset=dataset, **fields)

    def adapt(self, source: str, name: str, dataset: str, **fields: Any) -> dict[str, Any]:
        return self.run_job("/adapt", source=source, name=name, dataset=dataset, **fields)

    def predict(self, model: str, bags: Bags | str) -> list[dict[str, Any]]:
        """Return the predictions for bags, or for a data set's id."""
        if isinstance(bags, str):
            return list(self.post("/predict", model=model, dataset=bags)["predictions"])
        return list(self.post_file("/predict", as_npz(bags), model=model)["predictions"])


@contextmanager
def service(*flags: str, **settings: str) -> Iterator[BenchmarkClient]:
    with throwaway_service(*flags, **settings) as running:
        client = BenchmarkClient(running.url)
        client.pid = running.pid
        yield client


def as_npz(bags: Bags) -> bytes:
    matrix = bags.instances
    arrays: dict[str, Any] = {"offsets": bags.offsets}
    if bags.is_sparse:
        arrays |= {name: getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")}
    else:
        arrays["X"] = matrix
    if bags.labels is not None:
        filler = next(label for label in (*bags.labels, "") if label is not None)
        arrays["labels"] = [filler if label is None else label for label in bags.labels]
        arrays["labelled"] = bags.labelled
    if bags.external_scores is not None:
        arrays["external_scores"] = np.array(bags.external_scores)
    for name in ("ids", "groups", "tasks"):
        if (values := getattr(bags, name)) is not None:
            arrays[name] = [value or "" for value in values]
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()
