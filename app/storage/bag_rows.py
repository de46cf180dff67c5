"""A row for each bag, so that a change or a page costs the same in a data set of any size."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import msgspec
import sqlalchemy as sa
import xxhash
from more_itertools import chunked
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.storage.tables import Bag, Dataset, Job, PastBag
from core.data import BAG_FIELDS, Bags

Fields: TypeAlias = dict[str, Any]
"""A bag's values by the names of `BAG_FIELDS`, without those that it lacks."""

SCORE_NAMES = "score_names"
"""Beside a bag's external scores: their columns' names, which may tell their classes."""
BATCH_ROWS = 5000  # written in some tens of milliseconds, and within the limits on parameters
RELEASED = 0
"""The `until` of what the bags had under schema 0001."""

_ROW = sa.select(Bag.position, Bag.size, Bag.content, Bag.fields)
_decode, _encode = msgspec.json.Decoder(dict).decode, msgspec.json.Encoder().encode


class Row(msgspec.Struct, gc=False):
    index: int
    size: int
    content: int | None
    fields: Fields

    @property
    def is_labelled(self) -> bool:
        outcomes = self.fields.get("outcomes", {}).values()
        return "label" in self.fields or any(label is not None for label in outcomes)


def rows_of(
    bags: Bags, contents: Sequence[int | None] | None = None, score_names: Sequence[str] = ()
) -> list[Row]:
    """Return the rows of new bags, numbered from zero."""
    each = zip(bags.sizes.tolist(), contents or [None] * len(bags), strict=True)
    rows = [Row(index, size, content, {}) for index, (size, content) in enumerate(each)]
    for field in BAG_FIELDS:
        for row, value in zip(rows, getattr(bags, field.plural) or (), strict=False):
            if value is not None:
                row.fields[field.name] = list(value) if field.is_numeric else value
    for row in rows if score_names else ():
        row.fields |= {SCORE_NAMES: score_names} if "external_scores" in row.fields else {}
    return rows


def columns_of(bags: Collection[Fields]) -> dict[str, tuple[Any, ...] | None]:
    """Return the per-bag fields as `Bags` holds them."""
    present = set[str]().union(*bags)
    columns: dict[str, tuple[Any, ...] | None] = {}
    for field in BAG_FIELDS:
        values = [bag.get(field.name) for bag in bags] if field.name in present else []
        numbers = (value and tuple(value) for value in values)
        columns[field.plural] = tuple(numbers if field.is_numeric else values) or None
    return columns


def key_of(text: str | None) -> int | None:
    """Hash an id or a group. This is stored, so it cannot change."""
    return None if text is None else xxhash.xxh3_64_intdigest(text.encode()) - 2**63


def select(
    session: Session, dataset: int, *conditions: sa.ColumnElement[bool], limit: int | None = None
) -> list[Row]:
    query = _ROW.where(Bag.dataset == dataset, *conditions).order_by(Bag.position).limit(limit)
    return _rows(session, query)


def having(
    session: Session, dataset: int, column: InstrumentedAttribute[Any], values: Iterable[Any]
) -> Iterator[Row]:
    """Yield the rows with one of these values in an indexed column, in no order."""
    for some in chunked(set(values), BATCH_ROWS):
        yield from _rows(session, _ROW.where(_within(dataset, column), column.in_(some)))


def named(session: Session, dataset: int, field: str, names: Collection[str]) -> list[Row]:
    """Return the rows whose `id` or `group` is among the names."""
    rows = having(session, dataset, getattr(Bag, f"{field}_key"), map(key_of, names))
    return sorted((row for row in rows if row.fields[field] in names), key=lambda row: row.index)


def count_named(session: Session, dataset: int, field: str, names: Iterable[str]) -> Counter[str]:
    """Count the bags that have each `id` or `group`."""
    column, by_key = getattr(Bag, f"{field}_key"), {key_of(name): name for name in names}
    query = sa.select(column, sa.func.count()).where(_within(dataset, column)).group_by(column)
    found = (session.execute(query.where(column.in_(some))) for some in chunked(by_key, BATCH_ROWS))
    return Counter({by_key[key]: count for counts in found for key, count in counts})


def insert(session: Session, dataset: int, rows: Iterable[Row]) -> None:
    values = (
        (
            *(dataset, row.index, row.size, row.content, _encode(row.fields), row.is_labelled),
            *(key_of(row.fields.get("id")), key_of(row.fields.get("group"))),
        )
        for row in rows
    )
    # SQLAlchemy's own handling of each row would take longer than the database does.
    connection, names = session.connection(), ", ".join(Bag.__table__.columns.keys())
    if connection.dialect.name == "sqlite":
        for some in chunked(values, BATCH_ROWS):
            connection.exec_driver_sql(f"INSERT INTO bags ({names}) VALUES (?{', ?' * 7})", some)
        return
    cursor: Any = connection.connection.cursor()
    try:
        with cursor, cursor.copy(f"COPY bags ({names}) FROM STDIN") as copy:
            for value in values:
                copy.write_row(value)
    except connection.dialect.loaded_dbapi.Error as error:
        kind = connection.dialect.loaded_dbapi.Error
        raise sa.exc.DBAPIError.instance("COPY", None, error, kind) from None


def retire(session: Session, dataset: Dataset, rows: Sequence[Row]) -> None:
    """Delete rows that the next revision changes or lacks, and keep their fields for any job."""
    is_needed = rows and has_jobs(session, dataset.number)
    for some in chunked((row.index for row in rows), BATCH_ROWS):
        own = Bag.dataset == dataset.number, Bag.position.in_(some)
        if is_needed:
            old = sa.select(Bag.dataset, sa.literal(dataset.revision + 1), Bag.position, Bag.fields)
            session.execute(sa.insert(PastBag).from_select([*PastBag.__table__.c], old.where(*own)))
        session.connection().execute(sa.delete(Bag).where(*own))


def has_jobs(session: Session, dataset: int) -> bool:
    return session.scalar(sa.select(Job.id).filter_by(bags=dataset).limit(1)) is not None


def fields_now(
    session: Session, dataset: int, *conditions: sa.ColumnElement[bool]
) -> dict[int, Fields]:
    """Return each bag's fields by its index, in order, and all of one revision."""
    query = sa.select(Bag.position, Bag.fields).where(Bag.dataset == dataset, *conditions)
    return _by_index(session, query.order_by(Bag.position))


def fields_then(session: Session, dataset: int, revision: int, end: int) -> dict[int, Fields]:
    """Return the fields at a job's revision. A change between the two queries is in the second."""
    now = fields_now(session, dataset, Bag.position < end)
    past = past_fields(session, dataset, PastBag.until > revision, PastBag.position < end)
    return dict(sorted((now | past).items())) if past else now


def past_fields(
    session: Session, dataset: int, *conditions: sa.ColumnElement[bool]
) -> dict[int, Fields]:
    """Return each bag's oldest fields among those that meet the conditions."""
    query = sa.select(PastBag.position, PastBag.fields).filter_by(dataset=dataset)
    ordered = query.where(*conditions).order_by(PastBag.until.desc(), PastBag.position)
    return _by_index(session, ordered)


def forget_past_groups(session: Session, groups: Collection[str]) -> None:
    """Take these groups out of the past of bags that belong to others now."""
    for *key, stored in session.execute(sa.select(*PastBag.__table__.c)).all():
        if (fields := _decode(stored)).pop("group", None) in groups:
            session.get_one(PastBag, tuple(key)).fields = _encode(fields)


def _within(dataset: int, column: InstrumentedAttribute[Any]) -> sa.ColumnElement[bool]:
    """Both planners take a new data set for a small one, and would rather read all its rows than
    use this column's index. Adding zero hides the primary key from them.
    """
    return (Bag.dataset if column is Bag.position else Bag.dataset + 0) == dataset


def _rows(session: Session, query: sa.Executable) -> list[Row]:
    found = session.connection().execute(query)
    return [Row(index, size, content, _decode(fields)) for index, size, content, fields in found]


def _by_index(session: Session, query: sa.Executable) -> dict[int, Fields]:
    return {index: _decode(fields) for index, fields in session.connection().execute(query)}
