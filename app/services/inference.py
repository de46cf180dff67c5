"""Inference in the Open Inference Protocol, with its binary tensor extension."""

from typing import Any

import msgspec
import numpy as np

from app.requests.calls import Call, Context, Result, Served
from app.requests.parsing import check_json_size
from app.requests.tensors import Tensor, decode_tensors, encode_tensor
from app.schemas.inference import ModelMetadata, TensorMetadata
from app.services.scoring import score
from app.settings import Settings
from core.data import Array, Bags, Label
from core.errors import InputError, LimitError, quote
from core.formats import mark_constants

HEADER_LENGTH = "inference-header-content-length"


class _Wanted(msgspec.Struct):
    name: str
    parameters: dict[str, Any] | None = None


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    inputs: list[Tensor]
    id: str | None = None
    parameters: dict[str, Any] | None = None
    outputs: list[_Wanted] | None = None
    model_name: str | None = None
    """KServe's client repeats the name here; the path decides."""
    model_version: str | None = None


_REQUEST = msgspec.json.Decoder(_Request)


def infer(context: Context, call: Call) -> Result:
    request, bags = _read(call, context.settings)
    served = context.find_model(call.ref)
    return _reply(request, served, score(context, served, bags))


def _read(call: Call, settings: Settings) -> tuple[_Request, Bags]:
    body = call.view()
    length = call.headers.get(HEADER_LENGTH, str(len(body)))
    if not (length.isdecimal() and len(length) < 19 and int(length) <= len(body)):
        raise InputError(f"Inference-Header-Content-Length: expected at most {len(body)}")
    check_json_size(int(length), settings)
    request = _decode(body[: int(length)])
    tensors = decode_tensors(request.inputs, body[int(length) :])
    if unknown := tensors.keys() - {"instances", "lengths", "tasks"}:
        raise InputError(f"input {quote(min(unknown))}: expected instances, lengths or tasks")
    instances = tensors.get("instances")
    if not isinstance(instances, np.ndarray) or instances.ndim != 2:
        raise InputError("input 'instances': expected a tensor of numbers, of shape [N, d]")
    offsets = _offsets(tensors["lengths"], len(instances)) if "lengths" in tensors else None
    if (len(instances) if offsets is None else len(offsets) - 1) > settings.file_limits.max_bags:
        raise LimitError(f"there are more than {settings.file_limits.max_bags} bags")
    return request, Bags(instances, offsets, tasks=tensors.get("tasks"))


def _reply(request: _Request, served: Served, columns: dict[str, Any]) -> Result:
    values = {
        name: list(map(_spell, column)) if isinstance(column, list) else column
        for name, column in columns.items()
        if name != "id" and (request.outputs or name != "probabilities")
    }
    all_binary = (request.parameters or {}).get("binary_data_output", False)
    outputs, payloads = [], []
    for wanted in request.outputs or map(_Wanted, values):
        if wanted.name not in values:
            raise InputError(f"output {quote(wanted.name)}: the model gives {', '.join(values)}")
        binary = (wanted.parameters or {}).get("binary_data", all_binary)
        output, payload = encode_tensor(wanted.name, values[wanted.name], binary=bool(binary))
        outputs.append(output)
        payloads.append(payload)
    name, _, version = served.ref.partition(":")
    reply = {"model_name": name, "model_version": version, "outputs": outputs}
    header = msgspec.json.encode(reply if request.id is None else reply | {"id": request.id})
    result = Result(b"".join([header, *payloads]), n_scored=len(columns["label"]))
    if any(payloads):
        result.media_type = "application/octet-stream"
        result.headers[HEADER_LENGTH] = str(len(header))
    return result


def describe(served: Served, versions: list[int]) -> ModelMetadata:
    model, n_classes = served.model, len(served.model.classes)
    inputs = [("instances", "FP32", [-1, model.n_features]), ("lengths", "INT64", [-1])]
    outputs = [("label", "BYTES", [-1]), ("scores", "FP64", [-1, n_classes])]
    if model.calibration is not None:
        outputs.append(("probabilities", "FP64", [-1, n_classes]))
    if model.tasks is not None:
        inputs.append(("tasks", "BYTES", [-1]))
        outputs.append(("task", "BYTES", [-1]))
    name, _, version = served.ref.partition(":")
    return ModelMetadata(
        name=name,
        versions=list(map(str, versions)),
        platform="bagshift",
        inputs=[TensorMetadata(name=n, datatype=kind, shape=shape) for n, kind, shape in inputs],
        outputs=[TensorMetadata(name=n, datatype=kind, shape=shape) for n, kind, shape in outputs],
        parameters={"version": version, "classes": msgspec.json.encode(model.classes).decode()},
    )


def _spell(label: Label | None) -> str:
    """Write a label as the BYTES output does: text as it is, anything else as in JSON."""
    if label is None:
        return ""
    return label if isinstance(label, str) else msgspec.json.encode(label).decode()


def _decode(text: memoryview) -> _Request:
    try:
        try:
            return _REQUEST.decode(text)
        except msgspec.DecodeError:
            return _REQUEST.decode(mark_constants(text))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"not an inference request: {str(error)[:200]}", "invalid_json") from None


def _offsets(lengths: Array | list[str], n_instances: int) -> Array:
    if not isinstance(lengths, np.ndarray) or lengths.dtype.kind not in "iu":
        raise InputError("input 'lengths': expected integers, one for each bag")
    lengths = lengths.reshape(-1)
    if (wrong := (lengths < 0) | (lengths > n_instances)).any():
        cause = f"bag {wrong.argmax()} has length {lengths[wrong.argmax()]}"
    elif (total := lengths.sum()) != n_instances:
        cause = f"they add up to {total}"
    else:
        return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    raise InputError(f"input 'lengths': {cause}, but there are {n_instances} instances")
