"""The one model form, and its scorer."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import IO, Any

import numpy as np

from core.data.arrays import Array, Floats, Ints
from core.data.bags import Bags, as_bags, with_medians
from core.data.bags import replace as replace_bags
from core.data.checks import checked_names, name_bag
from core.data.labels import Label, as_text
from core.errors import InputError, quote_some
from core.model import parts as model_parts
from core.model.alignment import check_space, column_order, implied_classes, reordered
from core.model.checks import checked_classes, checked_terms, real, shaped
from core.model.external import external_inputs
from core.model.file import ARGUMENTS, read_arguments, write_arguments
from core.model.pooling import pool

_SCORED_VALUES = 1 << 21  # bags are scored in slices whose pooled maxima take a few MiB
_MAX_FILE_BYTES = 16 << 30  # far above any real model: it only stops a file that unpacks for ever


class Model:
    """A classifier of bags. With x_j the instances of a bag, less the `centre` if there is one:

        scores = weights · [max_j dictionary_k · x_j]_k + mean_weights · mean_j x_j
                 + external.weights · s + intercept

    Here s is another model's output, if this one needs it.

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
        external: model_parts.External | None = None,
        review: model_parts.Review | None = None,
        columns: model_parts.Columns | None = None,
        seen: model_parts.Seen | None = None,
        start: model_parts.Start | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self.dictionary, self.weights, self.mean_weights = checked_terms(
            dictionary, weights, mean_weights
        )
        n_rows, width = self.mean_weights.shape
        if not width and external is None:
            raise InputError("dictionary: a model needs at least one feature", "invalid_model")
        self.n_features: int = width if columns is None else columns.width
        """Zero if the model reads external scores alone, and so takes bags of any width."""
        self.has_default_classes = classes is None
        self.classes = checked_classes(classes, n_rows)
        intercept = np.zeros(n_rows) if intercept is None else intercept
        self.intercept = shaped("intercept", np.atleast_1d(real("intercept", intercept)), n_rows)
        self.centre = None if centre is None else shaped("centre", centre, width)
        self.medians = None if medians is None else shaped("medians", medians, self.n_features)
        self.feature_names = checked_names(feature_names, self.n_features)
        self.feature_space = as_text(feature_space)
        self.calibration = calibration
        self.tasks = tasks
        self.covariance = covariance
        self.drift = drift
        self.external = external
        self.review = review
        self.columns = columns
        self.seen = seen
        self.start = start
        self.metadata = dict(metadata or {})
        _check_parts(self)

    @classmethod
    def from_external(cls, classes: Iterable[object], kind: str = "probabilities") -> "Model":
        """Stand for a model that runs elsewhere, whose output of this `kind` the bags carry."""
        classes = tuple(classes)
        weights = to_rows(max(2, len(classes))).T
        return cls(
            mean_weights=np.empty((len(weights), 0)),
            classes=classes,
            external=model_parts.External(kind, weights),
            calibration=model_parts.Calibration(1.0) if kind == "probabilities" else None,
        )

    @property
    def needs_external_scores(self) -> bool:
        return self.external is not None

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
        model, bags = align(self, as_bags(bags))
        return self.calibration.probabilities(class_scores(model, bags), task_places(model, bags))

    def save(self, file: str | PathLike[str] | IO[bytes]) -> None:
        """Write the model as an `.npz` that needs no pickle."""
        write_arguments(arguments_of(self), self.classes, file)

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
    return Model(**arguments_of(model) | changes)


def prepare(model: Model) -> None:
    """Lay the weights out for scoring now, so that no copy of the model has to."""
    model._columns  # noqa: B018


def read_model(file: str | PathLike[str] | IO[bytes], max_bytes: int = _MAX_FILE_BYTES) -> Model:
    """Read a model file that unpacks to at most `max_bytes`."""
    try:
        return Model(**read_arguments(file, max_bytes))
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"the model file is damaged: {error}", "corrupt_file") from None


def align(model: Model, bags: Bags, owner: str = "the model") -> tuple[Model, Bags]:
    """Make bags ready to be scored: align their features, and check their external scores."""
    model, bags = align_features(model, bags, owner)
    if model.external is not None:
        external_inputs(model.external, model.classes, bags, owner)
    return model, bags


def align_features(model: Model, bags: Bags, owner: str) -> tuple[Model, Bags]:
    """Return the model in the bags' column order, and the bags with the model's medians.

    The model is reordered, not the bags, because they may be far larger than memory.
    """
    model = align_model(model, bags.feature_names, bags.feature_space, owner)
    if model.n_features not in (0, bags.n_features):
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
    return Model(**reordered(arguments_of(model), column_order(model.feature_names, names, owner)))


def adopt_classes(source: Model, bags: Bags, owner: str = "the source") -> Model:
    """Give a source that came without classes the bags' 0/1, ±1 or boolean labels."""
    if not source.has_default_classes:
        return source
    return replace(source, classes=implied_classes(bags, owner))


def arguments_of(model: Model) -> dict[str, Any]:
    """Return what the constructor takes to make this model again."""
    given = {name: getattr(model, name) for name in ARGUMENTS}
    return given | {"classes": None} if model.has_default_classes else given


def class_scores(model: Model, bags: Bags) -> Floats:
    """Score aligned bags: one column for each class, which for two classes is [−g, g]."""
    return by_class(row_scores(model, bags))


def by_class(scores: Floats) -> Floats:
    """Turn one column for each row of weights into one for each class."""
    return np.concatenate([-scores, scores], axis=1) if scores.shape[1] == 1 else scores


def to_rows(n_classes: int) -> Floats:
    """Return the matrix that does the reverse of `by_class`."""
    return np.array([[-0.5], [0.5]]) if n_classes == 2 else np.eye(n_classes)


def as_read(model: Model, bags: Bags) -> Bags:
    """Return aligned bags with only the columns that the model has weights for."""
    if model.columns is None and model.n_features:
        return bags
    kept = bags.instances[:, model.columns.indices if model.columns else []]
    return replace_bags(bags, instances=kept if bags.is_sparse else np.ascontiguousarray(kept))


def row_scores(model: Model, bags: Bags) -> Floats:
    """Score aligned bags, each under its task's weights: one column for each row of weights."""
    step = max(1, _SCORED_VALUES // (len(model.dictionary) + len(model.intercept)))
    if len(bags) > step:
        parts = (bags[start : start + step] for start in range(0, len(bags), step))
        return np.concatenate([row_scores(model, part) for part in parts])
    bags = as_read(model, bags)
    columns = model._columns[bags.dtype]
    maxima, means = pool(bags, columns, len(model.dictionary), model.centre)
    scores: Floats = maxima @ model.weights.T + model.intercept
    if means.size:
        scores += means
    if model.external is not None:
        given = external_inputs(model.external, model.classes, bags)
        scores += given @ model.external.weights.T
    if model.tasks is not None and bags.tasks is not None:
        places = task_places(model, bags)
        for place in np.unique(places[places >= 0]):
            own = np.flatnonzero(places == place)
            _, means = pool(bags.take(own), model.tasks.mean_weights[place].T, 0, model.centre)
            scores[own] += maxima[own] @ model.tasks.weights[place].T + means
            scores[own] += model.tasks.intercept[place]
            if model.tasks.external_weights is not None:
                scores[own] += given[own] @ model.tasks.external_weights[place].T
    return scores


def task_places(model: Model, bags: Bags) -> Ints:
    """Return each bag's place among the model's tasks, or -1 where the shared weights apply."""
    tasks = bags.tasks or (None,) * len(bags)
    return np.array([model._task_places.get(task, -1) for task in tasks], np.int64)


def class_array(classes: tuple[Label, ...]) -> Array:
    """Return the classes as an array in which each keeps its type."""
    return np.array(classes, None if len(set(map(type, classes))) == 1 else object)


def _check_parts(model: Model) -> None:
    n_rows, n_read = model.mean_weights.shape
    if model.external is not None:
        n_given = min(max(2, model.external.weights.shape[1]), len(model.classes))
        shaped("external.weights", model.external.weights, n_rows, n_given)
    if model.columns is not None:
        shaped("columns.indices", model.columns.indices, n_read)
    if model.seen is not None:
        shaped("seen.held_out", model.seen.held_out, len(model.seen.held_out), n_rows)
    if model.review is not None and model.calibration is None:
        raise InputError("review: a model needs probabilities for that", "invalid_model")
    names = model.tasks.names if model.tasks else ()
    if model.calibration is not None and model.calibration.task_shifts is not None:
        shaped("calibration.task_shifts", model.calibration.task_shifts, len(names))
    if model.review is not None and model.review.task_confidences is not None:
        shaped("review.task_confidences", model.review.task_confidences, len(names))
    if (tasks := model.tasks) is not None:
        for name in ("weights", "mean_weights", "intercept"):
            shaped(f"tasks.{name}", getattr(tasks, name), len(names), *getattr(model, name).shape)
        if tasks.external_weights is not None:
            shape = model.external.weights.shape if model.external else ()
            shaped("tasks.external_weights", tasks.external_weights, len(names), *shape)
    if model.drift is not None:
        shaped("drift.mean", model.drift.mean, 2, n_read)
