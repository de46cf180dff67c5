"""One adaptation, on some of a site's bags: the labels, then the clusters, then the threshold."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from core.data.arrays import Floats, Ints
from core.methods.auto.caution import drawn_back, earned_say, tested_share
from core.methods.auto.clusters import Clusters
from core.methods.auto.decision import favour_rare, log_shares, match_shares, to_logits
from core.methods.auto.experts import Expert, Labels, spread
from core.methods.auto.site import Site
from core.methods.auto.smoothing import Basis, SiteRidge
from core.methods.auto.stacking import coverage, mix_in, regress

_MIN_POOL = 20  # fewer unlabelled bags add nothing to the labelled ones
_TEACHING = 3.0  # the spread of the log-odds that a standalone model is fitted to
_TRUSTED = 0.75  # labels alone have been weighed against the source once, so this share is as all
_NEVER = -1e6


@dataclass(frozen=True)
class Wishes:
    """What the user asked for."""

    shares: Floats | None
    class_weights: Floats
    balanced: bool
    standalone: bool


@dataclass(frozen=True)
class Blend:
    """The outcome of one fit."""

    logits: Expert
    teacher: Expert
    """The same, or, if that is standalone, the blend with the source that it was fitted to."""
    n_unlabelled: int
    clarity: float | None
    favours_rare_classes: bool
    keeps_source: bool


@dataclass(frozen=True)
class Learner:
    """Each fit takes the site's `rows` to use, and `labels` for the first of them."""

    site: Site
    wishes: Wishes
    seed: int

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.site.space, self.seed)

    def uses_pool(self, n_labelled: int) -> bool:
        """Whether the job has enough unlabelled bags. Its folds follow suit, with a few less."""
        n_bags = len(self.site)
        return n_bags - n_labelled >= _MIN_POOL and n_bags >= 50

    def adapted(self, rows: Ints, labels: Labels, change: Floats | None) -> Blend:
        """Fit the blend. `change` has what DTC adds to the source, for every row of the site."""
        site, wishes = self.site, self.wishes
        source = site.source_expert()
        start = source = replace(source, held=source.held[rows])
        n_unlabelled, clarity = len(rows) - len(labels), None
        has_pool = n_unlabelled >= _MIN_POOL // 2 and (labels.tell_apart or not site.is_blind)
        if has_pool or wishes.standalone:
            ridge = SiteRidge(self.basis, rows)

        def clustered(start: Expert, fallback: Expert) -> tuple[Expert, float, float]:
            """Return what the pool makes of `start`, its clarity, and its say over `fallback`."""
            found, clarity = Clusters(ridge, labels, wishes.shares).learn(start)
            say = earned_say(found.held, source.held, ridge)
            return drawn_back(found, fallback, say, wishes.shares), clarity, say

        logits, shares, say = source, np.full(labels.n_classes, 1 / labels.n_classes), 0.0
        if labels.tell_apart:
            guide = source * 0.0 if site.is_blind else source
            if has_pool and not site.is_blind and not labels.present.all():
                # A class without a label has only the source to speak for it, and the labelled
                # classes would take its bags. So it first gets the chance to find its cluster.
                guide = clustered(source, source)[0].standardised()
            start = self._taught(rows, labels, source, guide, change)
            logits, shares = to_logits(start, labels, wishes.shares)
        if has_pool:
            logits, clarity, say = clustered(start, logits)
        if labels.tell_apart and not site.is_blind:
            share = tested_share(logits, source, labels, wishes.shares, say)
            share = share if has_pool else min(1.0, share / _TRUSTED)
            logits = drawn_back(logits, source, share, wishes.shares)
        if has_pool and wishes.shares is None:
            shares = softmax(logits.held, axis=1).mean(axis=0)
        shares = shares if wishes.shares is None else wishes.shares
        keeps_source = not (has_pool or labels.tell_apart)
        shift, tilted = (0 * shares, False) if keeps_source else self._lean(logits, labels, shares)
        teacher = logits = logits.shifted(shift)
        if wishes.standalone:
            logits = self._student(teacher, ridge, rows, labels)
        return Blend(logits, teacher, n_unlabelled * has_pool, clarity, tilted, keeps_source)

    def target_only(self, rows: Ints, labels: Labels) -> Expert:
        """Fit the ridge regressions with no help from the source or from unlabelled bags."""
        never = np.where(labels.present, 0.0, _NEVER)
        if not labels.tell_apart:
            return Expert(never[None], never)
        expert = regress(self.site.space, rows[: len(labels)], labels, None, self.seed)
        logits, shares = to_logits(expert, labels, self.wishes.shares)
        return logits.shifted(self._lean(logits, labels, shares)[0] + never)

    def _taught(
        self, rows: Ints, labels: Labels, source: Expert, guide: Expert, change: Floats | None
    ) -> Expert:
        """Return `guide` as the labels amend it. DTC's `change` is one to `source`."""
        blend = regress(self.site.space, rows, labels, guide, self.seed)
        if change is None:
            return blend
        dtc = Expert(change[rows], dtc=1.0)
        if source.source:
            dtc += source * (1 / source.source)
        dtc *= 1 / (spread(dtc.held) or 1.0)
        share = coverage(labels, guide.held)
        return (mix_in(blend, dtc, labels) * share + blend * (1 - share)).standardised()

    def _lean(self, logits: Expert, labels: Labels, shares: Floats) -> tuple[Floats, bool]:
        """Return the shift that class weights ask for, or else one for rare classes, and which."""
        wishes = self.wishes
        if wishes.balanced:
            return -log_shares(shares), False
        if np.ptp(wishes.class_weights) or wishes.shares is not None or not labels.tell_apart:
            logs = np.log(wishes.class_weights)
            return logs - logs.mean(), False
        shift = favour_rare(logits, labels, shares)
        return shift, bool(shift.any())

    def _student(self, teacher: Expert, ridge: SiteRidge, rows: Ints, labels: Labels) -> Expert:
        """Fit the teacher's answers, and the labels, from the pooled features alone."""
        targets = softmax(_TEACHING * teacher.standardised().held, axis=1)
        targets[: len(labels)] = labels.indicators
        student = ridge.expert(targets).standardised()
        if labels.tell_apart:
            student = mix_in(
                student, regress(self.site.space, rows, labels, None, self.seed), labels
            )
        student *= spread(teacher.held)
        shares = softmax(teacher.held, axis=1).mean(axis=0)
        return student.shifted(match_shares(student.held, shares))
