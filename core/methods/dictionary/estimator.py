"""Training a source model from labelled bags."""

from core.fit.estimator import BagEstimator
from core.fit.problem import ClassWeight, Fit, Problem
from core.fit.progress import Progress
from core.methods.dictionary.parameters import DictionaryParameters
from core.methods.dictionary.selection import SourceFit


class DictionaryClassifier(BagEstimator):
    """A dictionary of codewords and a classifier on it, learnt together, with a mean term.

    `n_codewords` sizes the dictionary, `c1` and `c2` penalise its weights and its codewords, and
    `max_iter` and `tol` end the rounds. `qp` ("auto", "cd" or "cvxopt") solves the mean term.
    A parameter left as None is chosen from the data.
    """

    def __init__(
        self,
        *,
        n_codewords: int | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        qp: str | None = None,
        class_weight: ClassWeight = None,
        min_recall: float | None = None,
        positive_label: object = None,
        random_state: int = 0,
    ) -> None:
        self.n_codewords = n_codewords
        self.c1 = c1
        self.c2 = c2
        self.max_iter = max_iter
        self.tol = tol
        self.qp = qp
        self.class_weight = class_weight
        self.min_recall = min_recall
        self.positive_label = positive_label
        self.random_state = random_state

    def _solve(self, problem: Problem, progress: Progress) -> Fit:
        return SourceFit(problem, DictionaryParameters.of(self), self.random_state).run(progress)
