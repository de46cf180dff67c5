"""From scores to what a user acts on: a label, its probabilities, and whether to ask a person."""

from dataclasses import dataclass

import numpy as np

from core.data.arrays import Array, Floats, Ints
from core.data.bags import Bags
from core.errors import InputError
from core.model.form import Model, class_scores, task_places


@dataclass(frozen=True)
class Decisions:
    """A row for each bag, or for each group."""

    scores: Floats
    chosen: Ints
    probabilities: Floats | None
    review: Array | None
    thresholds: Floats | None
    """The second class's probability from which it is chosen, unless that is one half for all."""
    members: list[Ints] | None
    """By group: the bags of each row. A bag without a group stands alone."""


def decide(model: Model, bags: Bags, by: str | None = None) -> Decisions:
    """Answer for aligned bags. With `by="group"`, a group has the mean of its bags' scores."""
    scores, members = class_scores(model, bags), None
    places = task_places(model, bags) if model.tasks else None
    if by == "group":
        members = group_members(bags)
        scores = np.array([scores[own].mean(axis=0) for own in members])
        places = None if places is None else places[[own[0] for own in members]]
    chosen = scores.argmax(axis=1)
    if (calibration := model.calibration) is None:
        return Decisions(scores, chosen, None, None, None, members)
    probabilities, review, thresholds = calibration.probabilities(scores, places), None, None
    if model.review is not None:
        review = probabilities[np.arange(len(chosen)), chosen] < model.review.confidences(places)
    if calibration.shift or calibration.task_shifts is not None:
        thresholds = calibration.probabilities(np.zeros_like(scores), places)[:, -1]
    return Decisions(scores, chosen, probabilities, review, thresholds, members)


def group_members(bags: Bags) -> list[Ints]:
    """List each group's bags, in the order in which the groups first occur."""
    if bags.groups is None:
        raise InputError("by: none of the bags has a `group`", "no_groups")
    members: dict[str | int, list[int]] = {}
    for index, group in enumerate(bags.groups):
        members.setdefault(index if group is None else group, []).append(index)
    return [np.array(own) for own in members.values()]
