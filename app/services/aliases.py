"""Promoting a version and rolling back, and the history that remembers both."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.errors import ServiceError, not_found
from app.schemas.common import Page, Paging
from app.schemas.models import AliasInfo, AliasTarget, HistoryEntry, Rollback
from app.services.models import LATEST, find_version, note
from app.services.paging import page_of
from app.storage.database import Database
from app.storage.record_tables import Event
from app.storage.tables import Alias, ModelName, ModelVersion
from core.errors import InputError, quote, quote_some

_DOUBTS = {
    "worse": "did worse than its source on the held-out bags",
    "unverified": "is unverified: no label has tested it",
}
_INPUTS = {
    "n_features": "the number of features",
    "feature_space": "the encoder",
    "external": "the kind of external scores",
}


def promote(database: Database, name: str, alias: str, asked: AliasTarget) -> AliasInfo:
    if alias == LATEST:
        raise InputError("the alias 'latest' is reserved for the newest version", "reserved_alias")
    with database.write() as session:
        target = find_version(session, f"{name}:{asked.version}")
        return _move(database, session, alias, target, "promoted", asked)


def roll_back(database: Database, name: str, alias: str, asked: Rollback) -> AliasInfo:
    with database.write() as session:
        now = _find(session, name, alias).version
        if (version := _served_before(session, name, alias)) is None:
            cause = f"'{name}:{alias}' has no earlier version to go back to from {now}"
            raise ServiceError(409, "no_earlier_version", cause)
        if (target := session.get(ModelVersion, (name, version))) is None:
            cause = f"'{name}:{version}' served before, but has been deleted: promote another"
            raise ServiceError(409, "no_earlier_version", cause)
        return _move(database, session, alias, target, "rolled_back", asked)


def delete_alias(database: Database, name: str, alias: str) -> None:
    with database.write() as session:
        session.delete(row := _find(session, name, alias))
        note(database, session, name, "alias_deleted", alias=alias, previous_version=row.version)


def list_history(database: Database, name: str, paging: Paging) -> Page[HistoryEntry]:
    """List what happened to a model, even after its last version is gone."""
    with database.read() as session:
        if session.scalar(sa.select(ModelName.name).filter_by(name=name)) is None:
            raise not_found(f"there is no model '{name}'")
        rows, cursor = page_of(session, sa.select(Event).filter_by(name=name), Event.number, paging)
        items = [HistoryEntry.model_validate(row, from_attributes=True) for row in rows]
        return Page(items=items, next=cursor)


def _find(session: Session, name: str, alias: str) -> Alias:
    if (row := session.get(Alias, (name, alias))) is None:
        raise not_found(f"model '{name}' has no alias '{alias}'")
    return row


def _move(
    database: Database, session: Session, alias: str, to: ModelVersion, action: str, asked: Rollback
) -> AliasInfo:
    name, version = to.name, to.version
    before = session.scalar(sa.select(Alias.version).filter_by(name=name, alias=alias))
    serving = None if before is None else session.get(ModelVersion, (name, before))
    move: dict[str, Any] = {"alias": alias, "version": version, "previous_version": before}
    if not asked.dry_run and version != before:
        session.merge(Alias(name=name, alias=alias, version=version))
        note(database, session, name, action, reason=asked.reason, **move)
    warnings = [*_doubts(session, to), *(_differences(to, serving) if serving else ())]
    return AliasInfo(name=name, ref=to.ref, warnings=warnings, **move)


def _served_before(session: Session, name: str, alias: str) -> int | None:
    """Find the last promotion that still stands. So rolling back twice goes back two steps."""
    moves = sa.select(Event.action, Event.previous_version).filter_by(name=name, alias=alias)
    undone = 0
    for action, previous in session.execute(moves.order_by(Event.number.desc())).all():
        if action == "promoted" and not undone:
            return previous
        undone += 1 if action == "rolled_back" else -1
    return None


def _doubts(session: Session, target: ModelVersion) -> list[str]:
    """Calibrating keeps the scorer, and so the doubts about it."""
    row: ModelVersion | None = target
    while row and row.summary["method"] == "calibrate" and row.summary["verdict"] is None:
        name, _, version = row.summary["source"].partition(":")
        row = session.get(ModelVersion, (name, int(version)))
    if row is None or (doubt := _DOUBTS.get(row.summary["verdict"])) is None:
        return []
    scorer = "" if row is target else f" has the scores of '{row.ref}', which"
    return [f"'{target.ref}'{scorer} {doubt}"]


def _differences(target: ModelVersion, serving: ModelVersion) -> list[str]:
    new, warnings = target.summary, []
    old, both = serving.summary, f"'{target.ref}' has {{}}, but '{serving.ref}' in service has {{}}"
    if new["classes"] != old["classes"]:
        listed = (quote_some(summary["classes"]) for summary in (new, old))
        warnings.append(f"the classes differ: {both.format(*listed)}")
    for key, what in _INPUTS.items():
        if new.get(key) != old.get(key):
            shown = (quote(one[key]) if one.get(key) else "none" for one in (new, old))
            warnings.append(f"{what} differs: {both.format(*shown)}")
    return warnings
