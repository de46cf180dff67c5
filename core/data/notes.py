"""Slides, and notes of what has been worked out from them, so that no pass is made twice.

A round of labelling changes no instance. So hashes, means and maxima are worked out once, for a
whole data set, and any selection of its bags looks its rows up. With a folder, so do later rounds.
"""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeAlias

import numpy as np

from core.data.arrays import Array, Ints, Matrix
from core.data.bags import Bags, replace

_P = ParamSpec("_P")
_Work: TypeAlias = Callable[Concatenate[Bags, _P], Array]

_LEAST_VALUES = 1 << 22  # a pass over fewer numbers takes no time
_LEAST_A_BAG = 1 << 14  # the notes of smaller bags would be about as large as the bags


@dataclass
class Notes:
    whole: Bags
    folder: Path | None
    maxima: dict[bytes, Array] = field(default_factory=dict)
    """For each codeword that was pooled: every bag's max, about the bags' mean."""
    _known: dict[str, Array] = field(default_factory=dict)

    def recall(self, work: _Work[_P], *args: _P.args, **options: _P.kwargs) -> Array:
        """Return `work(whole, ...)`, whose other arguments must be arrays, numbers or None."""
        digest = hashlib.sha256(repr((self.whole.shape, sorted(options))).encode())
        for value in (*args, *options.values()):
            digest.update(b"none" if value is None else np.asarray(value).tobytes())
        name = f"{work.__name__.strip('_')}-{digest.hexdigest()[:24]}.npy"
        if name not in self._known:
            self._known[name] = self._stored(name, lambda: work(self.whole, *args, **options))
        return self._known[name]

    def _stored(self, name: str, work: Callable[[], Array]) -> Array:
        """Other processes share the folder, and may remove it at any time."""
        if self.folder is None:
            return work()
        with suppress(OSError, ValueError, EOFError):
            return np.asarray(np.load(self.folder / name))
        found, unfinished = work(), self.folder / f"{os.getpid()}-{name}"
        with suppress(OSError):
            self.folder.mkdir(exist_ok=True)
            np.save(unfinished, found)
            unfinished.replace(self.folder / name)
        return found


class NotedBags(Bags):
    """Some `rows` of the bags that have `notes`. Their instances are copied only if read."""

    notes: Notes
    rows: Ints
    _copied: list[Array]

    def __getattr__(self, name: str) -> Any:
        if name != "instances":
            raise AttributeError(name)
        if not self._copied:
            self._copied.append(self.notes.whole.take(self.rows).instances)
        return self._copied[0]

    @property
    def _like(self) -> Matrix:
        if "instances" in vars(self):
            return self.instances
        whole = self.notes.whole
        return np.broadcast_to(whole.dtype.type(0), (self.offsets[-1], whole.n_features))

    def take(self, indices: Sequence[int] | Array) -> Bags:
        if noted_rows(self) is None:
            return super().take(indices)
        hollow = Bags.take(replace(self, instances=np.empty((self.n_instances, 0))), indices)
        chosen = np.asarray(indices)
        return _noted(hollow, self.notes, self.rows[chosen if len(chosen) else slice(0)])

    def runs(self) -> Iterator[Bags]:
        """Yield the instances of these bags in order, as views of the whole."""
        for run in np.split(self.rows, np.flatnonzero(np.diff(self.rows) != 1) + 1):
            yield self.notes.whole.take(run)


def with_notes(bags: Bags, folder: Path | None = None) -> Bags:
    """Give long, dense bags notes. `folder` must belong to just these instances, in this order."""
    values = bags.n_instances * bags.n_features
    is_long = not bags.is_sparse and values > max(_LEAST_VALUES, _LEAST_A_BAG * len(bags))
    if not is_long or noted_rows(bags) is not None:
        return bags
    return _noted(bags, Notes(bags, folder), np.arange(len(bags)))


def noted_rows(bags: Bags) -> NotedBags | None:
    """Return the bags if they have notes, which they lose when they get other instances."""
    return bags if isinstance(bags, NotedBags) and "instances" not in vars(bags) else None


def noted(work: _Work[_P]) -> _Work[_P]:
    """Decorate a function of the instances alone that gives one row for each bag."""

    @wraps(work)
    def look_up(bags: Bags, /, *args: _P.args, **options: _P.kwargs) -> Array:
        if (own := noted_rows(bags)) is None:
            return work(bags, *args, **options)
        return np.asarray(own.notes.recall(work, *args, **options)[own.rows])

    return look_up


def _noted(bags: Bags, notes: Notes, rows: Ints) -> NotedBags:
    made = NotedBags.__new__(NotedBags)
    vars(made).update(vars(bags), notes=notes, rows=rows, _copied=[])
    del made.instances
    return made
