"""What the estimators share: scikit-learn's conventions around one method."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from core.data.arrays import Array, Floats
from core.data.bags import as_bags, class_indices
from core.errors import InputError
from core.fit.calibration import calibrate
from core.fit.parameters import Parameter
from core.fit.problem import ClassWeight, Fit, Problem, make_problem, recall_class
from core.fit.profiles import summarise
from core.fit.progress import Callback, Progress
from core.model.form import (
    Model,
    adopt_classes,
    align,
    align_model,
    class_array,
    class_scores,
    replace,
)


@dataclass(kw_only=True, eq=False, repr=False)
class BagEstimator(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A classifier of `Bags`, of a list of matrices, or of a matrix whose rows are bags of one.

    After `fit`, `model_` is the `Model`, `report_` the report, and `classes_` the classes.
    """

    class_weight: ClassWeight = None
    min_recall: float | None = None
    positive_label: object = None
    random_state: int = 0

    @abstractmethod
    def _parameters(self) -> Mapping[str, Parameter]:
        """Return the method's parameters, from the registry."""

    @abstractmethod
    def _solve(self, problem: Problem, progress: Progress) -> Fit:
        """Run the method."""

    def fit(
        self, bags: Any, y: Iterable[object] | None = None, *, callback: Callback | None = None
    ) -> Self:
        """Fit on `bags`, labelled by `y` or by their own labels; None marks an unlabelled bag.

        `callback(fraction, stage, objective)` follows the fit, and stops it by returning True.
        """
        Parameter(int, least=0).check("random_state", self.random_state)
        for name, parameter in self._parameters().items():
            parameter.check(name, getattr(self, name))
        bags, source = as_bags(bags, y), getattr(self, "source", None)
        if source is not None and not isinstance(source, Model):
            cause = f"expected a Model, such as an estimator's model_, got {type(source).__name__}"
            raise InputError(f"source: {cause}", "invalid_parameter")
        problem = make_problem(bags, source, self.class_weight)
        positive = recall_class(self.min_recall, self.positive_label, problem.classes)
        progress = Progress(callback)
        fit = self._solve(problem, progress)
        model, entries, warnings = calibrate(
            _described(fit.model, problem), problem, fit.held_out, self.min_recall, positive
        )
        model = replace(model, drift=summarise(align(model, bags)[1]))
        progress.update(1.0)
        self.model_ = align_model(model, source.feature_names if source else None, None)
        self.report_ = {
            "params": fit.params | self._shared_params(problem, positive),
            "converged": fit.converged,
            "warnings": fit.warnings + warnings,
            **fit.details,
            **entries,
        }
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

    def _shared_params(self, problem: Problem, positive: int | None) -> dict[str, Any]:
        """Those of the parameters that all methods take which were set, as JSON values."""
        params: dict[str, Any] = {}
        if isinstance(self.class_weight, dict):
            weights = self.class_weight.items()
            params["class_weight"] = {str(label): float(weight) for label, weight in weights}
        elif self.class_weight is not None:
            params["class_weight"] = self.class_weight
        if self.min_recall is not None and positive is not None:
            params["min_recall"] = float(self.min_recall)
            params["positive_label"] = problem.classes[positive]
        return params

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_


def _described(model: Model, problem: Problem) -> Model:
    """Give a model the names and medians of its source, or else those of its bags."""
    known, bags = problem.source or model, problem.bags
    return replace(
        model,
        feature_names=known.feature_names or bags.feature_names,
        feature_space=known.feature_space or bags.feature_space,
        medians=bags.imputed.medians if bags.imputed else known.medians,
    )
