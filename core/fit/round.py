"""One fit from end to end: what comes before a method, and what comes after it."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from core.data.arrays import Array, Floats
from core.data.bags import Bags
from core.data.fingerprints import name_hashes
from core.data.notes import with_notes
from core.data.wild import tame, usual_reach
from core.errors import InputError
from core.fit import report
from core.fit.estimates import order_warnings
from core.fit.evidence import Evidence, gather_evidence
from core.fit.goals import Goals, lost_thresholds, used_params
from core.fit.history import GAPS, History, has_gaps, packed, unpacked
from core.fit.operating_point import OperatingPoint, set_operating_point
from core.fit.parameters import Method
from core.fit.problem import Fit, check_problem, split
from core.fit.profiles import summarise
from core.fit.scaling import SMALLEST_SPREAD
from core.fit.sites import keep_other_sites, sent_tasks
from core.model.columns import narrow
from core.model.external import external_inputs
from core.model.form import Model, align, align_model, by_class, replace, row_scores

_LEAST_REACH = 10 * SMALLEST_SPREAD  # with less, most columns would be taken as constant


class Round:
    """Makes the `problem` that a method solves, and then `finish`es the method's fit.

    The *source* is the model that the user named. The *start* is the one that the method builds
    on: the source, or an ancestor that has not seen these bags.
    """

    def __init__(
        self,
        bags: Bags,
        source: Model | None,
        ancestors: Iterable[Model],
        params: Mapping[str, Any],
        method: Method,
        cache: Path | None = None,
    ) -> None:
        self._method, self._params, self._named = method, params, source
        whole = check_problem(bags, source, params, method)
        cache = cache if whole.bags.instances is bags.instances else None  # no other medians
        whole = self._whole = dataclasses.replace(whole, bags=with_notes(whole.bags, cache))
        self._history = History(whole.bags)
        self._sent, self._kept = sent_tasks(source, bags)
        if params.get("standalone") and source is not None and source.external is not None:
            self._sent, self._kept = {None}, set()  # a site's old answers would need those scores
        self._start = whole.source
        if whole.source is not None and not method.keeps_scorer:
            usable = self._usable(whole.source, ancestors)
            self._start = self._history.choose_start(whole.source, usable, self._kept)
        self._narrowed = narrow(whole.bags, *filter(None, (whole.source, self._start)))
        if 0 < (reach := usual_reach(self._narrowed.bags)) < _LEAST_REACH:
            cause = f"the features vary by only {reach:.0e}, too little for a model's weights"
            raise InputError(f"{cause}: multiply them by {1 / reach:.0e}", "features_too_small")
        tamed, self.warnings = tame(self._narrowed.bags)
        self._bags = with_notes(tamed, cache and cache / "tamed")
        models = self._narrowed.models
        self._source: Model | None = models[0] if models else None
        start = models[1] if models else None
        self.problem = split(dataclasses.replace(whole, bags=self._bags, source=start))
        self._is_labelled = whole.targets >= 0
        self._of_source = self._history.overlap(whole.source)
        self._of_start = self._history.overlap(self._start) if self._went_back else self._of_source

    def finish(self, fit: Fit, goals: Goals, seed: int) -> tuple[Model, dict[str, Any]]:
        """Return the model, in the source's order of features, and the report's entries."""
        problem, is_fair = self.problem, ~self._of_start.is_seen[self._is_labelled]
        if self._method.keeps_scorer:
            # The source is the scorer itself. Its answers on bags that it saw differ from the
            # held-out ones just where those are wrong, so weighing by them would hide errors.
            is_fair, earlier = self._use_kept_scores(fit, is_fair), []
        else:
            earlier = [(self._on_labelled[name], pool) for name, pool in self._on_pool.items()]
        evidence, copies = gather_evidence(problem, fit, is_fair, earlier)
        point = set_operating_point(
            fit, problem, evidence, goals, keeps_scorer=self._method.keeps_scorer
        )
        entries = {"classes": list(problem.classes), "n_labels": len(problem.targets)}
        if self._source is not None:
            entries |= self._verdict(fit, evidence, point, seed)
            self.warnings += lost_thresholds(self._source, problem.classes)
        self.warnings += [*self._seen_warnings(fit, is_fair), *copies, *self._share_warnings()]
        self.warnings += [*fit.warnings, *point.warnings]
        held_out = np.full((len(self._bags), len(point.move)), np.nan)
        if fit.rivals is not None or self._source is None or self._method.keeps_scorer:
            rows = np.flatnonzero(self._is_labelled)[evidence.rows]
            held_out[rows] = evidence.scores + point.move
            if evidence.pool is not None:
                held_out[~self._is_labelled] = evidence.pool + point.move
        return self._described(point.model, held_out), entries | point.entries

    @property
    def _went_back(self) -> bool:
        return self._start is not self._whole.source

    def _usable(self, source: Model, ancestors: Iterable[Model]) -> Iterator[Model]:
        """Yield the ancestors, aligned, from which this method can reach a model like `source`."""
        inside = (unpacked(start) for start in filter(None, [source.start]))
        for model in chain(inside, ancestors):
            if model.has_default_classes and not source.has_default_classes:
                model = replace(model, classes=source.classes[:2])
            can_grow = "new_classes" in self._method.parameters
            fits = model.classes == source.classes[: len(model.classes) if can_grow else None]
            # Only a method that is told whether to stand alone may take up external scores again.
            if fits and (source.external or "standalone" in self._params or not model.external):
                with suppress(InputError):  # such as for external scores that these bags lack
                    yield align(model, self._whole.bags)[0]

    def _use_kept_scores(self, fit: Fit, is_fair: Array) -> Array:
        """Put the held-out scores that the source kept in place of those of bags that it saw.

        That goes for unlabelled bags too: a model is surer of those that it learnt from.
        """
        assert fit.held_out is not None
        assert self._source is not None
        kept = self._of_source.held_out + fit.model.intercept - self._source.intercept
        fit.held_out[~is_fair] = np.nan
        for scores, rows in (
            (fit.held_out, self._is_labelled),
            (fit.held_out_pool, ~self._is_labelled),
        ):
            if scores is not None:
                np.copyto(scores, kept[rows], where=np.isfinite(kept[rows]))
        is_fair = np.asarray(np.isfinite(fit.held_out).all(axis=1))
        if len(is_fair) and not is_fair.any():
            cause = "the source was fitted on every labelled bag, or on its group"
            raise InputError(f"{cause}: calibrate it on other bags", "seen_bags")
        return np.asarray(is_fair)

    def _class_scores(self, scores: Floats) -> Floats:
        """An earlier model gives a class that it lacks less than any other."""
        scores, missing = by_class(scores), len(self.problem.classes)
        floor = scores.min(axis=1, keepdims=True) - 1
        return np.hstack([scores, np.repeat(floor, missing - scores.shape[1], axis=1)])

    @cached_property
    def _on_labelled(self) -> dict[str, Floats]:
        """The earlier models' class scores for the labelled bags, where they can be had fairly."""
        if self._source is None or self.problem.source is None:
            return {}
        bags = self.problem.bags
        found = {"start": self._class_scores(row_scores(self.problem.source, bags))}
        scores = self._of_source.held_out[self._is_labelled]
        is_new = ~self._of_source.is_seen[self._is_labelled]
        if self._went_back and np.isfinite(scores[~is_new]).all():
            scores[is_new] = row_scores(self._source, bags.take(is_new))
            found["source"] = self._class_scores(scores)
        return found

    @cached_property
    def _on_pool(self) -> dict[str, Floats]:
        pool, models = (
            self.problem.unlabelled,
            {"start": self.problem.source, "source": self._source},
        )
        return {
            name: self._class_scores(row_scores(model, pool))
            for name, model in models.items()
            if name in self._on_labelled and model is not None and pool is not None
        }

    def _verdict(
        self, fit: Fit, evidence: Evidence, point: OperatingPoint, seed: int
    ) -> dict[str, Any]:
        problem, earlier = self.problem, dict(self._on_labelled)
        n_seen = int(self._of_source.is_seen[self._is_labelled].sum())
        entries: dict[str, Any] = {"n_seen": n_seen, "n_tested": len(evidence.rows)}
        if self._went_back and self._start is not None:
            entries["started_from"] = self._start.metadata.get("ref", "an earlier model")
        if "source" not in earlier:
            earlier["source"] = earlier.pop("start")
        if not len(problem.targets):
            entries |= report.untested("unlabelled")
        elif fit.rivals is not None and not len(evidence.rows):
            is_seen = self._of_start.is_seen[self._is_labelled].all()
            entries |= report.untested("seen" if is_seen else "one group")
        elif fit.rivals is not None:
            scores = {name: own[evidence.rows] for name, own in (earlier | fit.rivals).items()}
            scores = {name: own for name, own in scores.items() if np.isfinite(own).all()}
            scores["adapted"] = by_class(evidence.scores + point.move)
            moved = bool(point.entries.get("threshold", {}).get("moved_by"))
            entries |= report.compare(scores, evidence, moved=moved)
        if fit.rivals is not None:
            is_for_site = evidence.pool is not None or problem.class_shares is not None
            entries |= {"n_folds": fit.n_folds, "weighted_to_site": is_for_site}
        if problem.unlabelled is not None:
            before = self._on_pool.get("source", self._on_pool["start"])
            after = by_class(row_scores(point.model, problem.unlabelled))
            entries["changes"] = report.describe_changes(before, after)
            if entries.get("verdict") == "unverified":
                entries["to_label"] = report.bags_to_label(self._bags, before, after, seed)
        return entries

    def _share_warnings(self) -> list[str]:
        """Shares describe a site, so they are missed only where the bags are of the source's."""
        source = self._named
        if source is None or "class_shares" in self._params:
            return []
        is_same_site = self._method.keeps_scorer or (self._of_source.entries >= 0).any()
        if not (is_same_site and used_params(source).get("class_shares")):
            return []
        return [
            "the source was given class_shares, which are never inherited: if they still hold, "
            "give them again, or the probabilities and estimates follow these bags' mix of classes"
        ]

    def _seen_warnings(self, fit: Fit, is_fair: Array) -> list[str]:
        warnings, start, problem = [], self.problem.source, self.problem
        n_seen, n = int(self._of_source.is_seen[self._is_labelled].sum()), len(is_fair)
        if self._start is not None and has_gaps(self._start) and n:
            warnings.append(GAPS)
        is_compared = fit.rivals is not None
        if is_compared and self._went_back and n_seen and "source" not in self._on_labelled:
            warnings.append(
                f"the source had seen {n_seen} of the {n} labelled bags or their groups, so it "
                "cannot be tested on them: the report's `source` is the model that this round "
                "started from"
            )
        if not is_fair.all():
            by_name = self._of_start.targets[self._is_labelled][~is_fair] < 0
            warnings.append(
                f"the source was fitted on {np.sum(~is_fair)} of the {n} labelled bags or on their "
                "groups, so the estimates and probabilities rest on the other "
                f"{is_fair.sum()} alone"
                + "; if this site only uses the same names for other groups, rename them"
                * bool(by_name.all())
            )
        old = self._of_start.targets[self._is_labelled]
        n_corrected = np.sum((old >= 0) & (old < len(problem.classes)) & (old != problem.targets))
        if n_corrected and not self._method.keeps_scorer:
            warnings.append(
                f"{n_corrected} labels differ from those that the source was fitted on, and it "
                "still reflects the old ones: send all the bags of its rounds, to start before "
                "them; or name a source that never had them, or train it again"
            )
        if start is not None and start.external is not None and n:
            scores = external_inputs(start.external, start.classes, problem.bags)
            warnings += order_warnings(scores, problem.targets, start.classes)
        return warnings

    def _still_held_out(self, intercept: Floats) -> Floats | None:
        """The source's held-out scores, for the bags that the new model scores as it did."""
        source = self._whole.source
        if source is None or source.seen is None or source.classes != self.problem.classes:
            return None
        scores = source.seen.scores()
        if self._method.keeps_scorer and source.tasks is None:
            return np.asarray(scores + intercept - source.intercept)
        is_kept = np.isin(source.seen.tasks, name_hashes(self._kept))
        return np.where(is_kept[:, None], scores, np.nan)

    def _described(self, model: Model, held_out: Floats) -> Model:
        """Give a model its other sites, its features' names, and what it keeps of its bags."""
        source, bags, factor = self._source, self._whole.bags, 1.0
        own = set(model.tasks.names) if model.tasks else set()
        if source is not None and source.tasks and (self._kept or self._sent - own - {None}):
            if source.classes == model.classes:
                model, factor = keep_other_sites(model, source, self._sent, self._kept)
            else:
                self.warnings.append("new classes change the answers at every site")
        known, named = self._whole.source or model, self._named
        names = (known.feature_names if named else None) or bags.feature_names
        order = (named.feature_names if named else None) or names
        earlier = self._still_held_out(model.intercept)
        seen = self._history.seen(
            named, order or (), self._whole.targets, factor * held_out, earlier
        )
        start = known.start if self._method.keeps_scorer else None
        model = replace(
            model,
            columns=self._narrowed.columns,
            feature_names=names,
            feature_space=known.feature_space or bags.feature_space,
            medians=bags.imputed.medians if bags.imputed else known.medians,
            drift=summarise(self._bags),
            seen=seen,
            start=start or (self._start and packed(self._start)),
        )
        return align_model(model, order, None)
