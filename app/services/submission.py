"""Accepting jobs. All that can be wrong with one is found here, before anything is stored."""

import hashlib
import json
from contextlib import ExitStack
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.errors import ServiceError
from app.requests.bags import named_dataset, take_bags
from app.requests.calls import Call, Context, Result, Served, created
from app.requests.parsing import ParsedRequest, parse_request
from app.schemas.params import NewAdaptation, NewJob, NewTraining
from app.services import jobs, models
from app.services.job_checks import check_bags, checked_params
from app.settings import Settings
from app.storage import blobs
from app.storage.bag_blobs import blob_of, find_dataset, load_outline, write_bags
from app.storage.database import new_id
from app.storage.queue import enqueue, load_queue
from app.storage.tables import Job
from core.errors import InputError


def train(context: Context, call: Call) -> Result:
    return _submit(context, parse_request(call, NewTraining, context.settings))


def adapt(context: Context, call: Call) -> Result:
    return _submit(context, parse_request(call, NewAdaptation, context.settings))


def _submit(context: Context, parsed: ParsedRequest[Any]) -> Result:
    database, fields = context.database, parsed.fields
    params = checked_params(fields, context.settings)
    dataset_id = named_dataset(parsed)
    hashes = _idempotency(parsed, params)
    with database.read() as session:
        if earlier := _earlier(session, hashes):
            return _accepted(earlier)
        _check_room(session, context.settings)
    source = _source(context, fields)
    recipe = fields.model_dump(include={"method", "seed", "description"})
    recipe |= {"params": params, "warnings": []}
    with ExitStack() as staging:
        if dataset_id is not None:
            blob_id = blob_of(database, dataset_id)
            check_bags(load_outline(database, blob_id), source, params, context.settings)
        else:
            received = take_bags(context, parsed, source)
            bags, recipe["warnings"] = received.bags, received.warnings
            check_bags(bags, source, params, context.settings)
            blob_id = staging.enter_context(blobs.staged(database, partial(write_bags, bags)))
        job = Job(
            id=new_id("job"),
            name=fields.name,
            source=source.ref if source else None,
            dataset_id=dataset_id,
            blob_id=blob_id,
            recipe=recipe,
            created_at=database.now,
            **hashes,
        )
        return _queue(context, job, hashes)


def _queue(context: Context, job: Job, hashes: dict[str, str]) -> Result:
    """Commit the job with its queue entry, checking again what another request could change."""
    load_queue(context.database)
    with context.database.write() as session:
        if earlier := _earlier(session, hashes):
            return _accepted(earlier)
        _check_room(session, context.settings)
        if job.source is not None:
            models.find_version(session, job.source)
        if job.dataset_id is not None:
            find_dataset(session, job.dataset_id)
        else:
            blobs.publish(session, job.blob_id)
        enqueue(context.database, session, job)
        return _accepted(job)


def _accepted(job: Job) -> Result:
    return created(jobs.job_info(job), f"/jobs/{job.id}", 202)


def _source(context: Context, fields: NewJob) -> Served | None:
    if not isinstance(fields, NewAdaptation):
        return None
    return context.find_model(models.locate(context.database, fields.source)[0])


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
    if call.labels is not None:
        digest.update(Call(call.labels).view())
    return {"key_hash": hashlib.sha256(key.encode()).hexdigest(), "body_hash": digest.hexdigest()}


def _earlier(session: Session, hashes: dict[str, str]) -> Job | None:
    if not hashes:
        return None
    job = session.scalar(sa.select(Job).filter_by(key_hash=hashes["key_hash"]))
    if job is not None and job.body_hash != hashes["body_hash"]:
        cause = f"this Idempotency-Key was used for job '{job.id}', with another body"
        raise InputError(cause, "idempotency_key_reused")
    return job
