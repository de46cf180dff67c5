"""What the text of a cell stands for: a number, a missing value, an id or a label."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from core.data.labels import Label, label_key
from core.errors import quote_some
from core.formats.context import Context

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
BOOLEANS = {"true": 1.0, "false": 0.0}

# What TCGA, the GDC, cBioPortal, databases and spreadsheets write where there is no value.
_PLACEHOLDER = re.compile(
    r"'?-{2,}|\[(not [a-z ]+|unknown|discrepancy|pending|completed|missing|redacted|n/?a)\]|"
    r"not[ _](available|reported|applicable|evaluated|assessed|performed|allowed to collect)|"
    r"n\.a\.?|\\n|#(ref!|value!|div/0!|name\?|num!|null!)"
)
_MAY_BE_PLACEHOLDER = re.compile(
    r"unknown|missing|pending|unspecified|not known|[-–—.]|\[[a-z ]+\]"
)
_LISTED = re.compile(r"[;|]|^\[.*,.*\]$")
_NUMBER = re.compile(r"[+-]?(\d[\d.,' ]*|[.,]\d+)([eE][+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)
_DECORATED = re.compile(r"[^\w#]{0,3}\d[\d.,' ]*[^\d_]{0,5}")
_WITH_POINT = re.compile(r"[+-]?(0|[1-9]\d{0,17})[.,]\d{0,30}([eE][+-]?\d\d?)?")
# "007" is a code, and so is a number too long for a double.
_QUANTITY = re.compile(r"[+-]?((0|[1-9]\d{0,14})([.,]\d*)?|[.,]\d+)(e[+-]?\d\d?)?")
_FRACTION = re.compile(r"[.,]|[eE]-")


def cell_text(value: object) -> str:
    """Write a typed value as a cell of text; a null or NaN is an empty one."""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:  # A binary id, which must stay apart from the others.
            return value.hex()
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    return "" if value is None else str(value)


def plain(cell: str) -> str:
    """Undo typography: outer spaces, full-width digits, no-break spaces, the long minus."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")
    return cell.strip()


def is_missing(cell: str) -> bool:
    return plain(cell).lower() in MISSING or is_placeholder(cell)


def is_placeholder(cell: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(plain(cell).lower()))


def is_number(cell: str) -> bool:
    """Whether a cell is a number in some country's spelling."""
    text = plain(cell)
    return bool(_NUMBER.fullmatch(text)) or text.lower() in BOOLEANS


def is_word(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def holds_text(column: Iterable[str]) -> bool:
    """Whether a column has words and nothing like a number, not even "12 mm" or "45%"."""
    filled = [plain(cell) for cell in column if not is_missing(cell)]
    return bool(filled) and not any(is_number(c) or _DECORATED.fullmatch(c) for c in filled)


def holds_keys(column: Iterable[str]) -> bool:
    """Whether a column could hold ids or labels, because it has no fractions."""
    numbers = (plain(cell) for cell in column if is_number(cell))
    return not any(_FRACTION.search(whole(text)) for text in numbers)


def clean_ids(cells: Sequence[str]) -> list[str | None]:
    """Spell ids, groups or tasks. "007" stays apart from "7"; "7.0" is "7" among integers."""
    ids = [unicodedata.normalize("NFC", cell).strip().strip("\0") for cell in cells]
    if holds_keys(ids):
        ids = [whole(text) for text in ids]
    return [None if text in ("", "?") else text for text in ids]


def attribute_values(cells: Sequence[str]) -> list[str | float | bool | None]:
    """Type a column as a whole: numbers or booleans if all its cells are, and otherwise text."""
    texts = [
        None if is_missing(cell) and cell.strip().lower() != "none" else cell for cell in cells
    ]
    filled = {text: plain(text).lower() for text in texts if text is not None}
    typed: dict[str | None, str | float | bool]
    if all(_QUANTITY.fullmatch(text) for text in filled.values()):
        typed = {cell: float(text.replace(",", ".")) for cell, text in filled.items()}
    elif all(text in BOOLEANS for text in filled.values()):
        typed = {cell: text == "true" for cell, text in filled.items()}
    else:
        typed = {cell: unicodedata.normalize("NFC", cell).strip() for cell in filled}
    return [typed.get(text) for text in texts]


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
    if _WITH_POINT.fullmatch(text := whole(text)):
        return str(Decimal(text.replace(",", ".")).normalize())
    return label_key(text)


def whole(text: str) -> str:
    """Drop the point of a whole number, as in "7.0" or "7.000e+00"."""
    if _WITH_POINT.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        if number == number.to_integral_value():
            return str(int(number))
    return text
