"""Accepting jobs. All that can be wrong with one is found here, before anything is stored."""

import hashlib
import json
from contextlib import ExitStack
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.errors import ServiceError
from app.logs import actor
from app.requests.bags import named_dataset, take_bags
from app.requests.calls import Call, Context, Result, Served, created
from app.requests.parsing import ParsedRequest, parse_request
from app.schemas.params import NewAdaptation, NewTraining
from app.services import jobs, models
from app.services.dataset_summary import summarise
from app.services.job_checks import check_bags, checked_params
from app.settings import Settings
from app.storage import blobs
from app.storage.bag_blobs import find_dataset, read_dataset, staged_bags
from app.storage.database import new_id
from app.storage.queue import enqueue, load_queue
from app.storage.tables import Job
from core.errors import InputError

_COUNTS = ("n_bags", "n_instances", "n_unlabelled", "n_groups", "label_counts")
"""What the model's card tells of its data, which may have changed or gone by then."""


def train(context: Context, call: Call) -> Result:
    return _submit(context, parse_request(call, NewTraining, context.settings))


def adapt(context: Context, call: Call) -> Result:
    return _submit(context, parse_request(call, NewAdaptation, context.settings))


def _submit(context: Context, parsed: ParsedRequest[Any]) -> Result:
    database, fields = context.database, parsed.fields
    params = checked_params(fields, context.settings)
    named_dataset(parsed)
    hashes = _idempotency(parsed, params)
    with database.read() as session:
        if earlier := _earlier(session, hashes):
            return _accepted(session, earlier)
        _check_room(session, context.settings)
    accept = partial(_accept, context, parsed, params, hashes)
    if not isinstance(fields, NewAdaptation):
        return accept(None)
    return models.with_version(
        database, fields.source, lambda ref, _: accept(context.find_model(ref))
    )


def _accept(
    context: Context,
    parsed: ParsedRequest[Any],
    params: dict[str, Any],
    hashes: dict[str, str],
    source: Served | None,
) -> Result:
    database, fields = context.database, parsed.fields
    recipe = fields.model_dump(include={"method", "seed", "description"})
    recipe |= {"params": params, "warnings": []}
    with ExitStack() as staging:
        if fields.dataset is not None:
            dataset, contents = read_dataset(database, fields.dataset)
            bags, blob_id, recipe["revision"] = (
                contents.outline(),
                dataset.blob_id,
                dataset.revision,
            )
        else:
            received = take_bags(context, parsed, source)
            bags, recipe["warnings"] = received.bags, received.warnings
        check_bags(bags, source, params, context.settings, fields.method)
        if fields.dataset is None:
            blob_id, contents = staging.enter_context(staged_bags(database, bags))
        recipe["data"] = {
            key: value for key, value in summarise(contents).items() if key in _COUNTS
        }
        job = Job(
            id=new_id("job"),
            name=fields.name,
            source=source.ref if source else None,
            dataset_id=fields.dataset,
            blob_id=blob_id,
            contents=contents.encode(),
            recipe=recipe,
            actor=actor.get(),
            created_at=database.now,
            **hashes,
        )
        return _queue(context, job, hashes)


def _queue(context: Context, job: Job, hashes: dict[str, str]) -> Result:
    """Commit the job with its queue entry, checking again what another request could change."""
    load_queue(context.database)
    with context.database.write() as session:
        if earlier := _earlier(session, hashes):
            return _accepted(session, earlier)
        _check_room(session, context.settings)
        if job.source is not None:
            models.find_version(session, job.source)
        if job.dataset_id is not None:
            find_dataset(session, job.dataset_id)
        else:
            blobs.publish(session, job.blob_id)
        enqueue(context.database, session, job)
        return _accepted(session, job)


def _accepted(session: Session, job: Job) -> Result:
    return created(jobs.job_info(session, job), f"/jobs/{job.id}", 202)


def _check_room(session: Session, settings: Settings) -> None:
    waiting = session.scalar(sa.select(sa.func.count()).where(Job.status == "queued")) or 0
    if waiting >= settings.max_queued_jobs:
        raise ServiceError(
            429, "queue_full", f"{waiting} jobs are waiting already: try again later"
        )


def _idempotency(parsed: ParsedRequest[Any], params: dict[str, Any]) -> dict[str, str]:
    """Hash the key and the request; the order and spacing of its small fields do not count."""
    call = parsed.call
    if not (key := call.headers.get("idempotency-key")):
        return {}
    fields = parsed.fields.model_dump(exclude={"params"}) | {"params": params}
    digest = hashlib.sha256(json.dumps([fields, repr(parsed.options)], sort_keys=True).encode())
    for part in [call.view()] if parsed.options else parsed.bags or []:
        digest.update(part)
    for table in call.labels:
        digest.update(Call(table).view())
    return {"key_hash": hashlib.sha256(key.encode()).hexdigest(), "body_hash": digest.hexdigest()}


def _earlier(session: Session, hashes: dict[str, str]) -> Job | None:
    if not hashes:
        return None
    job = session.scalar(sa.select(Job).filter_by(key_hash=hashes["key_hash"]))
    if job is not None and job.body_hash != hashes["body_hash"]:
        cause = f"this Idempotency-Key was used for job '{job.id}', with another body"
        raise InputError(cause, "idempotency_key_reused")
    return job
