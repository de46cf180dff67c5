"""Changing a many-site model's answers for some of its sites, and leaving the others alone."""

import numpy as np

from core.data.bags import Bags
from core.model.blending import blend, for_tasks
from core.model.form import Model, replace
from core.model.parts import Calibration, Review


def sent_tasks(source: Model | None, bags: Bags) -> tuple[set[str | None], set[str]]:
    """Return the tasks that a fit is for, None among them, and the source's that it must keep.

    A site that the source knows is refitted if its labels are sent, or if it comes alone.
    """
    known = set(source.tasks.names) if source and source.tasks else set()
    tasks = np.array(bags.tasks or [None] * len(bags), object)
    sent = set(tasks[bags.labelled]) | (set(tasks) - known - {None}) or set(tasks)
    return sent, known - sent


def keep_other_sites(
    fitted: Model, source: Model, sent: set[str | None], kept: set[str]
) -> tuple[Model, float]:
    """Return a model that answers as `source` for the `kept` tasks, and as `fitted` for the sent.

    Bags of no known task go with the source, unless such bags were sent. One scale of
    probabilities serves all sites, so `fitted`'s scores are multiplied by the factor returned.
    """
    assert fitted.calibration is not None
    assert source.tasks is not None
    new, old = fitted.calibration, source.calibration or fitted.calibration
    factor = new.scale / old.scale
    change = blend([(-1.0, source), (factor, fitted)])
    if None in sent:
        model, shift = blend([(-1.0, for_tasks(change, kept)), (factor, fitted)]), new.shift
    else:
        named = {name for name in sent if name is not None}
        model, shift = blend([(1.0, source), (1.0, for_tasks(change, named))]), old.shift
    assert model.tasks is not None
    before = np.broadcast_to(
        old.shifts(np.arange(len(source.tasks.names))), len(source.tasks.names)
    )
    own = dict(zip(source.tasks.names, before, strict=True))
    shifts = np.array([own[name] if name in kept else new.shift for name in model.tasks.names])
    review = _bands(fitted, source, model.tasks.names, sent, kept)
    calibration = Calibration(old.scale, shift, shifts - shift if (shifts != shift).any() else None)
    model = replace(model, calibration=calibration, review=review, covariance=fitted.covariance)
    return model, factor


def _bands(
    fitted: Model, source: Model, names: tuple[str, ...], sent: set[str | None], kept: set[str]
) -> Review | None:
    """Let each site keep its own band for review. One that has none sends no bag to a person."""
    if fitted.review is None and (source.review is None or not kept):
        return None
    new, old = fitted.review or Review(0.0), source.review or Review(0.0)
    known = source.tasks.names if source.tasks else ()
    before = np.broadcast_to(old.confidences(np.arange(len(known))), len(known))
    own = dict(zip(known, before, strict=True))
    limits = np.array([own[name] if name in kept else new.confidence for name in names])
    return Review((new if None in sent else old).confidence, limits)
