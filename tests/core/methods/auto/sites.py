"""Synthetic sites: bags whose class is planted in a few of their instances."""

import numpy as np
from scipy import sparse

from core import Bags, Model

WIDTH = 8
SIZE = 5


def signals(n_classes, turn):
    """One vector for each class; `turn` rotates them away from those that the source knows."""
    known, other = np.eye(WIDTH)[:n_classes], np.eye(WIDTH)[::-1][:n_classes]
    return 3 * (np.cos(turn) * known + np.sin(turn) * other)


def make_bags(labels, *, turn=1.2, n_classes=2, seed=0, strength=1.0, **fields):
    labels = np.arange(labels) % n_classes if isinstance(labels, int) else np.asarray(labels)
    instances = np.random.default_rng(seed).normal(size=(len(labels), SIZE, WIDTH))
    instances[:, :2] += strength * signals(n_classes, turn)[labels][:, None]
    offsets = SIZE * np.arange(len(labels) + 1)
    return Bags(instances.reshape(-1, WIDTH), offsets, labels=labels, **fields)


def make_source(n_classes=2, scale=1.0):
    weights = [-1.0, 1.0] if n_classes == 2 else np.eye(n_classes)
    return Model(signals(n_classes, 0) / 3, scale * np.array(weights), classes=range(n_classes))


def remade(bags, instances=None, **fields):
    instances = bags.instances if instances is None else instances
    return Bags(instances, bags.offsets, **{"labels": bags.labels} | fields)


def as_sparse(bags):
    return remade(bags, sparse.csr_array(np.where(np.abs(bags.instances) > 1, bags.instances, 0)))


def accuracy(model, bags):
    return np.mean(model.predict(bags) == np.array(bags.labels))
