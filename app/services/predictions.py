"""Predictions, as JSON or as CSV."""

import csv
import io
import json
from typing import Any

import msgspec
import numpy as np

from app.requests.bags import ReceivedBags, take_bags
from app.requests.calls import Call, Context, Result, Served
from app.requests.parsing import ParsedRequest, parse_request
from app.schemas.predictions import PredictRequest
from core.data import Bags, Ints, Label
from core.errors import InputError
from core.model import Model, align, class_scores, explain, task_places

_HEADER_BYTES = 3000
_FORMULA_STARTS = ("=", "+", "-", "@")


def predict(context: Context, call: Call) -> Result:
    parsed = parse_request(call, PredictRequest, context.settings)
    served = context.find_model(parsed.fields.model)
    return answer(parsed, served, take_bags(context, parsed, served))


def answer(parsed: ParsedRequest[PredictRequest], served: Served, received: ReceivedBags) -> Result:
    fields, bags = parsed.fields, received.bags
    if fields.indices is not None:
        if max(fields.indices) >= len(bags):
            raise InputError(f"indices: there is no bag {max(fields.indices)} among {len(bags)}")
        if len(set(fields.indices)) < len(fields.indices):
            raise InputError("indices: a bag is named more than once")
        bags = bags.take(fields.indices)
    model, bags = align(served.model, bags, served.owner)
    predictions = _predictions(model, bags, fields.explain)
    accepts_csv = parsed.call.headers.get("accept", "").startswith("text/csv")
    if fields.output == "csv" or (fields.output is None and accepts_csv):
        table = _as_csv(served.ref, model.classes, predictions, fields.indices)
        headers = _warning_header(received.warnings)
        return Result(table, 200, "text/csv; charset=utf-8", headers, n_scored=len(bags))
    reply = {
        "model": served.ref,
        "classes": model.classes,
        "predictions": predictions,
        "warnings": received.warnings,
    }
    return Result(msgspec.json.encode(reply), n_scored=len(bags))


def _predictions(model: Model, bags: Bags, n_explained: int | None) -> list[dict[str, Any]]:
    scores = class_scores(model, bags)
    chosen = scores.argmax(axis=1)
    nothing = [None] * len(bags)
    calibration = model.calibration
    probabilities = calibration.probabilities(scores).tolist() if calibration else nothing
    columns = bags.ids or nothing, chosen.tolist(), scores.tolist(), probabilities
    predictions = [
        {"id": bag_id, "label": model.classes[best], "scores": own, "probabilities": chances}
        for bag_id, best, own, chances in zip(*columns, strict=True)
    ]
    if model.tasks is not None:
        for prediction, place in zip(predictions, task_places(model, bags), strict=True):
            prediction["task"] = model.tasks.names[place] if place >= 0 else None
    if n_explained:
        _add_explanations(predictions, model, bags, chosen, n_explained)
    return predictions


def _add_explanations(
    predictions: list[dict[str, Any]], model: Model, bags: Bags, chosen: Ints, count: int
) -> None:
    for index, (shares, baseline) in enumerate(explain(model, bags, chosen)):
        top = np.argsort(-shares, kind="stable")[: min(count, len(shares))]
        instances = [
            {"index": place, "contribution": share}
            for place, share in zip(top.tolist(), shares[top].tolist(), strict=True)
        ]
        if bags.coords is not None:
            places = bags.coords[bags.offsets[index] + top].tolist()
            for instance, coords in zip(instances, places, strict=True):
                instance["coords"] = coords
        predictions[index] |= {"instances": instances, "baseline": baseline}


def _as_csv(
    ref: str,
    classes: tuple[Label, ...],
    predictions: list[dict[str, Any]],
    indices: list[int] | None,
) -> bytes:
    first = predictions[0]
    header = ["index", "id", "label"]
    header += [f"probability_{label}" for label in classes if first["probabilities"]]
    header += [f"score_{label}" for label in classes]
    header += [name for name in ("task", "instances") if name in first]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*header, "model"])
    for index, found in zip(indices or range(len(predictions)), predictions, strict=True):
        row = [
            index,
            found["id"],
            found["label"],
            *(found["probabilities"] or ()),
            *found["scores"],
        ]
        if "task" in found:
            row.append(found["task"])
        if "instances" in found:
            row.append(" ".join(str(instance["index"]) for instance in found["instances"]))
        writer.writerow([*map(_inert, row), ref])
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
