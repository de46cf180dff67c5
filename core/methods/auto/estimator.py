"""The default adaptation: one method that takes no tuning, from no labels to thousands."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from core.data.arrays import Floats, Ints
from core.errors import InputError, quote_some
from core.fit.estimator import MethodEstimator
from core.fit.parameters import Method
from core.fit.problem import Fit, HeldOut, Problem
from core.fit.progress import Progress
from core.fit.round import each_alone
from core.methods.auto.changes import Changes
from core.methods.auto.experts import Labels
from core.methods.auto.learner import Blend, Learner, Wishes
from core.methods.auto.pruning import prune
from core.methods.auto.site import Site
from core.methods.auto.validation import Validation
from core.methods.dsvm.candidates import DSVMParameters
from core.methods.dsvm.sites import fit_sites
from core.methods.registry import METHODS
from core.model.model import Model
from core.model.scorer import to_rows
from core.model.terms import ExternalTerm

_STANDALONE_BAGS = 30  # of each class; with fewer, the features stand in poorly for a network


@dataclass(eq=False, repr=False)
class AutoAdapter(MethodEstimator):
    """Adapt `source` to a site's bags, of which any number, or none, may have a label.

    With `standalone`, the result needs no external scores even if the source does. Labelled bags
    of several tasks get the many-site adaptation instead. `report_` compares the result with the
    source, DTC and a target-only model, on the same folds.
    """

    source: Model | None = None
    _: KW_ONLY
    new_classes: bool | None = None
    standalone: bool | None = None

    def _method(self) -> Method:
        return METHODS["auto"]

    def _solve(self, problem: Problem, progress: Progress) -> Sequence[Fit]:
        return each_alone(self._adapt)(problem, progress)

    def _adapt(self, problem: Problem, progress: Progress) -> Fit:
        if problem.source is None:
            raise InputError("source: an adaptation needs a source model", "invalid_parameter")
        seed, n, outcome = self.random_state, int(problem.is_labelled.sum()), problem.outcomes[0]
        standalone = outcome.standalone and problem.source.term(ExternalTerm) is not None
        problem = problem.take(order := np.argsort(~problem.is_labelled, kind="stable"))
        balanced = self.class_weight == "balanced"
        wishes = Wishes(outcome.shares, outcome.class_weights, balanced, standalone)
        progress.part(0.0, 0.2, "pooling").update(0.0)
        site = Site(problem, seed)
        learner = Learner(site, wishes, seed)
        sites = None if standalone else _site_codes(problem)
        validation = Validation.of(problem, site, sites, seed)
        first = progress.part(0.2, 0.3, "adapting", objective=sites is None)
        changes = Changes(problem, site, seed, first) if n else None
        tables: list[Floats] = []
        if changes is not None and validation.folds:
            checks = progress.part(0.3, 0.6, "validating")
            tables = changes.validate(validation.folds, checks, nested=sites is None)
        last = progress.part(0.6, 0.7, "blending")
        if sites is None:
            last.update(0.0)
            fit = _fit_blend(learner, validation.labels, changes, tables[-1] if tables else None)
            fit.warnings.extend(_standalone_warnings(problem, site) if standalone else [])
        else:
            (fit,) = fit_sites(problem, last, DSVMParameters())
            fit = replace(fit, scorer=prune(fit.scorer, site.source, problem.pooled), held_out=None)
        fit.params["class_weight"] = None
        if validation.folds:
            rest = progress.part(0.7, 1.0, "validating", objective=False)
            scores = validation.run(learner, tables, rest, None if sites is None else problem)
            rows = {k: v[np.argsort(order)] @ to_rows(len(site.classes)) for k, v in scores.items()}
            fit = replace(fit, held_out=HeldOut(rows.pop("adapted"), len(validation.folds), rows))
        return fit


def _site_codes(problem: Problem) -> Ints | None:
    """Number the labelled bags' tasks, if there are several."""
    sites = [task or "" for task in problem.bags.tasks or ()]
    return np.unique(sites, return_inverse=True)[1] if len(set(sites) - {""}) > 1 else None


def _fit_blend(
    learner: Learner, labels: Labels, changes: Changes | None, table: Floats | None
) -> Fit:
    site = learner.site
    rows = np.arange(len(site) if learner.uses_pool(len(labels)) else len(labels))
    blend = learner.adapted(rows, labels, table)
    details = {
        "objective": changes.objective if changes else [],
        "blend": {
            "n_unlabelled": blend.n_unlabelled,
            "clusters": blend.clarity,
            "favours_rare_classes": blend.favours_rare_classes,
        },
    }
    return Fit(
        site.model(blend.logits, changes.model if changes else None),
        {},
        warnings=_warnings(site, labels, blend),
        details=details,
        scale=1.0,
    )


def _warnings(site: Site, labels: Labels, blend: Blend) -> list[str]:
    if blend.keeps_source and site.is_blind and len(site) > 1:
        return ["the source gives all these bags the same scores: label some of each class"]
    if blend.keeps_source:
        return [
            "all labelled bags are of one class, so the source's answers are kept; "
            "send the site's unlabelled bags along to learn from them"
        ]
    warnings = []
    absent = [label for label, seen in zip(site.classes, labels.present, strict=True) if not seen]
    if absent and labels.tell_apart:
        warnings.append(
            f"no labelled bag is of {quote_some(absent)}: what the model knows of these classes "
            "rests on the source, and the report does not test them"
        )
    if blend.favours_rare_classes:
        warnings.append(
            "the most accurate threshold would seldom name the rare classes, so it was moved "
            "towards them, which also raises their probabilities; "
            "class_weight or min_recall sets that balance"
        )
    return warnings


def _standalone_warnings(problem: Problem, site: Site) -> list[str]:
    warnings, needed = [], _STANDALONE_BAGS * max(len(site.classes), 5)
    if len(site) < needed:
        warnings.append(
            f"standalone: {len(site)} bags are too few to learn what the external model knows; "
            f"send {needed} or more, which need no labels, or leave standalone out"
        )
    if site.source.tasks or _site_codes(problem) is not None:
        warnings.append("standalone: the result is one model for all tasks, with no terms for each")
    return warnings
