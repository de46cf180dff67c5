"""The methods: the routes of each, its estimator, and its parameters with their bounds.

The API's schemas, the check of a job and the estimators all read this. Keep it light to import.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from core.fit.parameters import (
    COUNT,
    MANY_CLASSES,
    NON_NEGATIVE,
    POSITIVE,
    SHARED,
    Method,
    Parameter,
)

if TYPE_CHECKING:
    from core.fit.estimator import BagEstimator
    from core.model.model import Model


_GOALS = {name: value for name, value in SHARED.items() if name != "class_weight"}
_AUTO = (
    SHARED
    | MANY_CLASSES
    | {
        "new_classes": Parameter(bool, "Let labels that the source lacks become classes."),
        "standalone": Parameter(bool, "Give a model that needs no external scores."),
    }
)
_SOLVER = SHARED | MANY_CLASSES | {"max_iter": COUNT, "tol": NON_NEGATIVE}
_QP = Parameter(str, choices=("auto", "cd", "cvxopt"))
_DICTIONARY = _SOLVER | {"n_codewords": COUNT, "c1": POSITIVE, "c2": POSITIVE, "qp": _QP}
_SVM = _SOLVER | {"lambda1": POSITIVE}
_DSVM = _SVM | {"n_atoms": COUNT, "lambda2": POSITIVE, "gamma": POSITIVE}
_DSVM |= {"lambda3": NON_NEGATIVE, "variance_floor": POSITIVE}

METHODS = {
    "auto": Method(("adapt",), "auto:AutoAdapter", _AUTO, least_unlabelled=1),
    "dictionary": Method(("train",), "dictionary:DictionaryClassifier", _DICTIONARY),
    "dtc": Method(("adapt",), "dtc:DTC", _DICTIONARY),
    "dsvm": Method(("train", "adapt"), "dsvm:DSVM", _DSVM),
    "mdsvm": Method(("train", "adapt"), "dsvm:DSVM", _DSVM),
    "svm": Method(("train",), "dsvm:DSVM", _SVM),
    "calibrate": Method(("adapt",), "calibrate:Calibrator", _GOALS, 50, needs_shares=True),
}


def make_estimator(name: str, source: "Model | None", **params: Any) -> "BagEstimator":
    folder, _, kind = METHODS[name].estimator.partition(":")
    estimator: BagEstimator = resolve_name(f"core.methods.{folder}.estimator:{kind}")(**params)
    # One class may serve several methods, and then takes the name as a parameter.
    given = {"source": source, "method": name}
    estimator.set_params(**{key: given[key] for key in given if key in estimator.get_params()})
    return estimator
