"""Bags in requests, and data sets."""

from typing import Any

from pydantic import Field

from app.schemas.common import Id, Label, Reply, Request, Time


class SparseInstance(Request):
    indices: list[int]
    values: list[float]


Instances = list[list[float] | SparseInstance]


class Bag(Request):
    instances: Instances
    id: str | int | None = None
    label: Label | None = Field(None, description="Null marks an unlabelled bag.")
    group: str | int | None = Field(None, description="A group is never split in validation.")
    task: str | int | None = Field(None, description="The bag's site or task.")
    coords: list[list[float]] | None = Field(None, description="One row for each instance.")


class WithBags(Request):
    """`bags` is declared for the schema's sake: `core.formats.json.bags` decodes and checks it."""

    bags: list[Instances | Bag] | None = None
    feature_names: list[str] | None = None
    feature_space: str | None = Field(None, max_length=1000, description="The encoder's name.")
    n_features: int | None = Field(None, ge=1, description="The width of sparse instances.")


class WithBagsOrDataset(WithBags):
    dataset: Id | None = Field(None, description="A stored data set, instead of `bags`.")


class NewDataset(WithBags):
    name: str | None = Field(None, max_length=200, description="Any text, to know it by.")


class LabelCount(Reply):
    label: Label
    count: int


class TaskCount(Reply):
    task: str
    count: int


class SizeBin(Reply):
    low: int
    high: int = Field(description="Inclusive, like `low`.")
    count: int


class BagSizes(Reply):
    min: int
    median: float
    max: int
    histogram: list[SizeBin]


class DatasetInfo(Reply):
    id: str
    name: str | None
    created_at: Time
    n_bags: int
    n_instances: int
    n_features: int
    n_unlabelled: int
    n_groups: int
    label_counts: list[LabelCount]
    task_counts: list[TaskCount] = Field(description="Up to a thousand tasks, largest first.")
    bag_sizes: BagSizes
    sparse: bool
    has_coords: bool
    has_feature_names: bool
    feature_space: str | None
    format: str
    reading: dict[str, Any] = Field(description="How the file was read.")
    warnings: list[str]
