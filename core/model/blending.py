"""Sums of models, and linear maps of their scores, which are models again.

The results have the terms and the classes, but no other part. The models must have weights for
all their features, in one order.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.data.arrays import Floats
from core.data.labels import Label
from core.model.form import Model, to_rows
from core.model.parts import External, TaskTerms


def blend(terms: Sequence[tuple[float, Model]]) -> Model:
    """Return the model whose scores are the weighted sum of the given models' scores.

    It has the first one's classes, the first centre among them, and no dead or repeated codeword.
    """
    centre = next((model.centre for _, model in terms if model.centre is not None), None)
    names = sorted({name for _, model in terms if model.tasks for name in model.tasks.names})
    parts = [_Terms.of(model, names).about(centre).times(share) for share, model in terms]
    external = [part for part in parts if part.external.size]
    total = replace(
        parts[0],
        dictionary=np.vstack([part.dictionary for part in parts]),
        maxima=np.concatenate([part.maxima for part in parts], axis=2),
        means=np.sum([part.means for part in parts], axis=0),
        intercept=np.sum([part.intercept for part in parts], axis=0),
        external=np.sum([part.external for part in external or parts], axis=0),
        kind=external[0].kind if external else "",
    )
    return total.pruned().model()


def map_scores(
    model: Model, mapping: Floats, shift: Floats, classes: Sequence[Label] | None = None
) -> Model:
    """Return the model whose class scores are this one's @ `mapping` + `shift`.

    `classes` are the result's, if it has more. An external term that this makes zero is dropped.
    """
    rows = to_rows(len(shift))
    matrix = (np.linalg.pinv(to_rows(len(model.classes))) @ mapping @ rows).T
    terms = _Terms.of(model)
    terms = replace(terms, **{name: matrix @ getattr(terms, name) for name in _WEIGHTS})
    terms.intercept[0, :, 0] += shift @ rows
    return replace(terms, classes=terms.classes if classes is None else classes).model()


def for_tasks(model: Model, names: Collection[str]) -> Model:
    """Return the model that scores bags of these tasks as `model` does, and all others as zero."""
    terms = _Terms.of(model, sorted(names))
    totals = {name: getattr(terms, name) + getattr(terms, name)[:1] for name in _WEIGHTS}
    for total in totals.values():
        total[0] = 0
    return replace(terms, **totals).model()


_WEIGHTS = ("maxima", "means", "external", "intercept")


@dataclass(frozen=True)
class _Terms:
    """A model's weights, each as (shared, then each task) × rows × inputs."""

    maxima: Floats
    means: Floats
    external: Floats
    intercept: Floats
    dictionary: Floats
    centre: Floats | None
    kind: str
    classes: Sequence[Label] | None
    names: Sequence[str]

    @classmethod
    def of(cls, model: Model, names: Sequence[str] | None = None) -> "_Terms":
        """Take a model apart, with a layer for each of `names`: by default, its own tasks."""
        tasks, external = model.tasks, model.external
        places = {name: place for place, name in enumerate(tasks.names if tasks else ())}
        names = list(places) if names is None else names
        layers = [1 + layer for layer, name in enumerate(names) if name in places]
        known = [places[name] for name in names if name in places]

        def stacked(shared: Floats, own: Floats | None) -> Floats:
            weights = np.zeros((1 + len(names), *shared.shape))
            weights[0] = shared
            if own is not None:
                weights[layers] = own[known]
            return weights

        no_weights = np.empty((len(model.intercept), 0))
        return cls(
            stacked(model.weights, tasks.weights if tasks else None),
            stacked(model.mean_weights, tasks.mean_weights if tasks else None),
            stacked(
                external.weights if external else no_weights,
                tasks.external_weights if tasks else None,
            ),
            stacked(model.intercept, tasks.intercept if tasks else None)[..., None],
            model.dictionary,
            model.centre,
            external.kind if external else "",
            None if model.has_default_classes else model.classes,
            names,
        )

    def times(self, factor: float) -> "_Terms":
        return replace(self, **{name: factor * getattr(self, name) for name in _WEIGHTS})

    def about(self, centre: Floats | None) -> "_Terms":
        """The same scores from instances less another centre."""
        if centre is None or centre is self.centre:
            return self
        move = centre if self.centre is None else centre - self.centre
        lift = self.maxima @ (self.dictionary @ move) + self.means @ move
        return replace(self, centre=centre, intercept=self.intercept + lift[..., None])

    def pruned(self) -> "_Terms":
        """Merge equal codewords, and drop those that are zero or that nothing weighs."""
        first_seen: dict[bytes, int] = {}
        merged = np.zeros_like(self.maxima)
        for index, codeword in enumerate(self.dictionary):
            merged[..., first_seen.setdefault(codeword.tobytes(), index)] += self.maxima[..., index]
        alive = merged.any(axis=(0, 1)) & self.dictionary.any(axis=1)
        kept = np.ascontiguousarray(merged[..., alive])
        return replace(self, dictionary=self.dictionary[alive], maxima=kept)

    def model(self) -> Model:
        # A model of external scores alone keeps that term, or it would have none.
        is_needed = self.external.any() or not self.means.size
        own = self.external[1:] if self.external[1:].any() else None
        intercept = self.intercept[..., 0]
        tasks = TaskTerms(tuple(self.names), self.maxima[1:], intercept[1:], self.means[1:], own)
        return Model(
            self.dictionary,
            self.maxima[0],
            mean_weights=self.means[0],
            intercept=intercept[0],
            classes=self.classes,
            centre=self.centre,
            tasks=tasks if self.names else None,
            external=External(self.kind, self.external[0]) if is_needed else None,
        )
