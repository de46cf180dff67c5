"""Checks of an estimator's parameters. None always passes: it means "choose from the data"."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from core.errors import InputError, quote, quote_some

_CODE = "invalid_parameter"


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Require an integer of at least `least`."""
    if value is not None and not (_is_a(value, Integral) and value >= least):
        cause = f"expected an integer of at least {least}, got {quote(value)}"
        raise InputError(f"{name}: {cause}", _CODE)


def check_number(name: str, value: Any, *, zero: bool = False, most: float = 1e30) -> None:
    """Require a number above zero, or with `zero` from zero, and up to `most`."""
    if value is None or (_is_a(value, Real) and 0 <= value <= most and (zero or value > 0)):
        return
    bounds = f"{'of at least' if zero else 'above'} 0 and at most {most:g}"
    raise InputError(f"{name}: expected a number {bounds}, got {quote(value)}", _CODE)


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Require one of `choices`."""
    if value is not None and not (isinstance(value, str) and value in choices):
        raise InputError(
            f"{name}: expected one of {quote_some(choices)}, got {quote(value)}", _CODE
        )


def _is_a(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
