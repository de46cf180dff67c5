"""Data sets: what is asked of them, and said of them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from app.schemas.bags import BagChange, BagItem, WithBags
from app.schemas.changes import ChangeOptions, Changes
from app.schemas.common import Label, Page, Paging, Reply, Request, Time

_DRY_RUN = Field(False, description="Say what this would do, and change nothing.")


class NewDataset(WithBags):
    name: str | None = Field(None, max_length=200, description="Any text, to know it by.")
    dry_run: bool = Field(False, description="Say how the bags would be read, and store nothing.")


class MoreBags(WithBags, ChangeOptions):
    repeats: Literal["refuse", "skip", "allow"] = Field(
        "refuse", description="What to do with a bag whose id or numbers are there already."
    )


class BagChanges(ChangeOptions):
    bags: list[BagChange] | None = None


class NamedBag(Request):
    index: int | None = Field(None, ge=0)
    id: str | int | None = None


class BagRemoval(Request):
    bags: list[NamedBag] | None = None
    dry_run: bool = _DRY_RUN


class Erasure(Request):
    groups: list[str | int] = Field([], max_length=10_000, description="Such as patients.")
    ids: list[str | int] = Field([], max_length=10_000, description="Single bags.")
    dry_run: bool = _DRY_RUN


class Erased(Reply):
    n_bags: int = Field(description="In data sets, and among the bags that came with jobs.")
    n_predictions: int
    datasets: list[str]
    models: list[str] = Field(description="The versions that were fitted on them.")
    unmatched: list[str] = Field(description="The groups and ids that no stored bag has.")
    dry_run: bool
    warnings: list[str]


class DatasetName(Request):
    name: str | None = Field(max_length=200)


class BagPaging(Paging):
    labelled: bool | None = Field(
        None, description="Only the bags with, or without, a label or a known outcome."
    )
    id: str | None = Field(None, description="Only the bags with this id.")
    index: list[Annotated[int, Field(ge=0)]] | None = Field(None, description="Only these bags.")


class BagPage(Page[BagItem]):
    total: int = Field(description="How many bags pass the filters, on all pages.")
    revision: int


class LabelCount(Reply):
    label: Label
    count: int


class TaskCount(Reply):
    task: str
    count: int


class OutcomeCounts(Reply):
    name: str
    n_unlabelled: int
    label_counts: list[LabelCount]


class AttributeCount(Reply):
    name: str
    count: int = Field(description="How many bags have it.")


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
    n_unlabelled: int = Field(description="The bags with no label and no known outcome.")
    n_groups: int
    label_counts: list[LabelCount]
    task_counts: list[TaskCount] = Field(description="Up to a thousand tasks, largest first.")
    outcomes: list[OutcomeCounts] = Field([])
    attributes: list[AttributeCount] = Field([])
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


class DatasetChanged(DatasetInfo):
    """The data set after a change; after a dry run, as it would be, at its present revision."""

    dry_run: bool
    changes: Changes = Field(description="Of labels, and of each outcome's labels.")
    other_changes: Changes = Field(description="Of groups, tasks, scores and attributes.")
    n_bags_added: int = 0
    n_bags_skipped: int = 0
    n_bags_removed: int = 0
    preview: list[BagItem] = Field([], description="A few of the added or changed bags.")
