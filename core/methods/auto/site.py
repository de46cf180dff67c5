"""All that a job knows of its bags without reading a label, and the way from experts to models."""

import numpy as np

from core.data.arrays import Floats
from core.fit.features import to_scorer
from core.fit.problem import Problem
from core.fit.scaling import SMALLEST_SPREAD
from core.fit.space import make_space
from core.methods.auto.experts import NOTHING, Expert, spread
from core.methods.auto.pruning import prune
from core.model.model import Model
from core.model.scorer import Scorer, blend, by_class, to_rows


class Site:
    """Pooled features and the source's scores, made once and shared by the folds.

    The rows are the problem's labelled bags, and then its unlabelled ones.
    """

    def __init__(self, problem: Problem, seed: int) -> None:
        model = problem.outcomes[0].source
        assert model is not None
        self.classes, n_known = problem.outcomes[0].classes, len(model.classes)
        self.pooled = problem.pooled
        self.space = make_space(problem.pooled, model.scorer, seed)
        # A class that the source lacks gets the mean of its scores.
        widening = _centring(n_known) @ np.eye(n_known, len(self.classes))
        given = by_class(model.scorer.scores(problem.pooled))
        self.source_scores: Floats = given @ widening
        """As DTC takes them: on the source's scale, and not centred."""
        self.source = model.scorer
        if n_known < len(self.classes):
            self.source = _mapped(self.source, widening)
        else:
            self.source_scores = given
        self._centred = given @ widening
        self.is_blind = spread(self._centred) <= _rounding(model, given)
        """Whether the source gives all bags the same scores, but for rounding."""

    def __len__(self) -> int:
        return len(self.source_scores)

    def source_expert(self) -> Expert:
        """Return the source, for all rows, at unit spread or else at unit size."""
        size = float(np.abs(self._centred).max()) if self.is_blind else spread(self._centred)
        return Expert(self._centred, source=1.0) * (1 / size if size > SMALLEST_SPREAD**2 else 0.0)

    def scores(self, expert: Expert, change: Floats | float = 0.0) -> Floats:
        """Score all rows as `model` would, given the scores of DTC's `change`."""
        scores = expert.source * self._centred + expert.dtc * change + expert.bias
        if isinstance(expert.weights, np.ndarray):
            scores += self.space.scores(expert.weights, as_model=True)
        return np.asarray(scores)

    def model(self, expert: Expert, change: Scorer | None) -> Scorer:
        n_classes, blocks = len(self.classes), list(self.space.blocks.values())
        rows, zero = to_rows(n_classes), np.zeros(n_classes)
        weights = expert.weights + np.zeros((sum(block.width for block in blocks), n_classes))
        bias = (expert.bias + zero) @ rows
        parts = [(1.0, to_scorer(blocks, (weights @ rows).T[None], bias[None], self.space.centre))]
        for share, part in ((expert.source, self.source), (expert.dtc, change)):
            if share and part is not None:
                parts.append((share, _mapped(part, _centring(n_classes))))
        return prune(blend(parts), self.source, self.pooled)


def _mapped(scorer: Scorer, mapping: Floats) -> Scorer:
    return scorer.mapped(by_class(np.eye(scorer.n_rows)) @ mapping @ to_rows(mapping.shape[1]))


def _centring(n_classes: int) -> Floats:
    return np.eye(n_classes) - 1 / n_classes


def _rounding(source: Model, scores: Floats) -> float:
    largest = max(np.abs(w).max(initial=0) for w in (source.weights, source.mean_weights))
    return float(max(NOTHING * np.abs(scores).max(), SMALLEST_SPREAD * largest))
