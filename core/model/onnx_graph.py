"""A model as an ONNX graph that takes one bag. docs/python.md lists its inputs and outputs."""

import json
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from core.model.external import SMALLEST_PROBABILITY
from core.model.form import Model

# Old enough for every maintained runtime.
_OPSETS = (helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2))
_IR_VERSION = 8


class _Graph:
    """Calling it adds a node, whose inputs are names of values or arrays, and names its output."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self._names = (f"value{number}" for number in count())

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        output, names = next(self._names), list(map(self._name, inputs))
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def take(self, name: str, shape: list[int | str], kind: int = TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def give(self, name: str, value: str, shape: list[int], kind: int = TensorProto.FLOAT) -> None:
        self.nodes.append(helper.make_node("Cast", [value], [name], to=kind))
        self.outputs.append(helper.make_tensor_value_info(name, kind, shape))

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(np.asarray(value), next(self._names)))
        return str(self.constants[-1].name)


def to_onnx(model: Model) -> bytes:
    """Pool in single precision and weigh in double, as the service does for float32 bags."""
    add, n_classes = _Graph(), len(model.classes)
    instances = add.take("instances", ["n", model.n_features or "d"])
    task = _task_place(add, model)
    terms = _pooled_terms(add, model, instances)
    if model.external is not None:
        own = model.tasks.external_weights if model.tasks else None
        terms.append((model.external.weights, own, _external_inputs(add, model)))
    scores = _chosen(add, model.intercept, model.tasks and model.tasks.intercept, task)
    for shared, own, values in terms:
        scores = add("Add", scores, add("MatMul", _chosen(add, shared, own, task), values))
    if n_classes == 2:
        scores = add("Mul", scores, np.array([-1.0, 1.0]))
    add.give("scores", scores, [n_classes])
    if (calibration := model.calibration) is not None:
        last = np.eye(n_classes)[-1]
        by_task = (
            None if calibration.task_shifts is None else calibration.task_shifts[:, None] * last
        )
        shift = _chosen(add, calibration.shift * last, by_task, task)
        chances = add("Softmax", add("Add", add("Mul", scores, calibration.scale), shift))
        add.give("probabilities", chances, [n_classes])
        if (review := model.review) is not None:
            confidence = add("Gather", chances, add("ArgMax", scores, keepdims=0))
            least: Any = review.confidence
            if review.task_confidences is not None:
                least = add("Gather", np.append(least, review.task_confidences), task)
            add.give("review", add("Less", confidence, least), [], TensorProto.BOOL)
    graph = helper.make_graph(add.nodes, "bagshift", add.inputs, add.outputs, add.constants)
    made = helper.make_model(
        graph, producer_name="bagshift", opset_imports=_OPSETS, ir_version=_IR_VERSION
    )
    helper.set_model_props(made, _metadata(model))
    return bytes(made.SerializeToString())


def _task_place(add: _Graph, model: Model) -> str | None:
    """Return 0 for an unknown task, and otherwise one more than its place."""
    if model.tasks is None:
        return None
    names = model.tasks.names
    table = {"keys_strings": names, "values_int64s": range(1, len(names) + 1), "default_int64": 0}
    task = add.take("task", [1], TensorProto.STRING)
    return add("Squeeze", add("LabelEncoder", task, domain="ai.onnx.ml", **table))


def _chosen(add: _Graph, shared: Any, own: Any, task: str | None) -> str:
    """Return the shared weights, with what the bag's task adds."""
    if task is None or own is None:
        return add("Identity", shared)
    return add("Gather", np.concatenate([shared[None], shared + own]), task)


def _pooled_terms(add: _Graph, model: Model, instances: str) -> list[tuple[Any, Any, str]]:
    """List the shared weights, the tasks' weights and the values of the max and the mean term."""
    if not model.n_features:
        return []
    if model.columns is not None:
        instances = add("Gather", instances, model.columns.indices, axis=1)
    if model.centre is not None:
        instances = add("Sub", instances, model.centre.astype(np.float32))
    tasks, over_instances = model.tasks, {"axes": [0], "keepdims": 0}
    mean = add("ReduceMean", add("Cast", instances, to=TensorProto.DOUBLE), **over_instances)
    terms = [(model.mean_weights, tasks and tasks.mean_weights, mean)]
    if len(model.dictionary):
        products = add("MatMul", instances, model.dictionary.T.astype(np.float32))
        maxima = add("Cast", add("ReduceMax", products, **over_instances), to=TensorProto.DOUBLE)
        terms.append((model.weights, tasks and tasks.weights, maxima))
    return terms


def _external_inputs(add: _Graph, model: Model) -> str:
    assert model.external is not None
    given = add.take("external_scores", [model.external.weights.shape[1]])
    given = add("Cast", given, to=TensorProto.DOUBLE)
    if model.external.kind == "scores":
        return given
    return add("Log", add("Max", given, SMALLEST_PROBABILITY))


def _metadata(model: Model) -> dict[str, str]:
    facts = {
        "classes": model.classes,
        "feature_names": model.feature_names,
        "feature_space": model.feature_space,
        "tasks": model.tasks and model.tasks.names,
        "external": model.external and model.external.kind,
    }
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in facts.items()
        if value
    }
