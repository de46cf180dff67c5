"""The estimator for D-SVM, MD-SVM and independent SVMs."""

from dataclasses import fields

from core.fit.estimator import BagEstimator
from core.fit.problem import ClassWeight, Fit, Problem
from core.fit.progress import Progress
from core.methods.dsvm.candidates import DSVMParameters
from core.methods.dsvm.sites import fit_sites
from core.model.form import Model


class DSVM(BagEstimator):
    """Linear SVMs that share a dictionary of covariances: one for each class and each `task`.

    With a `source`, it adapts that model to all the sites that the bags' `task` values name.
    `method` is "dsvm", "mdsvm" (which also draws the tasks' α together) or "svm" (which shares
    nothing). `lambda1` weighs the hinge loss, `lambda2` the weights, `gamma` the size of α and
    `lambda3` its spread; `variance_floor` is the variance that every weight has whatever α is.
    Parameters left at None are chosen by cross-validation.
    """

    def __init__(
        self,
        source: Model | None = None,
        *,
        method: str = "dsvm",
        n_atoms: int | None = None,
        lambda1: float | None = None,
        lambda2: float | None = None,
        gamma: float | None = None,
        lambda3: float | None = None,
        variance_floor: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        class_weight: ClassWeight = None,
        min_recall: float | None = None,
        positive_label: object = None,
        random_state: int = 0,
    ) -> None:
        self.source = source
        self.method = method
        self.n_atoms = n_atoms
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.gamma = gamma
        self.lambda3 = lambda3
        self.variance_floor = variance_floor
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.min_recall = min_recall
        self.positive_label = positive_label
        self.random_state = random_state

    def _solve(self, problem: Problem, progress: Progress) -> Fit:
        params = {entry.name: getattr(self, entry.name) for entry in fields(DSVMParameters)}
        return fit_sites(problem, progress, seed=self.random_state, **params)
