"""What the estimators share: scikit-learn's conventions around one method."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from core.alignment import align_model
from core.arrays import Array, Floats
from core.bags import as_bags
from core.fitting import ClassWeight, Fit, Problem, pose
from core.model import Model, class_array, replace
from core.progress import Callback, Progress


class BagEstimator(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A classifier of `Bags`, of a list of matrices, or of a matrix whose rows are bags of one.

    After `fit`, `model_` is the `Model`, `report_` the report, and `classes_` the classes.
    """

    class_weight: ClassWeight
    min_recall: float | None
    positive_label: object
    random_state: int

    @abstractmethod
    def _solve(self, problem: Problem, progress: Progress) -> Fit:
        """Run the method."""

    def fit(
        self, bags: Any, y: Iterable[object] | None = None, *, callback: Callback | None = None
    ) -> Self:
        """Fit on `bags`, labelled by `y` or by their own labels; None marks an unlabelled bag.

        `callback(fraction, stage, objective)` follows the fit, and stops it by returning True.
        """
        bags = as_bags(bags, y)
        source: Model | None = getattr(self, "source", None)
        problem = pose(bags, source, self.class_weight)
        fit = self._solve(problem, Progress(callback))
        known = problem.source or fit.model
        imputed = problem.bags.imputed
        model = replace(
            fit.model,
            feature_names=known.feature_names or bags.feature_names,
            feature_space=known.feature_space or bags.feature_space,
            medians=imputed.medians if imputed else known.medians,
        )
        self.model_ = align_model(model, source.feature_names if source else None, None)
        self.report_ = {
            "params": fit.params,
            "converged": fit.converged,
            "warnings": fit.warnings,
            **fit.details,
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

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_
