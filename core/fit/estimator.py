"""What the estimators share: scikit-learn's conventions around one method."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from core.data.arrays import Array, Floats
from core.data.bags import as_bags, class_indices
from core.data.labels import Label
from core.errors import InputError
from core.fit.goals import Goals, inherited
from core.fit.parameters import SHARED, Method, Parameter
from core.fit.problem import Fit, Problem
from core.fit.progress import Callback, Progress
from core.fit.round import Round
from core.model.form import (
    Model,
    adopt_classes,
    align,
    class_array,
    class_scores,
    replace,
)


@dataclass(kw_only=True, eq=False, repr=False)
class BagEstimator(Goals, ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A classifier of `Bags`, of a list of matrices, or of a matrix whose rows are bags of one.

    After `fit`, `model_` is the `Model`, `report_` the report, and `classes_` the classes.
    An adaptation takes the source's `min_recall` and the like where it has none; `inherit` can
    turn that off, or name the ones to take.
    """

    inherit: bool | Collection[str] = True
    random_state: int = 0

    @abstractmethod
    def _method(self) -> Method:
        """Return the method's entry in the registry."""

    @abstractmethod
    def _solve(self, problem: Problem, progress: Progress) -> Fit:
        """Run the method."""

    def fit(
        self,
        bags: Any,
        y: Iterable[object] | None = None,
        *,
        callback: Callback | None = None,
        ancestors: Iterable[Model] = (),
        cache: Path | None = None,
    ) -> Self:
        """Fit on `bags`, labelled by `y` or by their own labels; None marks an unlabelled bag.

        `callback(fraction, stage, objective)` follows the fit, and stops it by returning True.
        `ancestors` are earlier versions of the source, latest first, which a fit may go back to.
        `cache` is a folder for just these instances, where fits on slides keep what they pooled.
        """
        Parameter(int, least=0).check("random_state", self.random_state)
        bags, source = as_bags(bags, y), getattr(self, "source", None)
        if source is not None and not isinstance(source, Model):
            cause = f"expected a Model, such as an estimator's model_, got {type(source).__name__}"
            raise InputError(f"source: {cause}", "invalid_parameter")
        method, progress = self._method(), Progress(callback)
        params = {name: getattr(self, name) for name in method.parameters}
        params = {name: value for name, value in params.items() if value is not None}
        allowed = method.parameters if self.inherit is True else self.inherit or ()
        taken = {} if source is None else inherited(source, bags, params, allowed)
        params |= {name: taken[name] for name in taken.keys() & method.parameters.keys()}
        for name, value in params.items():
            method.parameters[name].check(name, value)
        settled = copy.copy(self).set_params(**params)
        this_round = Round(bags, source, ancestors, params, method, cache)
        fit = settled._solve(this_round.problem, progress)
        model, entries = this_round.finish(fit, settled, self.random_state)
        progress.update(1.0)
        self.report_ = {
            "params": fit.params | _reported(settled, model.classes),
            "inherited": [name for name in taken if name in params],
            "converged": fit.converged,
            "warnings": this_round.warnings,
            **fit.details,
            **entries,
        }
        self.model_ = replace(model, metadata={"report": self.report_})
        self.classes_ = class_array(self.model_.classes)
        self.n_features_in_ = bags.n_features
        return self

    def decision_function(self, bags: Any) -> Floats:
        """Return one score for each bag with two classes, otherwise one for each bag and class."""
        return self._fitted().decision_function(bags)

    def predict(self, bags: Any) -> Array:
        """Return the class of each bag."""
        return self._fitted().predict(bags)

    def predict_proba(self, bags: Any) -> Floats:
        """Return the probability of each class for each bag."""
        return self._fitted().predict_proba(bags)

    def score(
        self, bags: Any, y: Iterable[object] | None = None, sample_weight: Any = None
    ) -> float:
        """Return the accuracy on the labelled bags; without `y`, `Bags` give their own labels."""
        bags = as_bags(bags, y)
        if not (known := bags.labelled).any():
            raise InputError(f"none of the {len(bags)} bags has a label", "no_labelled_bags")
        model, bags = align(adopt_classes(self._fitted(), bags, "the model"), bags)
        right = class_scores(model, bags).argmax(axis=1) == class_indices(bags, model.classes)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(right[known], weights=weights))

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_


def _reported(estimator: BagEstimator, classes: tuple[Label, ...]) -> dict[str, Any]:
    """Return the goals and switches that were set, as JSON values."""
    params: dict[str, Any] = {}
    for name, parameter in estimator._method().parameters.items():
        value = getattr(estimator, name)
        if value is None or not (name in SHARED or parameter.kind is bool):
            continue
        if isinstance(value, dict):
            params[name] = {str(label): float(number) for label, number in value.items()}
        elif parameter.kind is not object:
            params[name] = float(value) if parameter.kind is float else value
    if (positive := estimator.positive_class(classes)) is not None:
        params["positive_label"] = classes[positive]
    return params
