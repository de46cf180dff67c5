"""What every method is given, and what it gives back."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from core.data.arrays import Array, Floats, Ints
from core.data.bags import Bags, class_indices
from core.data.labels import Label, as_label, count_labels, find_class, label_key
from core.errors import InputError, quote, quote_some
from core.model.form import Model, adopt_classes, align

ClassWeight: TypeAlias = Literal["balanced"] | dict[Any, float] | None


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


def make_problem(
    bags: Bags, source: Model | None = None, class_weight: ClassWeight = None
) -> Problem:
    """Check the bags, and split off the unlabelled ones."""
    whole = check_problem(bags, source, class_weight)
    known = whole.targets >= 0
    return replace(whole.take(known), unlabelled=None if known.all() else whole.bags.take(~known))


def check_problem(
    bags: Bags, source: Model | None, class_weight: ClassWeight, owner: str = "the source"
) -> Problem:
    """Settle the features, the classes and their weights; unlabelled bags get the target -1.

    It reads no instance, so the service calls it too, before it queues a job.
    """
    classes = tuple(count_labels(bags.labels or ()))
    if source is not None:
        source, bags = align(adopt_classes(source, bags, owner), bags, owner)
    if not classes:
        raise InputError(f"none of the {len(bags)} bags has a label", "no_labelled_bags")
    if source is None and len(classes) == 1:
        cause = f"every labelled bag is {quote(classes[0])}, but training needs two classes or more"
        raise InputError(cause, "one_class")
    classes = classes if source is None else source.classes
    targets = class_indices(bags, classes, owner)
    weights = _class_weights(class_weight, classes, targets[targets >= 0])
    return Problem(bags, targets, classes, weights, source)


def _class_weights(given: ClassWeight, classes: tuple[Label, ...], targets: Ints) -> Floats:
    """Turn a `class_weight` parameter into one weight for each class."""
    weights = np.ones(len(classes))
    if isinstance(given, dict):
        for label, weight in given.items():
            weights[place_of_class(label, classes, "class_weight")] = weight
    elif given == "balanced":
        weights /= np.maximum(np.bincount(targets, minlength=len(classes)), 1)
    weights /= weights[targets].mean()
    return weights


def place_of_class(value: object, classes: tuple[Label, ...], parameter: str) -> int:
    """Find the class that a parameter names."""
    label = as_label(value)
    place = None if label is None else find_class(label, classes)
    if place is None:
        cause = f"{quote(value)} is not among the classes, {quote_some(classes)}"
        raise InputError(f"{parameter}: {cause}", "unknown_label")
    return place


def recall_class(
    min_recall: object, positive_label: object, classes: tuple[Label, ...]
) -> int | None:
    """Check the two parameters; return the place of the class whose recall is required, if any."""
    named = positive_label is not None
    place = place_of_class(positive_label, classes, "positive_label") if named else None
    if min_recall is None:
        return None
    keys = [label_key(label) for label in classes]
    if len(classes) != 2:
        cause = f"it needs two classes, but there are {len(classes)}: {quote_some(classes)}"
    elif named:
        return place
    elif set(keys) in ({0, 1}, {-1, 1}):
        return keys.index(1)
    else:
        cause = f"give positive_label too, to say which of {quote_some(classes)} must be found"
    raise InputError(f"min_recall: {cause}", "invalid_parameter")
