"""Storing a model that a user sends, as JSON or as an exported file."""

import io
from typing import Any

import msgspec
from pydantic import BaseModel

from app.requests.bags import check_class_count
from app.requests.calls import Call, Context, Result, created
from app.requests.parsing import ParsedRequest, parse_request
from app.schemas.model_uploads import NewModel
from app.schemas.models import Ancestor
from app.schemas.validation import validate
from app.services import models
from app.services.model_blobs import describe
from app.settings import Settings
from app.storage import blobs
from core.errors import InputError, LimitError
from core.formats import ReadOptions, decode_array
from core.model import Model, read_model, replace


class _Report(BaseModel, extra="allow"):
    verdict: str | None = None


class _Metadata(BaseModel, extra="allow"):
    """The entries of a model's metadata that the service reads."""

    description: str | None = None
    lineage: list[Ancestor] = []
    report: _Report | None = None


def upload_model(context: Context, call: Call) -> Result:
    database, settings = context.database, context.settings
    parsed = parse_request(call, NewModel, settings)
    is_file = parsed.options is not None
    model = _imported(parsed, settings) if is_file else _from_json(parsed)
    check_class_count(len(model.classes), settings)
    if model.n_features > (limit := settings.file_limits.max_features):
        raise LimitError(f"the model has {model.n_features} features; the limit is {limit}")
    if (description := parsed.fields.description) is not None:
        model = replace(model, metadata=model.metadata | {"description": description})
    origin = {"method": "import" if is_file else "upload"}
    described = describe(model, model.metadata.get("description"), origin)
    with blobs.staged(database, model.save) as blob_id, database.write() as session:
        row = models.add_version(database, session, parsed.fields.name, blob_id, described)
        info = models.model_info(session, row)
    return created(info, f"/models/{info.ref}")


def _from_json(parsed: ParsedRequest[NewModel]) -> Model:
    arrays: dict[str, Any] = {
        name: decode_array(text, name)
        for name, text in parsed.arrays.items()
        if text != msgspec.Raw(b"null")
    }
    named = parsed.fields.model_dump(include={"classes", "feature_names", "feature_space"})
    return Model(**arrays, **named)


def _imported(parsed: ParsedRequest[NewModel], settings: Settings) -> Model:
    from core.formats import Context as FileContext
    from core.formats import sniff

    extra = parsed.fields.model_fields_set - {"name", "description"}
    if extra or parsed.options not in (ReadOptions(), ReadOptions(format="npz")):
        raise InputError("a model file takes `name` and `description` only", "unknown_field")
    body = parsed.call.body
    with io.BytesIO(body) if isinstance(body, bytes) else body.open("rb") as file:
        sniff(file, FileContext(ReadOptions(), settings.file_limits, None))  # refuses pickles
        model = read_model(file, settings.max_model_bytes)
    validate(_Metadata, model.metadata, strict=False, within="metadata")
    return model
