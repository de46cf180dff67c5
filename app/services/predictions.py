"""Predictions, as JSON or as CSV."""

import csv
import io
import json
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from app.requests.bags import take_bags
from app.requests.calls import Call, Context, Result, Served
from app.requests.parsing import parse_request
from app.schemas.predictions import PredictRequest
from app.services.scoring import LIGHT_BAGS, as_rows, score

_HEADER_BYTES = 3000  # nginx refuses a reply whose headers pass 4 KB
_FORMULA_STARTS = ("=", "+", "-", "@")


def predict(context: Context, call: Call) -> Result:
    parsed = parse_request(call, PredictRequest, context.settings, on_loop=context.on_loop)
    fields, served = parsed.fields, context.find_model(parsed.fields.model)
    context.leave_loop_if(len(parsed.bags or ()) > LIGHT_BAGS or fields.indices is not None)
    received = take_bags(context, parsed, served)
    bags = received.bags
    columns, scored = score(
        context, served, bags, n_explained=fields.explain, by=fields.by, record=fields.record
    )
    indices: Sequence[int] = fields.indices or range(len(bags))
    if "bags" in columns:
        columns["bags"] = [[indices[place] for place in own] for own in columns["bags"]]
        indices = [own[0] for own in columns["bags"]]
    accepts_csv = call.headers.get("accept", "").startswith("text/csv")
    if fields.output == "csv" or (fields.output is None and accepts_csv):
        table = _as_csv(served, {"index": indices} | columns)
        headers = _warning_header(received.warnings)
        return Result(table, 200, "text/csv; charset=utf-8", headers, scored=scored)
    columns.setdefault("probabilities", [None] * len(indices))
    reply = {
        "model": served.ref,
        "classes": served.model.classes,
        "predictions": as_rows(columns),
        "warnings": received.warnings,
    }
    return Result(msgspec.json.encode(reply), scored=scored)


def _as_csv(served: Served, columns: dict[str, Any]) -> bytes:
    table = {name: columns[name] for name in ("index", "id", "label")}
    for name, prefix in {"probabilities": "probability", "scores": "score"}.items():
        if name in columns:
            headings = (f"{prefix}_{label}" for label in served.model.classes)
            table |= zip(headings, columns[name].T.tolist(), strict=True)
    if "task" in columns:
        table["task"] = columns["task"]
    if "instances" in columns:
        places = ([str(one["index"]) for one in some] for some in columns["instances"])
        table["instances"] = map(" ".join, places)
    table["model"] = [served.ref] * len(columns["id"])
    for name in ("group", "threshold", "review", "prediction_id"):
        if name in columns:
            table[name] = np.asarray(columns[name], object).tolist()
    if "bags" in columns:
        table["bags"] = (" ".join(map(str, own)) for own in columns["bags"])
    writer = csv.writer(text := io.StringIO())
    writer.writerow(table)
    writer.writerows(map(_inert, row) for row in zip(*table.values(), strict=True))
    return text.getvalue().encode()


def _warning_header(warnings: list[str]) -> dict[str, str]:
    """A table has no place for warnings, so as many as fit go in a header, as ASCII JSON."""
    kept = [warning[: _HEADER_BYTES // 12] for warning in warnings]
    while len(text := json.dumps(kept).replace("\x7f", " ")) > _HEADER_BYTES:
        kept.pop()
    return {"bagshift-warnings": text} if kept else {}


def _inert(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and (cell[0] in "\t\r\n" or cell.lstrip().startswith(_FORMULA_STARTS)):
        return f"'{cell}"
    return cell
