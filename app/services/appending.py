"""Adding bags to a data set, once they are in its form."""

import numpy as np
from scipy import sparse

from app.requests.bags import take_bags
from app.requests.calls import Call, Context, Result, Served
from app.requests.parsing import parse_request
from app.schemas.bags import WithBags
from app.services.datasets import change_bags
from app.storage.arrays import load_array
from app.storage.bag_blobs import read_dataset, staged_bags
from app.storage.contents import Contents, joined
from app.storage.database import Database
from core.data import Bags, Imputed, allocate, replace, row_steps, wild_warnings
from core.errors import InputError, LimitError
from core.model import Model, align


class _AsModel(Served):
    """A data set asks of new bags what a model does: its width, names, encoder and medians."""

    @property
    def owner(self) -> str:
        return f"data set '{self.ref}'"


def append_bags(context: Context, call: Call) -> Result:
    database, parsed = context.database, parse_request(call, WithBags, context.settings)
    _, first = read_dataset(database, call.ref)
    received = take_bags(context, parsed, target := form_of(database, call.ref, first))
    bags = conform(received.bags, target, first)
    warnings = [*received.warnings, *wild_warnings(bags)]
    n_axes = first.count("coords") // sum(first.sizes)
    if n_axes and (bags.coords is None or bags.coords.shape[1] != n_axes):
        raise InputError(
            f"coords: {target.owner} has {n_axes} for each instance; these need them too"
        )
    if not n_axes and bags.coords is not None:
        warnings.append("the coordinates were left out, because the data set has none")
        bags = replace(bags, coords=None)

    def extend(contents: Contents) -> Contents:
        both = joined(contents, more)
        if len(both.sizes) > (limit := context.settings.file_limits.max_bags):
            raise LimitError(f"there would be {len(both.sizes)} bags; the limit is {limit}")
        return both

    with staged_bags(database, bags) as (blob_id, more):
        return change_bags(context, call.ref, extend, warnings, blob_id)


def form_of(database: Database, dataset_id: str, contents: Contents) -> Served:
    medians = contents.arrays.get("imputed.medians")
    form = Model(
        # Aligning these weights reveals the columns' order.
        mean_weights=np.arange(1, contents.n_features + 1),
        feature_names=contents.feature_names,
        feature_space=contents.feature_space,
        medians=load_array(database, medians) if medians else None,
    )
    return _AsModel(dataset_id, form)


def conform(bags: Bags, form: Served, contents: Contents) -> Bags:
    """Move each column to its place, and make the instances sparse or dense like the set's."""
    aligned, bags = align(form.model, bags, form.owner)
    places, as_sparse = aligned.mean_weights[0].astype(np.int64) - 1, contents.is_sparse
    if bags.is_sparse == as_sparse and np.array_equal(places, np.arange(len(places))):
        return bags
    order, matrix, cells = np.argsort(places), bags.instances, bags.imputed
    if as_sparse:
        instances = sparse.csr_array(matrix)[:, order].sorted_indices()
    else:
        instances = allocate(matrix.shape, matrix.dtype)
        for rows in row_steps(instances):
            instances[rows] = (matrix[rows].toarray() if bags.is_sparse else matrix[rows])[:, order]
    imputed = cells and Imputed(cells.medians[order], cells.rows, places[cells.columns])
    names = bags.feature_names and form.model.feature_names
    return replace(bags, instances=instances, imputed=imputed, feature_names=names)
