"""A version's lineage, its ancestors' files, and the bags that a model of release 0.1 has seen."""

import dataclasses
from collections.abc import Iterator

from app.errors import ServiceError
from app.schemas.models import Ancestor, ModelInfo
from app.services import models
from app.services.model_blobs import load_model
from app.storage.bag_blobs import load_released_dataset
from app.storage.database import Database
from core.errors import InputError
from core.model import Model, align_model, replace

_FROM_OUTSIDE = ("import", "upload")


def line_of(info: ModelInfo) -> list[Ancestor]:
    """Return the version itself and then its ancestors: the lineage of what is adapted from it."""
    own = info.model_dump(include=set(Ancestor.model_fields))
    return [Ancestor.model_validate(own), *info.lineage]


def load_line(database: Database, line: list[Ancestor]) -> Iterator[Model]:
    """Load those of `line` that are stored here, nearest first, each when it is asked for."""
    for place, entry in enumerate(line):
        try:
            model = load_model(database, models.locate(database, entry.ref)[1])
        except ServiceError:  # an ancestor may have been deleted
            if place == 0:
                raise
        else:
            model = replace(model, metadata=model.metadata | {"ref": entry.ref})
            yield with_seen_bags(database, model, line[place:])
        if entry.method in _FROM_OUTSIDE:
            return  # the references beyond it are another service's


def with_seen_bags(database: Database, model: Model, line: list[Ancestor]) -> Model:
    """Give a model of file format 1 the record of its bags, from its lineage's data sets."""
    from core.fit import remember

    if model.seen is not None:
        return model
    known, is_whole = None, True
    for entry in reversed(line):
        try:
            bags = load_released_dataset(database, entry.dataset or "")
            align_model(model, bags.feature_names, None)
            known = remember(model, bags, known)
        except (ServiceError, InputError):
            is_whole &= entry is line[-1]  # the first model's bags are those of another site
    if known is None or known.seen is None:
        return model
    return replace(model, seen=dataclasses.replace(known.seen, is_whole=is_whole))
