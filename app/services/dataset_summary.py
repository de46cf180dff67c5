"""What is said of a data set, worked out from its contents alone."""

from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np

from app.storage.contents import Contents
from core.data import BAG_FIELDS, count_labels
from core.errors import quote, quote_some

_SIZE_BINS = 20  # as many bars as a small chart shows
_TASKS_LISTED = 1000  # keeps a list of data sets small
_PREVIEWED = 8  # enough to check by eye


def summarise(contents: Contents) -> dict[str, Any]:
    labels = count_labels(contents.column("labels"))
    tasks = Counter(filter(None, contents.column("tasks"))).most_common(_TASKS_LISTED)
    return {
        "n_bags": len(contents.sizes),
        "n_instances": sum(contents.sizes),
        "n_features": contents.n_features,
        "n_unlabelled": len(contents.sizes) - sum(labels.values()),
        "n_groups": len(set(contents.column("groups")) - {None}),
        "label_counts": [{"label": label, "count": count} for label, count in labels.items()],
        "task_counts": [{"task": task, "count": count} for task, count in tasks],
        "bag_sizes": _sizes(contents.sizes),
        "sparse": contents.is_sparse,
        "has_coords": "coords" in contents.arrays,
        "has_feature_names": contents.feature_names is not None,
        "has_external_scores": any(contents.column("external_scores")),
        "feature_space": contents.feature_space,
    }


def slips(contents: Contents) -> list[str]:
    """Warn of what is allowed, but seldom meant."""
    warnings = []
    ids = Counter(filter(None, contents.column("ids")))
    if repeated := [name for name, count in ids.items() if count > 1]:
        warnings.append(f"more than one bag has the id {quote_some(repeated)}")
    # A lone score stands for two.
    counts = [len(row or ()) + (len(row or ()) == 1) for row in contents.column("external_scores")]
    if len(sizes := Counter(filter(None, counts)).most_common()) > 1:
        (usual, _), (odd, _) = sizes[0], sizes[-1]
        bag = contents.column("ids")[place := counts.index(odd)] or place
        warnings.append(f"bag {quote(bag)} has {odd} external scores, but most bags have {usual}")
    spellings: dict[str, list[str]] = {}
    for label in count_labels(contents.column("labels")):
        if isinstance(label, str):
            spellings.setdefault(label.strip().casefold(), []).append(label)
    warnings += [
        f"the labels {quote_some(alike)} differ only in case or spaces, and count as different"
        for alike in spellings.values()
        if len(alike) > 1
    ]
    return warnings


def bag_items(contents: Contents, indices: list[int]) -> list[dict[str, Any]]:
    columns = {field.name: contents.column(field.plural) for field in BAG_FIELDS}
    columns["n_instances"] = contents.sizes
    return [{"index": i} | {name: values[i] for name, values in columns.items()} for i in indices]


def preview(contents: Contents) -> list[dict[str, Any]]:
    """Show the first few bags, and the first bag of each of the first few labels."""
    labels = contents.column("labels")
    firsts = map(labels.index, list(dict.fromkeys(labels))[:_PREVIEWED])
    return bag_items(contents, sorted({*range(len(labels))[:_PREVIEWED], *firsts}))


def _sizes(sizes: list[int]) -> dict[str, Any]:
    least, most = min(sizes), max(sizes)
    step = (most - least) // _SIZE_BINS + 1
    counts = np.bincount((np.array(sizes) - least) // step).tolist()
    edges = pairwise(range(least, most + step + 1, step))
    histogram = [
        {"low": low, "high": end - 1, "count": count}
        for (low, end), count in zip(edges, counts, strict=True)
    ]
    return {"min": least, "median": float(np.median(sizes)), "max": most, "histogram": histogram}
