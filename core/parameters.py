"""Checks of an estimator's parameters. None always passes: it means "choose from the data"."""

from collections.abc import Sequence
from numbers import Integral, Real

from core.errors import InputError, quote, quote_some

_CODE = "invalid_parameter"


def check_count(name: str, value: object, least: int = 1) -> None:
    """Require an integer of at least `least`."""
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if value is not None and not (is_integer and int(value) >= least):  # type: ignore[call-overload]
        cause = f"expected an integer of at least {least}, got {quote(value)}"
        raise InputError(f"{name}: {cause}", _CODE)


def check_number(name: str, value: object, *, zero: bool = False, most: float = 1e30) -> None:
    """Require a number above zero, or with `zero` from zero, and up to `most`."""
    if value is None:
        return
    if isinstance(value, Real) and not isinstance(value, bool):
        if (not value < 0 if zero else not value <= 0) and value <= most:
            return
    bounds = f"{'of at least' if zero else 'above'} 0 and at most {most:g}"
    raise InputError(f"{name}: expected a number {bounds}, got {quote(value)}", _CODE)


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Require one of `choices`."""
    if value is not None and not (isinstance(value, str) and value in choices):
        raise InputError(
            f"{name}: expected one of {quote_some(choices)}, got {quote(value)}", _CODE
        )
