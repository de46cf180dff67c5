"""Views of data sets and their bags."""

from bagshift.display.canvas import Canvas, Json

_STEPS = ("file_roles", "column_roles", "joins")
_JOINED_BY = {"id": "their ids", "prefix": "the start of their ids"}


def dataset(canvas: Canvas, found: Json) -> None:
    """A data set; or a preview of one, with the steps of its reading and its first bags."""
    reading = {name: value for name, value in found["reading"].items() if name not in _STEPS}
    parts = {name: value for name, value in reading.items() if isinstance(value, dict)}
    canvas.facts(
        {
            "data set": found.get("id", "not stored"),
            "name": found["name"],
            "revision": found.get("revision"),
            **{name: found[f"n_{name}"] for name in ("bags", "instances", "features")},
            "labels": [f"{entry['label']} ({entry['count']})" for entry in found["label_counts"]],
            **{name: found[f"n_{name}"] or None for name in ("unlabelled", "groups")},
            "tasks": len(found["task_counts"]) or None,
            "external scores": found.get("has_external_scores") or None,
            "encoder": found["feature_space"],
            "format": found["format"],
            "read with": _settings({k: v for k, v in reading.items() if k not in parts}),
            **{f"  {name}": _settings(part) for name, part in parts.items()},
        }
    )
    if "preview" in found:
        _steps(canvas, found["reading"])
        canvas.line()
        bags(canvas, found["preview"])


def datasets(canvas: Canvas, items: list[Json]) -> None:
    counts = ("n_bags", "n_unlabelled", "n_features")
    canvas.listing(items, "id", "name", *counts, "format", "created_at")


def bags(canvas: Canvas, items: list[Json]) -> None:
    optional = ("group", "task", "external_scores")
    canvas.listing(items, "index", "id", "label", "n_instances", optional=optional)


def _steps(canvas: Canvas, reading: Json) -> None:
    if files := reading.get("file_roles"):
        canvas.line()
        rows = ([line["role"], line["count"], _names(line)] for line in files)
        canvas.table(["role", "count", "files"], rows)
    if columns := reading.get("column_roles"):
        canvas.line()
        rows = ([c["table"] or "the bags", c["role"], c["count"], _names(c)] for c in columns)
        canvas.table(["table", "role", "count", "columns"], rows)
    for number, join in enumerate(reading.get("joins", ())):
        if not number:
            canvas.line()
        way = f"by {_JOINED_BY[join['by']]}" if join["to"] == "bags" else f"through {join['to']}"
        left = f"; {join['n_unmatched']} of its entries match none" * bool(join["n_unmatched"])
        canvas.line(
            f"The column {join['column']!r} of {join['table']} reaches {join['n_bags']} bags "
            f"{way}{left}."
        )


def _names(line: Json) -> list[str]:
    return [*line["names"], *["…"] * (line["count"] > len(line["names"]))]


def _settings(reading: Json) -> list[str]:
    return [f"{name}={value!r}" for name, value in reading.items() if value not in (None, [])]
