"""Bags in requests, and data sets."""

from typing import Annotated, Any

from pydantic import Field

from app.schemas.common import Id, Label, Page, Paging, Reply, Request, Time


class SparseInstance(Request):
    indices: list[int]
    values: list[float]


Instances = list[list[float] | SparseInstance]


class _BagFields(Request):
    id: str | int | None = None
    label: Label | None = Field(None, description="Null marks an unlabelled bag.")
    group: str | int | None = Field(None, description="A group is never split in validation.")
    task: str | int | None = Field(None, description="The bag's site or task.")
    external_scores: float | list[float] | None = Field(
        None, description="An external model's output: one number a class, or the second's alone."
    )
    attributes: dict[str, str | bool | int | float | None] | None = Field(
        None, description="Facts such as the hospital or age: kept for reports, never features."
    )
    outcomes: dict[str, Label | None] | None = Field(
        None, description="A label for each of several outcomes; null where it is unknown."
    )


class Bag(_BagFields):
    instances: Instances
    coords: list[list[float]] | None = Field(None, description="One row for each instance.")


class BagChange(_BagFields):
    """`index` or `id` names the bag. A field left out stays as it is, and null removes it."""

    index: int | None = Field(None, ge=0)


class BagChanges(Request):
    bags: list[BagChange] | None = None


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
    dry_run: bool = Field(False, description="Say how the bags would be read, and store nothing.")


class DatasetName(Request):
    name: str | None = Field(max_length=200)


class BagPaging(Paging):
    labelled: bool | None = Field(None, description="Only the bags with, or without, a label.")
    id: str | None = Field(None, description="Only the bags with this id.")
    index: list[Annotated[int, Field(ge=0)]] | None = Field(None, description="Only these bags.")


class BagItem(Reply):
    index: int
    id: str | None
    label: Label | None
    group: str | None
    task: str | None
    external_scores: list[float] | None = None
    attributes: dict[str, str | bool | int | float] | None = None
    outcomes: dict[str, Label | None] | None = None
    n_instances: int


class BagPage(Page[BagItem]):
    total: int = Field(description="How many bags pass the filters, on all pages.")
    revision: int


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


class _Description(Reply):
    name: str | None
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
    has_external_scores: bool = False
    feature_space: str | None
    format: str
    reading: dict[str, Any] = Field(description="How the file was read.")
    warnings: list[str]


class DatasetInfo(_Description):
    id: str
    created_at: Time
    revision: int = Field(description="It starts at 1, and each change of the bags raises it.")


class DatasetPreview(_Description):
    preview: list[BagItem] = Field(description="The first few bags, and the first of each label.")
