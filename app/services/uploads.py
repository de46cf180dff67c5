"""Storing the bags that users send."""

from app.requests.bags import check_class_count, take_bags
from app.requests.calls import Call, Context, Result, created
from app.requests.parsing import parse_request
from app.schemas.bags import NewDataset
from app.services import datasets
from core.data import count_labels


def upload_dataset(context: Context, call: Call) -> Result:
    parsed = parse_request(call, NewDataset, context.settings)
    received = take_bags(context, parsed)
    check_class_count(len(count_labels(received.bags.labels or ())), context.settings)
    info = datasets.store_dataset(
        context.database,
        received.bags,
        name=parsed.fields.name,
        format=received.format,
        reading=received.reading,
        warnings=received.warnings,
    )
    return created(info, f"/datasets/{info.id}")
