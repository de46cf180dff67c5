"""A version's model card, in Markdown. All that users wrote is escaped, and so stays text."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from app.schemas.common import Paging
from app.schemas.models import ModelInfo
from app.services.aliases import list_history
from app.services.models import find_version, model_info
from app.storage.database import Database

_MARKUP = re.compile(
    r"[\\`*\[\]|~#$!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )"
)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_OPERATING_POINT = ("threshold", "review", "calibration")
_ESTIMATED = {"adapted": "this version", "source": "its source", "target_only": "the labels alone"}
_MOST_EVENTS = 200  # the rest are in the history's own pages


def model_card(database: Database, ref: str) -> str:
    with database.read() as session:
        row = find_version(session, ref, with_details=True)
        model = model_info(session, row)
    report = model.report or {}
    history = list_history(database, model.name, Paging(limit=_MOST_EVENTS))
    events = _table(
        ["time", "action", "alias", "version", "before", "by", "reason"],
        (
            (
                one.created_at,
                one.action.replace("_", " "),
                one.alias,
                one.version,
                one.previous_version,
                one.actor,
                one.reason,
            )
            for one in history.items
        ),
    )
    sections = {
        "The model": _facts(_overview(model)),
        "Lineage": _lineage(model),
        "Data": _data(model, row.details.get("data")),
        "Method": _facts({"method": model.method, **_mapping(report.get("params"))}),
        "Estimates": _estimates(report),
        "Operating point": _operating_point(model, report),
        "Warnings": "\n".join(f"- {_text(one)}" for one in _listed(report.get("warnings")))
        or "None.",
        "History": events + (f"\n\nThese are the latest {_MOST_EVENTS}." if history.next else ""),
    }
    parts = [f"# {_text(model.ref)}", _text(model.description or "")]
    parts += [f"## {title}\n\n{body}" for title, body in sections.items()]
    return "\n\n".join(filter(None, parts)) + "\n"


def _overview(model: ModelInfo) -> dict[str, Any]:
    return {
        "created": model.created_at,
        "aliases": model.aliases,
        "classes": model.classes,
        "features": model.n_features or "any number",
        "encoder": model.feature_space,
        "external scores needed": model.external or "no",
        "codewords": model.n_codewords,
        "tasks": model.tasks,
        "job": model.job,
    }


def _lineage(model: ModelInfo) -> str:
    if not model.lineage:
        return "It has no known source."
    rows = (
        (
            one.ref,
            one.method,
            one.dataset,
            one.revision,
            one.n_labels,
            (one.estimate or {}).get("accuracy"),
        )
        for one in model.lineage
    )
    return _table(
        ["ancestor, nearest first", "method", "data set", "revision", "labels", "accuracy"], rows
    )


def _data(model: ModelInfo, counts: dict[str, Any] | None) -> str:
    source = {"data set": model.dataset, "revision": model.revision, "labels": model.n_labels}
    if counts is None:
        return _facts(source) if any(source.values()) else "Its data was not recorded."
    totals = {name[2:]: count for name, count in counts.items() if name.startswith("n_")}
    labels = ((one["label"], one["count"]) for one in counts["label_counts"])
    return "\n\n".join(filter(None, [_facts(source | totals), _table(["label", "bags"], labels)]))


def _estimates(report: dict[str, Any]) -> str:
    names = ("accuracy", "low", "high", "balanced_accuracy", "auc")
    rows = [
        (_ESTIMATED.get(whose, whose), *map(_mapping(found).get, names))
        for whose, found in _mapping(report.get("estimates")).items()
        if found
    ]
    header = ["on held-out bags", "accuracy", "95% from", "to", "balanced accuracy", "AUC"]
    table = _table(header, rows) or "No accuracy was estimated when it was made."
    told = {name: report.get(name) for name in ("verdict", "advice", "difference", "n_seen")}
    return "\n\n".join(filter(None, [table, _facts(told)]))


def _operating_point(model: ModelInfo, report: dict[str, Any]) -> str:
    chances = "It gives calibrated probabilities." if model.calibrated else "It was not calibrated."
    rule = "" if report.get("threshold") else " No threshold was set: the highest score decides."
    facts = _facts({name: report.get(name) for name in _OPERATING_POINT})
    return f"{chances}{rule}\n\n{facts}".strip()


def _facts(facts: dict[str, Any]) -> str:
    shown = ((name, value) for name, value in facts.items() if value not in (None, [], {}))
    return "\n".join(f"- {_text(name)}: {_text(value)}" for name, value in shown)


def _table(header: list[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [list(map(_text, row)) for row in rows]
    lines = lines and [header, ["---"] * len(header), *lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{_text(k)} {_text(v)}" for k, v in value.items() if v is not None)
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S} UTC"
    if isinstance(value, float | int) or value is None:
        return f"{value:.3g}" if isinstance(value, float) else "" if value is None else str(value)
    printable = "".join(sign if sign.isprintable() else " " for sign in str(value)).strip()
    return _MARKUP.sub(r"\\\g<0>", printable).translate(_ENTITIES)


# An imported model's report is whatever its file says.


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
