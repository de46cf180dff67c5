"""One adaptation without its report: from labelled bags to a blended `Model`."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.data.arrays import Floats, Ints
from core.fit.features import to_model
from core.fit.problem import Fit, Problem
from core.fit.scaling import SMALLEST_SPREAD
from core.fit.space import make_space
from core.methods.auto.decision import fit_logistic, to_logits
from core.methods.auto.experts import Expert, Labels, recentred, spread
from core.methods.auto.pruning import prune
from core.methods.auto.ridge import MAX_EXACT
from core.methods.auto.stacking import add_dtc, regress
from core.methods.auto.unlabelled import self_train
from core.model.blending import blend
from core.model.form import Model, class_scores, replace

_CLEARANCE = 0.1


@dataclass(frozen=True)
class DTCPart:
    """DTC fitted on a problem, and class scores for its bags from fits that did not see them."""

    model: Model
    held_out: Floats


class Learner:
    """Fits the blend, and a model of the target alone, on features that are pooled once."""

    def __init__(self, problem: Problem, groups: Ints, seed: int) -> None:
        assert problem.source is not None
        self._problem, self._source, self._seed = problem, problem.source, seed
        self._present, targets = np.unique(problem.targets, return_inverse=True)
        self._labels = Labels(targets, groups, len(self._present))
        self._pool = problem.unlabelled if len(targets) <= MAX_EXACT else None
        parts = [problem.bags] if self._pool is None else [problem.bags, self._pool]
        self._space = make_space(parts, self._source, seed)
        self._source_scores = np.vstack([class_scores(self._source, bags) for bags in parts])
        # Maps scores for all the classes to centred scores for those that are present.
        chosen = np.eye(len(problem.classes))[:, self._present]
        self._contrast = chosen - chosen.mean(axis=1, keepdims=True)

    def target_only(self) -> Model:
        """Fit the ridge regressions with no help from the source."""
        shift = np.where(np.isin(np.arange(len(self._contrast)), self._present), 0.0, -1e6)
        if len(self._present) == 1:
            return _mapped(self._source, np.zeros((len(shift),) * 2), shift)
        expert = regress(self._space, self._labels, None, self._seed)
        return self._model(self._logits(expert)[0], None, np.zeros((len(shift),) * 2), shift)

    def adapted(self, dtc: DTCPart) -> Fit:
        """Fit the blend. With one class there is nothing to learn, and the source is kept."""
        labels, n = self._labels, len(self._labels.targets)
        if len(self._present) == 1:
            size = self._source_factor(float(np.abs(self._source_scores).mean())) or 1.0
            mapping = size * np.eye(len(self._contrast))
            kept = _mapped(self._source, mapping, np.zeros(len(mapping)))
            return Fit(kept, {}, details={"blend": _details(0, False)})
        scores, zero = self._source_scores @ self._contrast, np.zeros(labels.n_classes)
        factor = self._source_factor(spread(scores[:n]))
        source = recentred(Expert(scores[:n], zero, source=1.0) * factor, labels)
        expert = regress(self._space, labels, source, self._seed)
        if self._pool is not None:
            expert = self_train(self._space, labels, expert, scores[n:])
        expert = add_dtc(expert, Expert(dtc.held_out @ self._contrast, zero, dtc=1.0), labels)
        logits, tilted = self._logits(expert)
        model = self._model(logits, dtc.model, *self._absent(source, logits))
        details = _details(len(scores) - n, tilted)
        return Fit(prune(model, self._source, self._problem.bags), {}, details={"blend": details})

    def _source_factor(self, size: float) -> float:
        """Return 1 / `size`, or zero if the source's scores vary only by rounding."""
        source = self._source
        largest = max(np.abs(w).max(initial=0) for w in (source.weights, source.mean_weights))
        least = max(1e-7 * np.abs(self._source_scores).max(), SMALLEST_SPREAD * largest)
        return 1 / size if size > least else 0.0

    def _logits(self, expert: Expert) -> tuple[Expert, bool]:
        return to_logits(expert, self._labels, self._problem.class_weights[self._present])

    def _absent(self, source: Expert, logits: Expert) -> tuple[Floats, Floats]:
        """Score the classes without a labelled bag as the source does, but win no labelled bag.

        Returns a map from the source's class scores to theirs, and a shift.
        """
        identity = np.eye(len(self._contrast))
        mapping = identity - identity[:, self._present].mean(axis=1, keepdims=True)
        is_absent = ~identity[self._present].any(axis=0)
        scale = fit_logistic(source.held, self._labels, np.zeros(len(self._present)))[0]
        mapping *= scale * source.source * is_absent
        own = self._source_scores[: len(logits.held)] @ mapping
        leads = (own - logits.held.max(axis=1, keepdims=True))[logits.scored]
        return mapping, np.minimum(0, -leads.max(axis=0) - _CLEARANCE) * is_absent

    def _model(self, logits: Expert, dtc: Model | None, mapping: Floats, shift: Floats) -> Model:
        """Return the expert as a model, plus the source's class scores @ `mapping` + `shift`."""
        place = np.eye(len(shift))[self._present]
        rows = place @ _to_rows(len(shift))
        space, classes = self._space, self._problem.classes
        weights, bias = (np.asarray(logits.weights) @ rows).T, logits.bias @ rows
        learnt = to_model(list(space.blocks.values()), weights, bias, classes, space.centre)
        through = self._contrast @ place
        parts = [learnt, _mapped(self._source, logits.source * through + mapping, shift)]
        if dtc is not None and logits.dtc:
            parts.append(_mapped(dtc, logits.dtc * through, 0 * shift))
        model = blend([(1.0, part) for part in parts])
        return replace(model, classes=None) if self._source.has_default_classes else model


def _details(n_unlabelled: int, tilted: bool) -> dict[str, Any]:
    return {"n_unlabelled": n_unlabelled, "favours_rare_classes": tilted}


def _to_rows(n_classes: int) -> Floats:
    """Map class scores to the rows of a model, which for two classes are one."""
    return np.array([[-0.5], [0.5]]) if n_classes == 2 else np.eye(n_classes)


def _mapped(model: Model, mapping: Floats, shift: Floats) -> Model:
    """Return the model whose class scores are this one's @ `mapping` + `shift`."""
    to_rows = _to_rows(len(shift))
    matrix = (np.linalg.pinv(to_rows) @ mapping @ to_rows).T
    tasks = model.tasks
    if tasks is not None:
        tasks = dataclasses.replace(
            tasks,
            weights=matrix @ tasks.weights,
            mean_weights=matrix @ tasks.mean_weights,
            intercept=tasks.intercept @ matrix.T,
        )
    return Model(
        model.dictionary,
        matrix @ model.weights,
        mean_weights=matrix @ model.mean_weights,
        intercept=matrix @ model.intercept + shift @ to_rows,
        classes=None if model.has_default_classes else model.classes,
        centre=model.centre,
        tasks=tasks,
    )
