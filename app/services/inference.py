"""Inference in the Open Inference Protocol, with its binary tensor extension."""

from typing import Any

import msgspec
import numpy as np

from app.requests.calls import LIGHT_BYTES, Call, Context, Result, Served
from app.requests.parsing import check_json_size
from app.requests.tensors import Tensor, decode_tensors, encode_tensor
from app.schemas.inference import InferOptions, ModelMetadata, TensorMetadata
from app.schemas.validation import validate
from app.services.scoring import LIGHT_BAGS, score
from core.data import BAG_FIELDS, Array, Bags, Label
from core.errors import InputError, LimitError, quote
from core.formats import mark_constants

HEADER_LENGTH = "inference-header-content-length"
_PER_BAG = [field.plural for field in BAG_FIELDS if field.name != "label"]
_OUTPUTS = (
    "label",
    "scores",
    "probabilities",
    "task",
    "threshold",
    "review",
    "group",
    "id",
    "prediction_id",
)
_OPTIONS = frozenset(InferOptions.model_fields)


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
    request, bags = _read(context, call)
    served = context.find_model(call.ref)
    given = {name: value for name, value in (request.parameters or {}).items() if name in _OPTIONS}
    options = validate(InferOptions, given, strict=True, within="parameters") if given else None
    columns, scored = score(context, served, bags, **(options.model_dump() if options else {}))
    result = _reply(request, served, columns)
    result.scored = scored
    return result


def _read(context: Context, call: Call) -> tuple[_Request, Bags]:
    body, limits = call.view(), context.settings.file_limits
    length = call.headers.get(HEADER_LENGTH, str(len(body)))
    if not (length.isdecimal() and len(length) < 19 and int(length) <= len(body)):
        raise InputError(f"Inference-Header-Content-Length: expected at most {len(body)}")
    check_json_size(int(length), context.settings)
    request = _decode(context, body[: int(length)])
    tensors = decode_tensors(context, request.inputs, body[int(length) :])
    if unknown := tensors.keys() - {"instances", "lengths", *_PER_BAG}:
        choices = ", ".join(["instances", "lengths", *_PER_BAG])
        raise InputError(f"input {quote(min(unknown))}: expected one of {choices}")
    instances = tensors.get("instances")
    if not isinstance(instances, np.ndarray) or instances.ndim != 2:
        raise InputError("input 'instances': expected a tensor of numbers, of shape [N, d]")
    offsets = _offsets(tensors["lengths"], len(instances)) if "lengths" in tensors else None
    if (n_bags := len(instances) if offsets is None else len(offsets) - 1) > limits.max_bags:
        raise LimitError(f"there are more than {limits.max_bags} bags")
    context.leave_loop_if(n_bags > LIGHT_BAGS)
    fields: dict[str, Any] = {name: tensors[name] for name in _PER_BAG if name in tensors}
    return request, Bags(instances, offsets, **fields)


def _reply(request: _Request, served: Served, columns: dict[str, Any]) -> Result:
    names = [name for name in _OUTPUTS if name in columns]
    usual = (_Wanted(name) for name in names if name not in ("probabilities", "id"))
    all_binary = (request.parameters or {}).get("binary_data_output", False)
    outputs, payloads = [], []
    for wanted in request.outputs or usual:
        if wanted.name not in names:
            raise InputError(f"output {quote(wanted.name)}: the model gives {', '.join(names)}")
        values, parameters = columns[wanted.name], wanted.parameters or {}
        if count := parameters.get("classification"):
            values = _top_classes(wanted.name, values, count, served.model.classes)
        elif not isinstance(values, np.ndarray):
            values = np.array(list(map(_spell, values)), object)
        binary = bool(parameters.get("binary_data", all_binary))
        output, payload = encode_tensor(wanted.name, values, binary=binary)
        outputs.append(output)
        payloads.append(payload)
    name, _, version = served.ref.partition(":")
    reply = {"model_name": name, "model_version": version, "outputs": outputs}
    header = msgspec.json.encode(reply if request.id is None else reply | {"id": request.id})
    result = Result(b"".join([header, *payloads]))
    if any(payloads):
        result.media_type = "application/octet-stream"
        result.headers[HEADER_LENGTH] = str(len(header))
    return result


def _top_classes(name: str, values: Array, count: object, classes: tuple[Label, ...]) -> Array:
    """Triton's classification extension: each bag's best classes, as `value:index:label`."""
    if name not in ("scores", "probabilities") or type(count) is not int or count < 1:
        cause = "`classification` takes a number of classes, on `scores` or `probabilities`"
        raise InputError(f"output {quote(name)}: {cause}")
    tops = np.argsort(-values, axis=1, kind="stable")[:, : min(count, len(classes))]
    rows = zip(values.tolist(), tops.tolist(), strict=True)
    found = [[f"{row[k]}:{k}:{_spell(classes[k])}" for k in top] for row, top in rows]
    return np.array(found, object)


def describe(served: Served, versions: list[int]) -> ModelMetadata:
    model, n_classes = served.model, len(served.model.classes)
    inputs = [("instances", "FP32", [-1, model.n_features or -1]), ("lengths", "INT64", [-1])]
    outputs = [("label", "BYTES", [-1]), ("scores", "FP64", [-1, n_classes])]
    if model.needs_external_scores:
        inputs.append(("external_scores", "FP64", [-1, n_classes]))
    if (calibration := model.calibration) is not None:
        outputs.append(("probabilities", "FP64", [-1, n_classes]))
        if calibration.shift or calibration.task_shifts is not None:
            outputs.append(("threshold", "FP64", [-1]))
        if model.review is not None:
            outputs.append(("review", "BOOL", [-1]))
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
        parameters={"version": version, "classes": msgspec.json.encode(model.classes).decode()}
        | ({"feature_space": model.feature_space} if model.feature_space else {}),
    )


def _spell(label: Label | None) -> str:
    """Write a label as the BYTES output does: text as it is, anything else as in JSON."""
    if label is None:
        return ""
    return label if isinstance(label, str) else msgspec.json.encode(label).decode()


def _decode(context: Context, text: memoryview) -> _Request:
    try:
        try:
            return _REQUEST.decode(text)
        except msgspec.DecodeError:
            context.leave_loop_if(len(text) > LIGHT_BYTES)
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
