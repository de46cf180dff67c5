"""The one model form, and its scorer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from os import PathLike
from typing import IO, Any

import numpy as np

from core.data.arrays import Array, Floats, Ints, as_real, unusable_values
from core.data.bags import Bags, as_bags, with_medians
from core.data.checks import checked_names, name_bag
from core.data.labels import Label, as_label, as_text, count_labels
from core.errors import InputError, quote_some
from core.model import parts as model_parts
from core.model.alignment import check_space, column_order, implied_classes, reordered
from core.model.file import ARGUMENTS, read_arguments, write_arguments
from core.model.pooling import pool

DEFAULT_CLASSES = (-1, 1)
_SCORED_VALUES = 1 << 21  # bags are scored in slices whose pooled maxima take a few MiB
_MAX_FILE_BYTES = 16 << 30  # far above any real model: it only stops a file that unpacks for ever


class Model:
    """A classifier of bags. With x_j the instances of a bag, less the `centre` if there is one:

        scores = weights · [max_j dictionary_k · x_j]_k + mean_weights · mean_j x_j + intercept

    `weights`, `mean_weights` and `intercept` are kept with one row for each class, or a single
    row for two classes, whose score is positive for the second. A term left out is zero. A model
    is checked when it is made, and read-only from then on.
    """

    def __init__(
        self,
        dictionary: Any = None,
        weights: Any = None,
        *,
        mean_weights: Any = None,
        intercept: Any = None,
        classes: Iterable[object] | None = None,
        centre: Any = None,
        feature_names: Iterable[object] | None = None,
        feature_space: str | None = None,
        medians: Any = None,
        calibration: model_parts.Calibration | None = None,
        tasks: model_parts.TaskTerms | None = None,
        covariance: model_parts.Covariance | None = None,
        drift: model_parts.DriftReference | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self.dictionary, self.weights, self.mean_weights = _terms(dictionary, weights, mean_weights)
        n_rows, width = self.mean_weights.shape
        self.n_features: int = width
        self.has_default_classes = classes is None
        self.classes = _classes(classes, n_rows)
        intercept = np.zeros(n_rows) if intercept is None else intercept
        self.intercept = _shaped("intercept", np.atleast_1d(_real("intercept", intercept)), n_rows)
        self.centre = None if centre is None else _shaped("centre", centre, width)
        self.medians = None if medians is None else _shaped("medians", medians, width)
        self.feature_names = checked_names(feature_names, width)
        self.feature_space = as_text(feature_space)
        self.calibration = calibration
        self.tasks = tasks
        self.covariance = covariance
        self.drift = drift
        self.metadata = dict(metadata or {})
        _check_parts(self)

    def __repr__(self) -> str:
        sizes = f"{len(self.dictionary)} codewords, {self.n_features} features"
        return f"<Model of {quote_some(self.classes)}: {sizes}>"

    def __deepcopy__(self, memo: object) -> "Model":
        return self

    def decision_function(self, bags: Any) -> Floats:
        """Return one score for each bag with two classes, otherwise one for each bag and class."""
        scores = self._scores(bags)
        return scores[:, 1] if len(self.classes) == 2 else scores

    def predict(self, bags: Any) -> Array:
        """Return the class of each bag."""
        chosen: Ints = self._scores(bags).argmax(axis=1)
        return class_array(self.classes)[chosen]

    def predict_proba(self, bags: Any) -> Floats:
        """Return the probability of each class for each bag."""
        if self.calibration is None:
            raise InputError("this model was never calibrated", "not_calibrated")
        return self.calibration.probabilities(self._scores(bags))

    def save(self, file: str | PathLike[str] | IO[bytes]) -> None:
        """Write the model as an `.npz` that needs no pickle."""
        write_arguments(_arguments(self), self.classes, file)

    @classmethod
    def load(cls, file: str | PathLike[str] | IO[bytes]) -> "Model":
        """Read a model that `save` or the service exported."""
        return read_model(file)

    def _scores(self, bags: Any) -> Floats:
        return class_scores(*align(self, as_bags(bags)))

    @cached_property
    def _columns(self) -> dict[np.dtype[Any], Array]:
        """Everything that an instance is multiplied with, side by side, in both precisions."""
        mean_rows = [self.mean_weights] if self.mean_weights.any() else []
        columns = np.ascontiguousarray(np.vstack([self.dictionary, *mean_rows]).T)
        return {columns.dtype: columns, np.dtype(np.float32): columns.astype(np.float32)}

    @cached_property
    def _task_places(self) -> dict[str | None, int]:
        return {name: place for place, name in enumerate(self.tasks.names if self.tasks else ())}


def replace(model: Model, **changes: Any) -> Model:
    """Return a checked copy of `model` with other constructor arguments."""
    return Model(**_arguments(model) | changes)


def read_model(file: str | PathLike[str] | IO[bytes], max_bytes: int = _MAX_FILE_BYTES) -> Model:
    """Read a model file that unpacks to at most `max_bytes`."""
    try:
        return Model(**read_arguments(file, max_bytes))
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"the model file is damaged: {error}", "corrupt_file") from None


def align(model: Model, bags: Bags, owner: str = "the model") -> tuple[Model, Bags]:
    """Return the model in the bags' column order, and the bags with the model's medians.

    The model is reordered, not the bags, because they may be far larger than memory.
    """
    model = align_model(model, bags.feature_names, bags.feature_space, owner)
    if bags.n_features != model.n_features:
        cause = f"{bags.n_features} features, but {owner} takes {model.n_features}"
        raise InputError(f"{name_bag(bags, 0)}, instance 0: {cause}", "wrong_width")
    return model, bags if model.medians is None else with_medians(bags, model.medians)


def align_model(
    model: Model, names: Sequence[str] | None, space: str | None, owner: str = "the model"
) -> Model:
    """Return the model with its features in the order of `names`, if both sides have names."""
    check_space(space, model.feature_space, owner)
    if names is None or model.feature_names is None or tuple(names) == model.feature_names:
        return model
    return Model(**reordered(_arguments(model), column_order(model.feature_names, names, owner)))


def adopt_classes(source: Model, bags: Bags, owner: str = "the source") -> Model:
    """Give a source that came without classes the bags' 0/1, ±1 or boolean labels."""
    if not source.has_default_classes:
        return source
    return replace(source, classes=implied_classes(bags, owner))


def _arguments(model: Model) -> dict[str, Any]:
    given = {name: getattr(model, name) for name in ARGUMENTS}
    return given | {"classes": None} if model.has_default_classes else given


def class_scores(model: Model, bags: Bags) -> Floats:
    """Score aligned bags: one column for each class, which for two classes is [−g, g]."""
    scores = row_scores(model, bags)
    return np.concatenate([-scores, scores], axis=1) if scores.shape[1] == 1 else scores


def row_scores(model: Model, bags: Bags) -> Floats:
    """Score aligned bags, each under its task's weights: one column for each row of weights."""
    step = max(1, _SCORED_VALUES // (len(model.dictionary) + len(model.intercept)))
    if len(bags) > step:
        parts = (bags[start : start + step] for start in range(0, len(bags), step))
        return np.concatenate([row_scores(model, part) for part in parts])
    columns = model._columns[bags.instances.dtype]
    maxima, means = pool(bags, columns, len(model.dictionary), model.centre)
    scores: Floats = maxima @ model.weights.T + model.intercept
    if means.size:
        scores += means
    if model.tasks is not None and bags.tasks is not None:
        places = task_places(model, bags)
        for place in np.unique(places[places >= 0]):
            own = np.flatnonzero(places == place)
            _, means = pool(bags.take(own), model.tasks.mean_weights[place].T, 0, model.centre)
            scores[own] += maxima[own] @ model.tasks.weights[place].T + means
            scores[own] += model.tasks.intercept[place]
    return scores


def task_places(model: Model, bags: Bags) -> Ints:
    """Return each bag's place among the model's tasks, or -1 where the shared weights apply."""
    tasks = bags.tasks or (None,) * len(bags)
    return np.array([model._task_places.get(task, -1) for task in tasks], np.int64)


def class_array(classes: tuple[Label, ...]) -> Array:
    """Return the classes as an array in which each keeps its type."""
    return np.array(classes, None if len(set(map(type, classes))) == 1 else object)


def _real(name: str, values: object) -> Floats:
    array = as_real(values, name).astype(np.float64, copy=False)
    for index, cause in unusable_values(array, 1):
        place = "".join(f"[{axis}]" for axis in np.unravel_index(index, array.shape))
        raise InputError(f"{name}{place}: {cause}", "invalid_number")
    return array


def _shaped(name: str, values: object, *shape: int) -> Floats:
    array = _real(name, values)
    if array.shape != shape:
        raise InputError(f"{name}: expected shape {shape}, got {array.shape}", "invalid_model")
    return array


def _terms(dictionary: Any, weights: Any, mean_weights: Any) -> tuple[Floats, Floats, Floats]:
    if (dictionary is None) != (weights is None) or (weights is None and mean_weights is None):
        cause = "a model needs `dictionary` with `weights`, or `mean_weights`, or all three"
        raise InputError(cause, "invalid_model")
    if mean_weights is not None:
        mean_weights = np.atleast_2d(_real("mean_weights", mean_weights))
    if dictionary is None:
        dictionary = np.empty((0, mean_weights.shape[1]))
        weights = np.empty((len(mean_weights), 0))
    dictionary, weights = _real("dictionary", dictionary), np.atleast_2d(_real("weights", weights))
    if dictionary.ndim != 2 or dictionary.shape[1] == 0 or len(weights) == 0:
        cause = f"expected codewords × features and their weights, got shape {dictionary.shape}"
        raise InputError(f"dictionary: {cause}", "invalid_model")
    if weights.shape[1:] != dictionary.shape[:1]:
        cause = f"{weights.shape[-1]} in a row, but the dictionary has {len(dictionary)} codewords"
        raise InputError(f"weights: {cause}", "invalid_model")
    shape = (len(weights), dictionary.shape[1])
    mean_weights = np.zeros(shape) if mean_weights is None else mean_weights
    return dictionary, weights, _shaped("mean_weights", mean_weights, *shape)


def _classes(given: Iterable[object] | None, n_rows: int) -> tuple[Label, ...]:
    labels = DEFAULT_CLASSES if given is None else tuple(map(as_label, given))
    classes = tuple(label for label in labels if label is not None)
    if len(count_labels(classes)) < max(2, len(labels)):
        cause = f"expected two or more distinct labels, got {quote_some(labels) or 'none'}"
    elif n_rows != (1 if len(classes) == 2 else len(classes)):
        cause = (
            f"{len(classes)} classes, but {n_rows} rows of weights; two classes take one vector, "
            "and more take one row for each of `classes`"
        )
    else:
        return classes
    raise InputError(f"classes: {cause}", "invalid_model")


def _check_parts(model: Model) -> None:
    if (tasks := model.tasks) is not None:
        for name in ("weights", "mean_weights", "intercept"):
            shape = getattr(model, name).shape
            _shaped(f"tasks.{name}", getattr(tasks, name), len(tasks.names), *shape)
    if (drift := model.drift) is not None:
        for entry in fields(drift):
            shape = np.shape(getattr(drift, entry.name))
            if entry.metadata.get("per_feature") and shape[-1:] != (model.n_features,):
                cause = f"expected {model.n_features} features, got shape {shape}"
                raise InputError(f"drift.{entry.name}: {cause}", "invalid_model")
