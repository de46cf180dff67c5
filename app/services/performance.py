"""How a version has done in service, from its recorded predictions and their true labels."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.requests.calls import Call, Context, Result, replied
from app.requests.parsing import parse_query
from app.schemas.records import Performance, PerformanceQuery
from app.services.models import find_version
from app.services.records import of_model
from app.storage.record_tables import Prediction
from core.data import Array

_SECONDS = {"hour": 3600, "day": 86_400, "week": 7 * 86_400}
_A_MONDAY = 4 * 86_400

# It imports its mathematics when it runs, in a helper, so that the API process never loads that.


def performance(context: Context, call: Call) -> Result:
    length = _SECONDS[period := parse_query(call, PerformanceQuery).period]
    since = Prediction.created_at - _A_MONDAY
    # SQLite's cast rounds down, but PostgreSQL's to the nearest.
    whole = sa.cast(since if context.database.is_sqlite else sa.func.floor(since), sa.BigInteger)
    start = (whole // length * length + _A_MONDAY).label("start")
    with context.database.read() as session:
        model = find_version(session, call.ref)
        own = of_model(session, model.ref)
        outcomes = _outcomes(session, own, start)
        periods = _volumes(session, own, start, model.summary["classes"])
    for begin, found in periods.items():
        found |= _accuracy(outcomes[outcomes["start"] == begin])
    totals = {
        key: sum(found[key] for found in periods.values())
        for key in ("n_predictions", "n_labelled")
    }
    decline = _decline(outcomes)
    reply = {"model": model.ref, "period": period, "periods": list(periods.values()), **totals}
    return replied(
        Performance.model_validate(reply | {"declining": bool(decline), "decline": decline})
    )


def _volumes(
    session: Session, own: list[Any], start: sa.Label[int], classes: list[Any]
) -> dict[int, dict[str, Any]]:
    totals = sa.func.count(), sa.func.sum(Prediction.confidence)
    query = sa.select(start, Prediction.label, *totals).where(*own)
    rows = defaultdict(list)
    for begin, *row in session.execute(query.group_by("start", Prediction.label).order_by("start")):
        rows[begin].append(row)
    periods = {}
    for begin, found in rows.items():
        labels, counts, confidences = zip(*found, strict=True)
        shares = dict.fromkeys(map(_key, classes), 0.0)
        for label, count in zip(labels, counts, strict=True):
            shares[_key(json.loads(label))] = count / sum(counts)
        periods[begin] = {
            "start": begin,
            "n_predictions": sum(counts),
            "class_shares": shares,
            "mean_confidence": None if None in confidences else sum(confidences) / sum(counts),
        }
    return periods


def _outcomes(session: Session, own: list[Any], start: sa.Label[int]) -> Array:
    """Return the labelled predictions, oldest first. Those of one bag share their `bag`."""
    hit = Prediction.true_label == Prediction.label
    query = sa.select(start, Prediction.created_at, hit, Prediction.bag_id, Prediction.score)
    query = query.where(*own, Prediction.true_label.is_not(None))
    rows = session.execute(query.order_by(Prediction.created_at, Prediction.number))
    # Ids such as "1" come back for other bags, and a score varies a little with its batch.
    bags: dict[object, int] = {}
    found = (
        (
            begin,
            time,
            is_hit,
            place if bag is None else bags.setdefault((bag, f"{score:.4g}", is_hit), place),
        )
        for place, (begin, time, is_hit, bag, score) in enumerate(rows)
    )
    return np.fromiter(found, [("start", "i8"), ("time", "f8"), ("hit", "?"), ("bag", "i8")])


def _accuracy(outcomes: Array) -> dict[str, Any]:
    from core.fit import wilson_interval

    if not len(outcomes):
        return {"n_labelled": 0, "accuracy": None, "low": None, "high": None}
    # A bag that was sent many times is one piece of evidence, however much it weighs in the mean.
    copies = np.unique(outcomes["bag"], return_counts=True)[1]
    accuracy = float(outcomes["hit"].mean())
    low, high = wilson_interval(accuracy, float(copies.sum() ** 2 / (copies**2).sum()))
    return {"n_labelled": len(outcomes), "accuracy": accuracy, "low": low, "high": high}


def _decline(outcomes: Array) -> dict[str, float] | None:
    from core.analysis import find_decline

    firsts = outcomes[outcomes["bag"] == np.arange(len(outcomes))]
    # A request's bags are often sorted by class or by score, which is no order in time.
    shuffled = np.random.default_rng(0).random(len(firsts))
    firsts = firsts[np.lexsort((shuffled, firsts["time"]))]
    if (fall := find_decline(firsts["hit"])) is None:
        return None
    return {"since": firsts["time"][fall.start]} | vars(fall)


def _key(label: object) -> str:
    return label if isinstance(label, str) else json.dumps(label)
