"""The service's replies, as tables for people."""

from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from app.commands.screen import Screen

Reply: TypeAlias = dict[str, Any]

_ESTIMATES = {"source": "source", "target_only": "target only", "dtc": "DTC", "adapted": "adapted"}
_VERDICT_STYLES = {"helped": "bold green", "worse": "bold red"}


def dataset(screen: "Screen", found: Reply) -> None:
    counts = [f"{entry['label']} ({entry['count']})" for entry in found["label_counts"]]
    reading = {name: value for name, value in found["reading"].items() if value not in (None, [])}
    parts = {name: value for name, value in reading.items() if isinstance(value, dict)}
    screen.facts(
        {
            "data set": found["id"],
            "name": found["name"],
            **{name: found[f"n_{name}"] for name in ("bags", "instances", "features")},
            "labels": counts,
            **{name: found[f"n_{name}"] or None for name in ("unlabelled", "groups")},
            "tasks": len(found["task_counts"]) or None,
            "encoder": found["feature_space"],
            "format": found["format"],
            "read with": _settings({k: v for k, v in reading.items() if k not in parts}),
            **{f"  {name}": _settings(part) for name, part in parts.items()},
        }
    )


def datasets(screen: "Screen", page: Reply) -> None:
    _listing(screen, page, "id", "name", "n_bags", "n_unlabelled", "n_features", "format")


def model(screen: "Screen", found: Reply) -> None:
    names = ("aliases", "description", "classes", "n_features", "feature_space", "tasks", "method")
    screen.facts(
        {
            "model": found["ref"],
            **{_title(name): found[name] for name in names},
            "adapted from": [ancestor["ref"] for ancestor in found["lineage"]],
            "created": _time(found["created_at"]),
        }
    )
    if found["report"]:
        _report(screen, found["report"])


def models(screen: "Screen", page: Reply) -> None:
    _listing(screen, page, "ref", "aliases", "method", "source", "verdict")


def job(screen: "Screen", found: Reply) -> None:
    progress = f"{found['progress']:.0%}" if found["status"] == "running" else None
    names = ("model", "source", "method", "error")
    facts = {"job": found["id"], "status": found["status"], "progress": progress}
    screen.facts(facts | {"data set": found["dataset"]} | {name: found[name] for name in names})
    if found["report"]:
        _report(screen, found["report"])


def jobs(screen: "Screen", page: Reply) -> None:
    _listing(screen, page, "id", "kind", "status", "name", "model")


def predictions(screen: "Screen", reply: Reply) -> None:
    first = reply["predictions"][0]
    kind = "scores" if first["probabilities"] is None else "probabilities"
    extras = [name for name in ("task", "instances") if name in first]
    rows = []
    for index, found in enumerate(reply["predictions"]):
        shown = found | {"instances": [_instance(entry) for entry in found.get("instances", ())]}
        name = index if found["id"] is None else found["id"]
        rows.append([name, found["label"], max(found[kind]), *map(shown.get, extras)])
    screen.table(["bag", "label", "score" if kind == "scores" else "probability", *extras], rows)
    screen.note(f"Predicted by {reply['model']}.")


def evaluation(screen: "Screen", reply: Reply) -> None:
    screen.facts(
        {
            "model": reply["model"],
            "labelled bags": reply["n_bags"],
            "accuracy": f"{reply['accuracy']:.3f} (95% interval {_interval(reply)})",
            "balanced accuracy": reply["balanced_accuracy"],
            "AUC": reply["auc"],
            "calibration error": reply["ece"],
        }
    )
    screen.line()
    header = ["true class", "bags", "recall", "precision", *(f"as {c}" for c in reply["classes"])]
    pairs = zip(reply["per_class"], reply["confusion_matrix"], strict=True)
    names = ("label", "count", "recall", "precision")
    screen.table(header, ([*map(result.get, names), *counts] for result, counts in pairs))


def drift(screen: "Screen", reply: Reply) -> None:
    screen.facts({name: reply[name] for name in ("model", "drifted", "score", "threshold")})
    screen.line(reply["message"])
    if reply["features"]:
        screen.line()
        rows = ([f["name"] or f["index"], f["kind"], f["shift"]] for f in reply["features"])
        screen.table(["feature", "what moved", "standard deviations"], rows)


def suggestions(screen: "Screen", reply: Reply) -> None:
    screen.table(["index", "bag"], ([bag["index"], bag["id"]] for bag in reply["bags"]))


def _report(screen: "Screen", report: Reply) -> None:
    screen.line()
    used = {
        name: f"{value:.4g}" if isinstance(value, float) else value
        for name, value in (report.get("params") or {}).items()
        if value is not None
    }
    screen.facts({"params": used} | {name: report.get(name) for name in ("converged", "threshold")})
    if estimates := report.get("estimates"):
        screen.line()
        rows = (
            [
                _ESTIMATES.get(name, name),
                e["accuracy"],
                _interval(e),
                e.get("balanced_accuracy"),
                e.get("auc"),
            ]
            for name, e in estimates.items()
            if e
        )
        screen.table(["on held-out bags", "accuracy", "95% interval", "balanced", "AUC"], rows)
    if verdict := report.get("verdict"):
        screen.line()
        screen.line(f"verdict: {verdict}", _VERDICT_STYLES.get(verdict, "bold"))
        screen.line(report.get("advice") or "")


def _listing(screen: "Screen", page: Reply, *names: str) -> None:
    rows = ([*map(item.get, names), _time(item["created_at"])] for item in page["items"])
    screen.table([*map(_title, names), "created"], rows)


def _title(name: str) -> str:
    return name.removeprefix("n_").replace("_", " ")


def _settings(reading: Reply) -> list[str]:
    return [f"{name}={value!r}" for name, value in reading.items() if value not in (None, [])]


def _interval(estimate: Reply) -> str:
    return f"{estimate['low']:.3f} to {estimate['high']:.3f}"


def _instance(entry: Reply) -> str:
    place = f" at ({', '.join(f'{x:.10g}' for x in entry['coords'])})" if "coords" in entry else ""
    return f"{entry['index']}{place} {entry['contribution']:+.3f}"


def _time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"
