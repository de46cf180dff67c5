"""The commonest request for predictions, decoded in a single pass.

It is `{"model": …, "bags": […]}` with dense bags that have at most an id and a task. Anything
else, sound or not, is declined, and left to the general decoder and its error messages.
"""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
import simdjson

from core.data.arrays import Floats
from core.formats.json.numbers import count_arrays

_MAX_BYTES = 8 << 20
"""The parser keeps its buffers, which are several times the size of the text."""
_MAX_BAGS = 1000  # More would hold up the event loop, on which this decoder runs.
_TEXT_FIELDS = {"id", "task"}
_parsers = threading.local()


@dataclass(frozen=True)
class PlainBag:
    instances: Floats
    fields: dict[str, str]


def plain_request(text: memoryview) -> dict[str, Any] | None:
    """Return the model's reference and a list of `PlainBag`, or None."""
    if len(text) > _MAX_BYTES:
        return None
    if not hasattr(_parsers, "parser"):
        _parsers.parser = simdjson.Parser()
    try:
        request = _parsers.parser.parse(text)
        model, given = request["model"], request["bags"]
        if len(request) != 2 or type(model) is not str or len(given) > _MAX_BAGS:
            return None
        bags = [_plain_bag(bag) for bag in given]
    except (ValueError, TypeError, KeyError, AttributeError, RuntimeError):
        return None
    # as_buffer flattens what it meets, so no list may be left over: none hides among the numbers.
    if count_arrays(text) != 1 + sum(1 + len(bag.instances) for bag in bags):
        return None
    return {"model": model, "bags": bags}


def _plain_bag(bag: Any) -> PlainBag:
    fields: dict[str, Any] = {}
    if isinstance(bag, simdjson.Object):
        fields = {name: bag[name] for name in _TEXT_FIELDS.intersection(bag.keys())}
        if len(bag) != len(fields) + 1 or any(type(value) is not str for value in fields.values()):
            raise ValueError("other fields")
        bag = bag["instances"]
    values = np.frombuffer(bag.as_buffer(of_type="d"), np.float64)
    (width,) = set(map(len, bag))
    if not width:
        raise ValueError("no features")
    return PlainBag(values.reshape(len(bag), width), fields)
