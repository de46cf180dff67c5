"""What the readers share while one file is read, and the unchecked bags that they return."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from core.arrays import Array, Matrix
from core.errors import MAX_PROBLEMS, BagshiftError, InputError, LimitError
from core.formats.options import Limits, ReadOptions
from core.model import Model

_NO_ROOM = {"ENOSPC", "EDQUOT", "EMFILE", "ENFILE", "EFBIG", "EROFS", "EACCES"}


@dataclass
class Draft:
    """The arguments of `Bags`, before they are checked. NaN stands for a missing value."""

    instances: Matrix
    offsets: Array | None = None
    labels: Sequence[Any] | Array | None = None
    ids: Sequence[Any] | Array | None = None
    groups: Sequence[Any] | Array | None = None
    tasks: Sequence[Any] | Array | None = None
    coords: Array | None = None
    feature_names: Sequence[Any] | Array | None = None
    feature_space: str | None = None

    @property
    def n_bags(self) -> int:
        return int(self.instances.shape[0]) if self.offsets is None else len(self.offsets) - 1


@dataclass
class Context:
    """The options of one reading, and what the reply will say about it."""

    options: ReadOptions
    limits: Limits
    model: Model | None = None
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    unpacked: int = 0

    @property
    def accepts_missing(self) -> bool:
        remembered = self.model is not None and self.model.medians is not None
        return self.options.missing == "median" or remembered

    @property
    def width(self) -> int | None:
        """The number of features that the user or the model expects."""
        return self.options.n_features or (self.model.n_features if self.model else None)

    @property
    def room(self) -> int:
        """How many more bytes may be unpacked."""
        return self.limits.max_unpacked_bytes - self.unpacked

    def warn(self, message: str) -> None:
        if message not in self.warnings and len(self.warnings) < MAX_PROBLEMS:
            self.warnings.append(message)

    def check(self, limit: str, amount: int, what: str) -> None:
        """Refuse an amount that is above the limit of that name."""
        if amount > (most := getattr(self.limits, limit)):
            raise LimitError(f"{what}: {amount:,}, but the limit {limit} is {most:,}")

    def spend(self, n_bytes: int) -> None:
        """Count bytes that are about to be unpacked."""
        self.unpacked += n_bytes
        self.check("max_unpacked_bytes", self.unpacked, "bytes unpacked")


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Report whatever a parser raises as damage to the file; the machine's own faults pass."""
    import errno

    try:
        yield
    except BagshiftError:
        raise
    except MemoryError:
        raise LimitError(f"the {kind} file needs more memory than there is") from None
    except Exception as error:
        if isinstance(error, OSError) and errno.errorcode.get(error.errno or 0) in _NO_ROOM:
            raise
        cause = ascii(str(error)[:200] or type(error).__name__)[1:-1]
        raise InputError(f"not a sound {kind} file: {cause}", "corrupt_file") from error
