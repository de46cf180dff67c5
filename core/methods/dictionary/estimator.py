"""Training a source model from labelled bags."""

from dataclasses import dataclass

from core.fit.estimator import MethodEstimator
from core.fit.parameters import Method
from core.fit.problem import Fit, Problem
from core.fit.progress import Progress
from core.methods.dictionary.parameters import DictionaryParameters
from core.methods.dictionary.selection import SourceFit
from core.methods.registry import METHODS


@dataclass(eq=False, repr=False)
class DictionaryClassifier(DictionaryParameters, MethodEstimator):
    """A dictionary of codewords and a classifier on it, learnt together, with a mean term.

    `n_codewords` sizes the dictionary, `c1` and `c2` penalise its weights and its codewords, and
    `max_iter` and `tol` end the rounds. `qp` ("auto", "cd" or "cvxopt") solves the mean term.
    A parameter left as None is chosen from the data.
    """

    def _method(self) -> Method:
        return METHODS["dictionary"]

    def _solve(self, problem: Problem, progress: Progress) -> list[Fit]:
        return SourceFit(problem.labelled, self).run(problem, progress)
