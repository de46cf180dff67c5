"""The bags of a request, wherever they come from: JSON, a file or a stored data set."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from app.services import datasets
from app.services.calls import Context, Served
from app.services.envelope import Envelope
from app.settings import Settings
from app.storage.bag_blobs import load_bags
from core.alignment import align_model
from core.bags import Bags
from core.errors import InputError, LimitError
from core.formats.json_bags import decode_bags


@dataclass(frozen=True)
class Intake:
    bags: Bags
    format: str = "json"
    reading: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def take_bags(context: Context, envelope: Envelope[Any], served: Served | None = None) -> Intake:
    """Read the request's bags. The model, if there is one, supplies the width and the medians."""
    if dataset_id := named_dataset(envelope):
        return Intake(load_bags(context.database, datasets.blob_of(context.database, dataset_id)))
    if envelope.options is None:
        return Intake(json_bags(envelope, served, context.settings))
    from core.formats.reader import read_file

    with tempfile.NamedTemporaryFile() as small:
        path = envelope.call.body
        if isinstance(path, bytes):
            small.write(path)
            small.flush()
            path = Path(small.name)
        reading = read_file(
            path,
            labels=envelope.call.labels,
            options=envelope.options,
            limits=context.settings.file_limits,
            model=served.model if served else None,
        )
    return Intake(reading.bags, reading.format, reading.details, reading.warnings)


def named_dataset(envelope: Envelope[Any]) -> str | None:
    """Return the data set that a request names, having checked that it has one source of bags."""
    dataset_id: str | None = getattr(envelope.fields, "dataset", None)
    has_own = envelope.bags is not None or envelope.options is not None
    if has_own == (dataset_id is not None):
        choice = "`bags` or `dataset`" if hasattr(envelope.fields, "dataset") else "`bags`"
        raise InputError(f"give {choice}{', not both' if has_own else ''}", "invalid_field")
    if envelope.bags is None:
        for name in ("feature_names", "feature_space", "n_features"):
            if getattr(envelope.fields, name) is not None:
                raise InputError(f"{name}: this goes with `bags` only", "invalid_field")
    return dataset_id


def json_bags(
    envelope: Envelope[Any], served: Served | None, settings: Settings, *, hurried: bool = False
) -> Bags:
    fields, limits = envelope.fields, settings.file_limits
    if len(raw_bags := envelope.bags or []) > limits.max_bags:
        raise LimitError(f"there are {len(raw_bags)} bags; the limit is {limits.max_bags}")
    width: dict[str, Any] = {"n_features": fields.n_features}
    if served is not None and fields.n_features is None:
        # Wrong names explain a wrong width, so they are checked first.
        align_model(served.model, fields.feature_names, fields.feature_space, served.owner)
        width = {"n_features": served.model.n_features, "owner": f"{served.owner} takes"}
    return decode_bags(
        raw_bags,
        feature_names=fields.feature_names,
        feature_space=fields.feature_space,
        limits=limits,
        hurried=hurried,
        **width,
    )


def check_class_count(n_classes: int, settings: Settings) -> None:
    if n_classes > (limit := settings.file_limits.max_classes):
        raise LimitError(f"there are {n_classes} classes; the limit is {limit}")
