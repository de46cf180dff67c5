"""Small made-up bags, in which one instance of each bag tells its class."""

import numpy as np

from core import Bags, Model


def witness_bags(n=60, *, n_classes=2, width=8, size=6, turn=0, signal=5.0, seed=0, labels=None):
    """Class k > 0 has one instance far out on axis k + `turn`, so `turn` makes another site."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % n_classes if labels is None else np.asarray(labels)
    instances = rng.standard_normal((len(labels), size, width))
    marked = np.flatnonzero(labels)
    instances[marked, rng.integers(size, size=len(marked)), labels[marked] + turn] += signal
    return Bags.from_list(instances, labels=labels)


def witness_source(n_classes=2, width=8):
    """A model that is right for `witness_bags` with no turn."""
    dictionary = np.eye(width)[1:n_classes]
    if n_classes == 2:
        return Model(dictionary, [1.0], intercept=-3.0, classes=[0, 1])
    weights = np.vstack([np.zeros(n_classes - 1), np.eye(n_classes - 1)])
    intercept = [0.0] + [-3.0] * (n_classes - 1)
    return Model(dictionary, weights, intercept=intercept, classes=range(n_classes))


def with_instances(bags, instances):
    return Bags(instances, bags.offsets, labels=bags.labels)
