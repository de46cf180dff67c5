"""The cross-validation. A fold's bags, labelled or not, are new to the fit that scores them."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from core.data.arrays import Floats, Ints
from core.fit.folds import Folds, group_codes, make_folds, run_each
from core.fit.problem import Problem
from core.fit.progress import Progress
from core.methods.auto.changes import PARALLEL_VALUES
from core.methods.auto.experts import Labels
from core.methods.auto.learner import Learner
from core.methods.auto.site import Site
from core.methods.dsvm.candidates import DSVMParameters
from core.methods.dsvm.sites import fit_sites
from core.model.scorer import by_class

_N_FOLDS = 5
_ENOUGH_TESTED = 2000  # the accuracy is then known to two points, and a many-site fold is dear
_PARALLEL_BAGS = 5000  # each thread copies its bags' features


@dataclass(frozen=True)
class Validation:
    """Folds of the labelled bags. There are none if all are of one group."""

    labels: Labels
    folds: Folds
    places: Ints
    """The fold that holds out each row of the site, or -1."""

    @classmethod
    def of(cls, problem: Problem, site: Site, sites: Ints | None, seed: int) -> "Validation":
        """`sites` numbers the labelled bags' tasks, if the fit is for many sites."""
        targets, n_classes = problem.labelled.outcomes[0].targets, len(site.classes)
        strata = targets + (0 if sites is None else n_classes * sites)
        groups = group_codes(problem.labelled.pooled)
        folds = make_folds(strata, groups, _N_FOLDS, seed) if len(strata) else []
        if sites is not None:
            folds = folds[: math.ceil(_N_FOLDS * _ENOUGH_TESTED / len(strata))]
        places = np.full(len(site), -1)
        for place, (_, test) in enumerate(folds):
            places[test] = place
        if folds and len(site) > len(strata):
            places[len(strata) :] = _deal_pool(site, places[: len(strata)], seed)
        return cls(Labels(targets, groups, n_classes), folds, places)

    def run(
        self, learner: Learner, changes: list[Floats], progress: Progress, sites: Problem | None
    ) -> dict[str, Floats]:
        """Return each method's class scores for all rows, from the fold that held each out.

        `changes` are DTC's, for each fold. Given `sites`, its many-site fit is the adapted model.
        """
        site, n = learner.site, len(self.labels)

        def score(place: int, progress: Progress) -> dict[str, Floats]:
            train, change, tested = self.folds[place][0], changes[place], self.places == place
            rows = np.flatnonzero(~tested) if learner.uses_pool(n) else train
            labels = self.labels.take(train)
            found = {"target_only": site.scores(learner.target_only(rows, labels))[tested]}
            found["dtc"] = (site.source_scores + change)[tested]
            if sites is not None:
                (own,) = fit_sites(sites.labelled.take(train), progress, DSVMParameters())
                return found | {"adapted": by_class(own.scorer.scores(site.pooled.take(tested)))}
            fit = learner.adapted(rows, labels, change if len(self.folds) > 2 else None)
            if learner.wishes.standalone:
                found["with_external_scores"] = site.scores(fit.teacher, change)[tested]
            return found | {"adapted": site.scores(fit.logits, change)[tested]}

        is_small = len(site) <= _PARALLEL_BAGS
        is_small &= sites is None or sites.bags.instances.size <= PARALLEL_VALUES
        jobs = [partial(score, place) for place in range(len(self.folds))]
        results: dict[str, Floats] = {}
        for place, found in enumerate(run_each(jobs, progress, parallel=is_small)):
            for name, scores in found.items():
                table = results.setdefault(name, np.full(site.source_scores.shape, np.nan))
                table[self.places == place] = scores
        return results


def _deal_pool(site: Site, labelled: Ints, seed: int) -> Ints:
    """Give each unlabelled bag the fold of its group or its copy, or else one at random."""
    units = group_codes(site.pooled)
    places = np.random.default_rng(seed).permutation(units.max() + 1) % (labelled.max() + 1)
    places[units[: len(labelled)][labelled >= 0]] = labelled[labelled >= 0]
    return np.asarray(places[units[len(labelled) :]])
