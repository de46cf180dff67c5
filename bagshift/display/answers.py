"""Views of what a model says about bags, and of how it has done in service."""

from bagshift.display.canvas import Canvas, Json, interval, local_time


def predictions(canvas: Canvas, reply: Json) -> None:
    found, classes = reply["predictions"], reply["classes"]
    first = found[0]
    kind = "scores" if first["probabilities"] is None else "probabilities"
    unit = "group" if "bags" in first else "bag"
    extras = [n for n in ("group", "task", "review", "prediction_id") if n in first and n != unit]
    header = [unit, "label", "score" if kind == "scores" else "probability", *extras]
    header += ["instances"] * ("instances" in first)
    rows: list[list[object]] = []
    for index, one in enumerate(found):
        name = next(
            (n for n in (one.get(unit), one["id"]) if n is not None), one.get("bags", index)
        )
        row = [name, one["label"], one[kind][classes.index(one["label"])], *map(one.get, extras)]
        instances = list(map(_instance, one.get("instances", ())))
        if any("place" in entry for entry in one.get("instances", ())):
            # A sentence needs a line of its own.
            rows += [[*([""] * len(row) if n else row), text] for n, text in enumerate(instances)]
        else:
            rows.append([*row, instances][: len(header)])
    canvas.table(header, rows)
    if (threshold := first.get("threshold")) is not None:
        canvas.line(f"This model answers {classes[1]} from a probability of {threshold:.3f} on.")


def evaluation(canvas: Canvas, reply: Json) -> None:
    review = reply.get("review") or {}
    canvas.facts(
        {
            "model": reply["model"],
            "labelled bags": reply["n_bags"],
            "already fitted on": reply.get("n_seen") or None,
            "accuracy": f"{reply['accuracy']:.3f} (95% interval {interval(reply)})",
            "balanced accuracy": reply["balanced_accuracy"],
            "AUC": reply["auc"],
            "calibration error": reply["ece"],
            "answered without review": f"{review['kept']:.0%}" if review else None,
            "error among those": review.get("error"),
        }
    )
    canvas.line()
    header = ["true class", "bags", "recall", "precision", *(f"as {c}" for c in reply["classes"])]
    pairs = zip(reply["per_class"], reply["confusion_matrix"], strict=True)
    names = ("label", "count", "recall", "precision")
    canvas.table(header, ([*map(result.get, names), *counts] for result, counts in pairs))


def drift(canvas: Canvas, reply: Json) -> None:
    canvas.facts({n: reply.get(n) for n in ("model", "reference", "drifted", "score", "threshold")})
    canvas.line(reply["message"])
    if reply["features"]:
        canvas.line()
        rows = ([f["name"] or f["index"], f["kind"], f["shift"]] for f in reply["features"])
        canvas.table(["feature", "what moved", "standard deviations"], rows)


def suggestions(canvas: Canvas, reply: Json) -> None:
    canvas.table(["index", "bag"], ([bag["index"], bag["id"]] for bag in reply["bags"]))


def records(canvas: Canvas, items: list[Json]) -> None:
    canvas.listing(items, "prediction_id", "id", "model", "label", "true_label", "created_at")


def feedback(canvas: Canvas, reply: Json) -> None:
    canvas.facts(
        {
            "labels matched": reply["n_matched"],
            "predictions labelled": reply["n_predictions"],
            "unmatched": reply["unmatched"],
        }
    )


def performance(canvas: Canvas, reply: Json) -> None:
    counts = {name: reply[f"n_{name}"] for name in ("predictions", "labelled")}
    canvas.facts({"model": reply["model"], **counts, "declining": reply["declining"]})
    if fall := reply["decline"]:
        change = f"from {fall['accuracy_before']:.3f} to {fall['accuracy_after']:.3f}"
        canvas.line(f"Accuracy fell {change}, around {local_time(fall['since'])}.", "bold red")
    canvas.line()
    header = ["predictions", "labelled", "accuracy", "95% interval", "confidence", "answers"]
    rows = (
        [
            period["start"][: 16 if reply["period"] == "hour" else 10].replace("T", " "),
            *(period[name] for name in ("n_predictions", "n_labelled", "accuracy")),
            interval(period),
            period["mean_confidence"],
            [f"{label} {share:.0%}" for label, share in period["class_shares"].items()],
        ]
        for period in reply["periods"]
    )
    canvas.table([f"{reply['period']} (UTC)", *header], rows)


def _instance(entry: Json) -> str:
    if "place" in entry:
        return f"{entry['contribution']:+.3f} {entry['place']}"
    place = f" at ({', '.join(f'{x:.7g}' for x in entry['coords'])})" if "coords" in entry else ""
    return f"{entry['index']}{place} {entry['contribution']:+.3f}"
