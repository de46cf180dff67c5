"""Which bags a model has seen, and where a new round must start so that it can be tested.

Nothing that is scored through a model is held out from that model's own labels. So a round whose
bags include those of the last goes back to the last ancestor that saw none of them.
"""

import io
from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from dataclasses import replace as replace_part
from typing import Any

import numpy as np

from core.data import fingerprints
from core.data.arrays import Array, Floats, Ints
from core.data.bags import Bags
from core.data.fingerprints import find, name_hashes
from core.model.alignment import column_order
from core.model.form import Model, read_model, replace
from core.model.parts import Seen, Start

_POOL_SHARE = 0.5  # going back costs a model's unlabelled bags, so at least this share must return
GAPS = (
    "the model, or an ancestor, was adapted by release 0.1 on bags that are not stored here, so "
    "they cannot be recognised: if any of them are among these, the estimates are too high"
)


@dataclass(frozen=True)
class Overlap:
    """What one model knows of each of some bags."""

    entries: Ints
    """The bag's entry in the model's `Seen`, or -1."""
    is_seen: Array
    """Whether a label of this bag, or of its group, was fitted on."""
    targets: Ints
    """The label that it was fitted on, or -1."""
    held_out: Floats
    """Its scores as if it had not been seen, if they were kept; otherwise NaN."""


class History:
    """Compares aligned bags with what models have seen. It hashes the bags once."""

    def __init__(self, bags: Bags) -> None:
        self._bags = bags
        self._groups = name_hashes(bags.groups or [None] * len(bags))
        self._tasks = name_hashes(bags.tasks or [None] * len(bags))
        self._hashed: dict[bytes, tuple[Ints, Floats]] = {}

    def overlap(self, model: Model | None) -> Overlap:
        entries = np.full(len(self._bags), -1)
        held_out = np.full((len(entries), len(model.intercept) if model else 0), np.nan)
        if model is None or (seen := model.seen) is None:
            return Overlap(entries, entries >= 0, entries, held_out)
        exact, measures = self._hashes(seen.feature_names)
        entries = find(exact, seen.exact)
        if (is_new := entries < 0).any() and seen.near.any():
            entries[is_new] = fingerprints.find_near(measures[is_new], seen.near)
        targets, rows = (np.append(part, -1)[entries] for part in (seen.targets, seen.held_rows))
        held_out[rows >= 0] = seen.held_out[rows[rows >= 0]]
        # A group is seen by its name then, or through a bag that it has been given since.
        groups = np.append(seen.groups[seen.targets >= 0], self._groups[targets >= 0])
        is_seen = (targets >= 0) | (np.isin(self._groups, groups) & (self._groups != 0))
        # A bag that had no label may have been scored by a fit on its group's labels.
        held_out[is_seen & (targets < 0) & self._bags.labelled] = np.nan
        return Overlap(entries, is_seen, targets, held_out)

    def choose_start(
        self, source: Model, ancestors: Iterable[Model], kept_tasks: Collection[str]
    ) -> Model:
        """Return the latest model that saw least of these bags, and from which no label is lost.

        The labels of `kept_tasks` are not needed, since the source goes on answering for those.
        """
        is_labelled, own = self._bags.labelled, self.overlap(source)
        if (seen := source.seen) is None:
            return source
        is_present = np.isin(np.arange(len(seen.exact)), own.entries)
        is_present |= np.isin(seen.tasks, name_hashes(kept_tasks))

        def exposure(overlap: Overlap) -> tuple[int, int]:
            return int(np.sum(overlap.is_seen & is_labelled)), int(np.sum(overlap.entries >= 0))

        start, least = source, exposure(own)
        for ancestor in ancestors if any(least) else ():
            known = ancestor.seen
            places = find(seen.exact, known.exact if known else seen.exact[:0])
            had_label = np.append(known.targets if known else [], -1)[places] >= 0
            if not is_present[(seen.targets >= 0) & ~had_label].all():
                break
            found, pool = exposure(self.overlap(ancestor)), is_present[places < 0]
            loses_pool = len(pool) and pool.mean() < _POOL_SHARE
            if found[0] < least[0] or (found < least and not loses_pool):
                start, least = ancestor, found
            if not any(least):
                break
        return start

    def seen(
        self,
        source: Model | None,
        names: tuple[str, ...],
        targets: Ints,
        held_out: Floats,
        earlier: Floats | None = None,
    ) -> Seen:
        """Add these bags, with `held_out` scores that may be NaN, to those that `source` saw.

        `earlier` has the like for the source's entries, if any of theirs still hold.
        """
        old = source.seen if source else None
        names = (old.feature_names if old else ()) or names
        exact, measures = self._hashes(names)
        new = Seen(
            exact,
            fingerprints.near_hashes(measures),
            targets,
            self._groups,
            self._tasks,
            np.arange(len(exact)),
            held_out,
            names,
            source is None or not has_gaps(source),
        )
        return _merged(new, old, earlier)

    def _hashes(self, names: tuple[str, ...]) -> tuple[Ints, Floats]:
        own, places = self._bags.feature_names, None
        if names and own and names != own:
            places = column_order(names, own, "the model")
        if (key := b"" if places is None else places.tobytes()) not in self._hashed:
            exact = fingerprints.exact_hashes(self._bags, places)
            self._hashed[key] = exact, fingerprints.measures(self._bags, places)
        return self._hashed[key]


def has_gaps(model: Model) -> bool:
    """Whether the model, or an ancestor, was adapted on bags that cannot be known again."""
    if model.seen is not None:
        return not model.seen.is_whole
    report = model.metadata.get("report")
    return bool(model.metadata.get("lineage")) or (isinstance(report, dict) and "verdict" in report)


def remember(model: Model, bags: Bags, earlier: Model | None) -> Model:
    """Give a model from a file of format 1 the record of its bags, and of an `earlier` model's."""
    names = model.feature_names or bags.feature_names or ()
    unknown = np.full((len(bags), len(model.intercept)), np.nan)
    # The labels may have changed since, so all that counts is which bags have one.
    targets = np.where(bags.labelled, len(model.classes), -1)
    return replace(model, seen=History(bags).seen(earlier, names, targets, unknown))


def packed(start: Model) -> Start:
    """Keep a model inside another, without its own start, and without its reports."""
    kept = {key: start.metadata[key] for key in ("ref", "lineage") if key in start.metadata}
    replace(start, start=None, covariance=None, metadata=kept).save(file := io.BytesIO())
    return Start(np.frombuffer(file.getvalue(), np.uint8))


def unpacked(start: Start) -> Model:
    return read_model(io.BytesIO(start.file.tobytes()), max_bytes=start.file.nbytes)


def _merged(new: Seen, old: Seen | None, earlier: Floats | None) -> Seen:
    """Keep one entry a bag: a labelled one before an unlabelled, and a new one before an old."""
    parts = [new] if old is None else [new, old]
    lists: dict[str, Any] = {
        entry.name: np.concatenate([getattr(part, entry.name) for part in parts])
        for entry in fields(Seen)
        if entry.type is Ints
    }
    order = np.argsort(lists["targets"] < 0, kind="stable")
    kept = order[fingerprints.first_copies(lists["exact"][order])]
    scores = np.full((len(order), new.held_out.shape[1]), np.nan)
    scores[: len(new.exact)] = new.held_out
    scores[len(new.exact) :] = np.nan if earlier is None else earlier
    is_held = np.isfinite(scores[kept]).all(axis=1)
    lists = {name: values[kept] for name, values in lists.items()}
    lists["held_rows"] = np.where(is_held, np.cumsum(is_held) - 1, -1)
    return replace_part(new, held_out=scores[kept][is_held], **lists)
