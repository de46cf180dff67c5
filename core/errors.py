"""The errors that `core` raises."""

from bagshift.tables.errors import (
    MAX_PROBLEMS,
    BagshiftError,
    InputError,
    LimitError,
    quote,
    quote_some,
)

__all__ = [
    "MAX_PROBLEMS",
    "BagshiftError",
    "InputError",
    "LimitError",
    "StoppedError",
    "quote",
    "quote_some",
]


class StoppedError(BagshiftError):
    """A progress callback asked the fit to stop."""

    code = "stopped"
