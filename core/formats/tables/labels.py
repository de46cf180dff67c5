"""The labels that cells stand for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal

from bagshift.tables.cells import WITH_POINT, is_missing, is_placeholder, plain, whole
from core.data.labels import Label, label_key
from core.errors import quote_some
from core.formats.context import Context

_MAY_BE_PLACEHOLDER = re.compile(
    r"unknown|missing|pending|unspecified|not known|[-–—.]|\[[a-z ]+\]"
)
_LISTED = re.compile(r"[;|]|^\[.*,.*\]$")


def clean_labels(counts: Mapping[str, int], context: Context) -> list[Label | None]:
    """Return the label of each distinct cell; those that differ only in form become one."""
    spellings: dict[Label, dict[str, int]] = {}
    keys = [_label_key(cell) for cell in counts]
    if any(map(is_placeholder, counts)):  # Exports that have these also write "Unknown".
        keys = [None if key == "unknown" else key for key in keys]
    # C4.5 ends every row with a full stop.
    stop = "." if all(cell.strip().endswith(".") for cell in counts if cell.strip()) else ""
    for key, (cell, count) in zip(keys, counts.items(), strict=True):
        if key is not None:
            seen = spellings.setdefault(key, {})
            text = " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").split())
            text = text.removesuffix(stop) or text
            seen[text] = seen.get(text, 0) + count
    context.check("max_classes", len(spellings), "distinct labels")
    labels: dict[Label | None, Label | None] = {None: None}
    for key, seen in spellings.items():
        labels[key] = (
            max(seen, key=lambda text: (seen[text], text == key)) if isinstance(key, str) else key
        )
        if isinstance(key, str) and len(seen) > 1:
            context.warn(f"the labels {quote_some(list(seen))} were read as one")
    pairs = zip(counts, keys, strict=True)
    if absent := [cell for cell, key in pairs if key is None and cell.strip() not in ("", "?")]:
        context.warn(f"the label {quote_some(absent)} was read as no label")
    _warn_of_odd_classes([label for label in labels.values() if isinstance(label, str)], context)
    return [labels[key] for key in keys]


def _warn_of_odd_classes(classes: Sequence[str], context: Context) -> None:
    doubtful = [name for name in classes if _MAY_BE_PLACEHOLDER.fullmatch(name.lower())]
    if doubtful and not any("+" in name for name in classes):
        advice = "empty those cells if it stands for no label"
        context.warn(f"the label {quote_some(doubtful)} was read as a class; {advice}")
    parts = {name: frozenset(re.split(r"\s*[;|,/]\s*", name)) for name in classes}
    shared = Counter(parts.values())
    lists = [
        name
        for name, own in parts.items()
        if len(own) > 1 and (_LISTED.search(name) or shared[own] > 1 or own & parts.keys())
    ]
    if lists:
        cause = "a bag has one label, so each was read as a class of its own"
        context.warn(f"the labels {quote_some(lists)} look like lists of several labels; {cause}")


def unify_labels(labels: Sequence[object], context: Context) -> list[object]:
    """Give typed labels one spelling where their text differs only in form."""
    counts = Counter(label for label in labels if isinstance(label, str))
    worded = {text: count for text, count in counts.items() if isinstance(_label_key(text), str)}
    merged = clean_labels(worded, context)
    spelling = dict(zip(worded, merged, strict=True)) if len(set(merged)) < len(merged) else {}
    tidy = {text: unicodedata.normalize("NFC", text).strip() for text in counts} | spelling
    return [tidy[label] if isinstance(label, str) else label for label in labels]


def _label_key(cell: str) -> Label | None:
    text = " ".join(plain(cell).replace("\0", "").casefold().split())
    text = text.removesuffix(".") or text
    # "None" is a grade of severity more often than a missing label.
    if is_missing(text) and text != "none":
        return None
    if WITH_POINT.fullmatch(text := whole(text)):
        return str(Decimal(text.replace(",", ".")).normalize())
    return label_key(text)
