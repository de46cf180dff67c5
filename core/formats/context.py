"""What the readers share while one file is read, and the unchecked bags that they return."""

import errno
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import IO, Any, TypeAlias

from core.data.arrays import Array, Matrix
from core.data.bags import Bags
from core.data.fields import BAG_FIELDS
from core.errors import MAX_PROBLEMS, BagshiftError, InputError, LimitError, quote
from core.formats.options import Limits, ReadOptions
from core.model.form import Model

File: TypeAlias = IO[bytes]
"""An open file that can seek."""

ROLES = {"bag" if entry.name == "id" else entry.name: entry for entry in BAG_FIELDS}
"""The per-bag fields, by the role of the column or variable that fills each."""
SCORES = "external_scores"
NAMED_ROLES = tuple(role for role, entry in ROLES.items() if entry.is_named)
"""The roles that give each bag a dict."""
KEY_ROLES = tuple(role for role in ROLES if role not in (SCORES, *NAMED_ROLES))
"""The roles that one column of names fills; the bag's is the first."""

_FREELY_UNPACKED = 256 << 20  # Honest files of zeros pack a thousandfold; this much does no harm.
_MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.EROFS, errno.EACCES}


class NoInstancesError(InputError):
    """A file is sound but has no instances, as for a slide without tissue."""

    code = "empty_bag"


@dataclass
class Draft:
    """The arguments of `Bags`, before they are checked. NaN stands for a missing value."""

    instances: Matrix
    offsets: Array | None = None
    per_bag: dict[str, Sequence[Any]] = field(default_factory=dict)
    """For some of `ROLES`, a value or None for each bag."""
    coords: Array | None = None
    feature_names: Sequence[Any] | None = None
    feature_space: str | None = None
    patch_size: float | None = None

    @property
    def n_bags(self) -> int:
        return int(self.instances.shape[0]) if self.offsets is None else len(self.offsets) - 1

    def to_bags(self, limits: Limits) -> Bags:
        check_lengths({**self.per_bag, "feature": self.feature_names or ()}, limits)
        given = vars(self).copy()
        per_bag = {ROLES[role].plural: values for role, values in given.pop("per_bag").items()}
        return Bags(**given, **per_bag)


def check_lengths(fields: Mapping[str, Sequence[Any]], limits: Limits) -> None:
    """Refuse overlong names, and a bag with more scores, attributes or outcomes than is allowed."""
    for role, values in fields.items():
        for value in values:
            if isinstance(value, str) and len(value) > limits.max_name_length:
                cause = f"{len(value):,} characters, but the limit max_name_length is"
                raise LimitError(f"{role} {quote(value)}: {cause} {limits.max_name_length:,}")
            if isinstance(value, list | tuple | dict) and len(value) > limits.max_classes:
                cause = f"a bag has {len(value):,}, but the limit max_classes is"
                raise LimitError(f"{role}: {cause} {limits.max_classes:,}")
            if isinstance(value, dict):
                check_lengths({role: [*value, *value.values()]}, limits)


def given(per_bag: Mapping[str, list[Any]]) -> dict[str, Sequence[Any]]:
    """Keep the fields for which some bag has a value."""
    return {role: values for role, values in per_bag.items() if values.count(None) < len(values)}


@dataclass
class Context:
    """The options of one reading, and what the reply will say about it."""

    options: ReadOptions
    limits: Limits
    model: Model | None = None
    has_tables: bool = False
    """Whether tables of labels come with the bags."""
    is_bag: bool = False
    """Whether the file is one of several, each of them a bag."""
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    """The code of each problem found so far."""
    spent: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The bytes out of and into each kind of packing, the outermost first."""

    @property
    def accepts_missing(self) -> bool:
        remembered = self.model is not None and self.model.medians is not None
        return self.options.missing == "median" or remembered

    @property
    def width(self) -> int | None:
        """The number of features that the user or the model expects."""
        return self.options.n_features or (self.model.n_features if self.model else 0) or None

    def wanted(self, role: str) -> str | None:
        """Return the column that the options name for a role."""
        return getattr(self.options, f"{role}_column", None)

    def inner(self, **changes: Any) -> "Context":
        """Return a context for a file within this one; the two share what they may unpack."""
        return replace(self, details={}, warnings=[], problems={}, **changes)

    def warn(self, message: str) -> None:
        if message not in self.warnings and len(self.warnings) < MAX_PROBLEMS:
            self.warnings.append(message)

    def show(self, step: str, names: Sequence[object], most: int, **facts: object) -> None:
        """Add a line to the preview: these files or columns had the role that `facts` give."""
        if names:
            line = facts | {"count": len(names), "names": list(names[:most])}
            self.details.setdefault(step, []).append(line)

    def report(self, problem: str, code: str = "invalid_input") -> None:
        """Note a problem and read on, so that the user hears of them all at once."""
        self.problems[problem] = code
        if len(self.problems) >= MAX_PROBLEMS:
            self.raise_problems()

    def raise_problems(self) -> None:
        if self.problems:
            raise InputError(list(self.problems), next(iter(self.problems.values())))

    @contextmanager
    def part(self, name: str, *, lenient: bool = False) -> Iterator[None]:
        """Report the faults of one part of the input under its name, or only warn, and read on."""
        prefix = f"{name}: " if name else ""
        try:
            yield
        except LimitError as error:
            raise LimitError([prefix + problem for problem in error.problems]) from None
        except InputError as error:
            if lenient:
                self.warn(f"{name} was not read: {error.problems[0]}")
            for problem in () if lenient else error.problems:
                self.report(prefix + problem, error.code)

    def check(self, limit: str, amount: int, what: str) -> None:
        """Refuse an amount that is above the limit of that name."""
        if amount > (most := getattr(self.limits, limit)):
            raise LimitError(f"{what}: {amount:,}, but the limit {limit} is {most:,}")

    def spend(self, packing: str, unpacked: int, packed: int) -> None:
        """Count bytes that are about to be unpacked, and the bytes that they come from."""
        total, source = self.spent.get(packing, (0, 0))
        total, source = self.spent[packing] = total + unpacked, source + packed
        self.check("max_unpacked_bytes", total, "bytes unpacked")
        if total > _FREELY_UNPACKED:
            ratio = total // max(1, min(source, next(iter(self.spent.values()))[1]))
            self.check("max_unpack_ratio", ratio, "bytes unpacked for each byte of the file")


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Report whatever a parser raises as damage to the file; the machine's own faults pass."""
    try:
        yield
    except (BagshiftError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in a parser written in Rust is not an Exception.
        number = error.errno if isinstance(error, OSError) else None
        if number in _MACHINE_FAULTS:
            raise
        if isinstance(error, MemoryError) or number == errno.ENOMEM:
            raise LimitError(f"the {kind} file needs more memory than there is") from None
        cause = ascii(str(error)[:200] or type(error).__name__)[1:-1]
        raise InputError(f"the {kind} file is damaged: {cause}", "corrupt_file") from error
