"""What every method is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from core.data.arrays import Array, Floats, Ints
from core.data.bags import Bags, class_indices, unknown_labels
from core.data.labels import Label, count_labels
from core.errors import InputError, quote
from core.fit.goals import Goals, class_weights, site_shares
from core.fit.parameters import Method
from core.model.form import Model, adopt_classes, align

MIN_UNLABELLED = 50
"""With no label, fewer bags show too little of a site to learn from."""


@dataclass(frozen=True)
class Problem:
    """Labelled bags, possibly none, with the source in their columns if this is an adaptation.

    The source's classes are the first of `classes`; any others are new.
    """

    bags: Bags
    targets: Ints
    """Each bag's place among `classes`."""
    classes: tuple[Label, ...]
    class_weights: Floats
    """One for each class; their mean over the bags is 1."""
    source: Model | None = None
    unlabelled: Bags | None = None
    class_shares: Floats | None = None
    """How common each class is at the site, if the user said so. They sum to 1."""

    @property
    def signs(self) -> Floats:
        """±1 for each bag and each row of a model's weights."""
        rows = np.arange(len(self.classes))[1 if len(self.classes) == 2 else 0 :]
        return np.where(self.targets[:, None] == rows, 1.0, -1.0)

    @property
    def bag_weights(self) -> Floats:
        return self.class_weights[self.targets]

    def take(self, indices: Array) -> "Problem":
        """The same problem on some of its labelled bags."""
        return replace(self, bags=self.bags.take(indices), targets=self.targets[indices])


@dataclass
class Fit:
    """A method's model, in the problem's column order, and what it has to say about it."""

    model: Model
    params: dict[str, Any]
    """The parameters used, given or chosen."""
    converged: bool = True
    warnings: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    """The method's own entries of the report, as JSON values."""
    held_out: Floats | None = None
    """Out-of-fold scores, bags × rows of weights, for calibration.

    A bag that no fold scored has a row of NaN. None means that no folds can be made.
    """
    held_out_pool: Floats | None = None
    """The same for the unlabelled bags, each scored by one of the folds' models."""
    rivals: dict[str, Floats] | None = None
    """Other methods' held-out class scores, by name. None if `held_out` is no fair estimate."""
    n_folds: int = 0
    minds_shares: bool = False
    """Whether the model's threshold already follows the problem's `class_shares`."""


def make_problem(bags: Bags, source: Model | None = None, **params: Any) -> Problem:
    """Check the bags, and split off the unlabelled ones."""
    return split(check_problem(bags, source, params))


def split(whole: Problem) -> Problem:
    known = whole.targets >= 0
    return replace(whole.take(known), unlabelled=None if known.all() else whole.bags.take(~known))


def check_problem(
    bags: Bags,
    source: Model | None,
    params: Mapping[str, Any],
    method: Method | None = None,
    owner: str = "the source",
) -> Problem:
    """Settle the features, the classes and the goals; unlabelled bags get the target -1.

    It reads no instance, so the service calls it too, before it queues a job.
    """
    goals = Goals(**{entry.name: params.get(entry.name) for entry in fields(Goals)})
    classes = tuple(count_labels(bags.labels or ()))
    if source is not None:
        source, bags = align(adopt_classes(source, bags, owner), bags, owner)
    if not classes and method is not None:
        _check_unlabelled(len(bags), method, goals)
    if source is None and len(classes) == 1:
        cause = f"every labelled bag is {quote(classes[0])}, but training needs two classes or more"
        raise InputError(cause, "one_class")
    if source is not None:
        added = unknown_labels(bags, source.classes) if params.get("new_classes") else ()
        classes = source.classes + added
    advice = "; to add it as a class, adapt with the method auto and the parameter new_classes"
    targets = class_indices(bags, classes, owner, advice)
    goals.positive_class(classes)
    weights = class_weights(goals.class_weight, classes, targets[targets >= 0])
    shares = site_shares(goals.class_shares, classes)
    return Problem(bags, targets, classes, weights, source, class_shares=shares)


def _check_unlabelled(count: int, method: Method, goals: Goals) -> None:
    if (least := method.least_unlabelled) is None:
        advice = "; only the method auto adapts without labels" * ("adapt" in method.routes)
    elif method.keeps_scorer and goals.class_shares is None:
        advice = ", and there are no class_shares, so there is nothing to calibrate to"
    elif count < least:
        advice = f", and that is too few to learn from: send {least} or more, or label some"
    else:
        return
    raise InputError(f"none of the {count} bags has a label{advice}", "no_labelled_bags")
