"""The view of a job's report: what was tested on what, and what to do next."""

from bagshift.display.canvas import Canvas, Json, interval

_ESTIMATES = {"start": "before all rounds", "dtc": "DTC"}
_DIFFERENCES = {
    "difference": "gain over the source",
    "difference_from_start": "gain over all rounds",
    "difference_from_external": "against keeping the external scores",
}
_VERDICT_STYLES = {"helped": "bold green", "worse": "bold red", "unverified": "bold yellow"}


def report(canvas: Canvas, found: Json) -> None:
    canvas.line()
    used = {
        name: f"{value:.4g}" if isinstance(value, float) else value
        for name, value in (found.get("params") or {}).items()
        if value is not None
    }
    canvas.facts(
        {
            "params": used,
            "converged": found.get("converged"),
            "labelled bags": _labels(found),
            "started from": found.get("started_from"),
            "threshold": _threshold(found.get("threshold")),
            "review": _review(found.get("review")),
        }
    )
    if estimates := found.get("estimates"):
        _estimates(canvas, estimates)
        canvas.line()
        canvas.facts({title: _gain(found.get(name)) for name, title in _DIFFERENCES.items()})
    elif changes := found.get("changes"):
        _changes(canvas, changes, found["classes"])
    if verdict := found.get("verdict"):
        canvas.line()
        canvas.line(f"verdict: {verdict}", _VERDICT_STYLES.get(verdict, "bold"))
        canvas.line(found.get("advice") or "")
    if bags := found.get("to_label"):
        canvas.line()
        canvas.table(["index", "to label"], ([bag["index"], bag["id"]] for bag in bags))


def _labels(found: Json) -> str | None:
    if "n_labels" not in found:
        return None
    parts = [str(found["n_labels"])]
    if found.get("n_seen"):
        parts.append(f"the source had already been fitted on {found['n_seen']}")
    if found["n_labels"] and "n_tested" in found:
        parts.append(f"{found['n_tested']} tested this model, each held out")
    return "; ".join(parts)


def _estimates(canvas: Canvas, estimates: Json) -> None:
    canvas.line()
    rows = (
        [
            _ESTIMATES.get(name, name.replace("_", " ")),
            found["accuracy"],
            interval(found),
            found.get("balanced_accuracy"),
            found.get("auc"),
        ]
        for name, found in estimates.items()
        if found
    )
    canvas.table(["on held-out bags", "accuracy", "95% interval", "balanced", "AUC"], rows)


def _gain(difference: Json | None) -> str | None:
    if not difference:
        return None
    low, high = 100 * difference["low"], 100 * difference["high"]
    return f"between {low:+.1f} and {high:+.1f} points"


def _changes(canvas: Canvas, changes: Json, classes: list[object]) -> None:
    canvas.line()
    counts = f"{changes['n_changed']} of the {changes['n_bags']} unlabelled bags"
    canvas.line(f"The answer changed for {counts}.")
    shares = zip(classes, changes["source_shares"], changes["adapted_shares"], strict=False)
    rows = ([label, f"{before:.0%}", f"{after:.0%}"] for label, before, after in shares)
    canvas.table(["share of the answers", "source", "adapted"], rows)


def _threshold(threshold: Json | None) -> str | None:
    if not threshold:
        return None
    shares = ((name, threshold.get(name)) for name in ("probability", "recall", "specificity"))
    text = ", ".join(f"{name} {share:.3f}" for name, share in shares if share is not None)
    return text + _assurance(threshold)


def _review(review: Json | None) -> str | None:
    if not review:
        return None
    if review["min_probability"] is None:
        return "every bag goes to a person"
    return (
        f"bags below a probability of {review['min_probability']:.3f} go to a person; "
        f"{review['kept']:.0%} are answered, with an error of {review['error']:.3f}"
    ) + _assurance(review)


def _assurance(outcome: Json) -> str:
    return " (assured)" if outcome.get("assured") else " (an estimate)"
