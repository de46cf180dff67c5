"""The questions beside prediction: how good, how far drifted, and what to label next."""

from collections.abc import Callable
from typing import Any, TypeVar

from app.requests.bags import take_bags
from app.requests.calls import Call, Context, Result, Served, replied
from app.requests.parsing import parse_request
from app.schemas.analysis import (
    Drift,
    DriftRequest,
    EvaluateRequest,
    Evaluation,
    Suggestions,
    SuggestRequest,
)
from app.schemas.predictions import Answer, Question
from app.services.ancestry import lacks_record, load_recorded
from app.services.appending import conformed
from app.storage.bag_blobs import load_dataset
from core.data import Bags, of_outcome, outcome_names
from core.model import align, align_features

_Question = TypeVar("_Question", bound=Question)

# Each imports its method when it runs, in a helper, so that the API process never loads them.


def evaluate(context: Context, call: Call) -> Result:
    from core.analysis import evaluate

    def measure(served: Served, bags: Bags, fields: EvaluateRequest) -> dict[str, Any]:
        model = served.model
        if lacks_record(model):
            model = load_recorded(context.database, served.ref)
            model = model.outcome(served.outcome) if served.outcome else model
        return evaluate(*align(model, bags, served.owner), fields.class_shares, fields.by)

    return _ask(context, call, EvaluateRequest, Evaluation, measure)


def drift(context: Context, call: Call) -> Result:
    from core.analysis import measure_drift

    def measure(served: Served, bags: Bags, fields: DriftRequest) -> dict[str, Any]:
        reference = None
        if fields.reference is not None:
            bags = conformed(context.database, fields.reference, bags)
            reference = load_dataset(context.database, fields.reference)[0]
        return measure_drift(*align_features(served.model, bags, served.owner), reference)

    return _ask(context, call, DriftRequest, Drift, measure)


def suggest(context: Context, call: Call) -> Result:
    from core.analysis import suggest

    def choose(served: Served, bags: Bags, fields: SuggestRequest) -> dict[str, Any]:
        return {
            "bags": suggest(*align(served.model, bags, served.owner), fields.count, fields.seed)
        }

    return _ask(context, call, SuggestRequest, Suggestions, choose)


def _ask(
    context: Context,
    call: Call,
    question: type[_Question],
    reply: type[Answer],
    method: Callable[[Served, Bags, _Question], dict[str, Any]],
) -> Result:
    parsed = parse_request(call, question, context.settings)
    served = context.model_for(parsed.fields)
    received = take_bags(context, parsed, served)
    bags = received.bags
    if parsed.fields.outcome in outcome_names(bags):
        bags = of_outcome(bags, parsed.fields.outcome)
    found = method(served, bags, parsed.fields)
    if received.indices is not None:  # a data set's indices have gaps after a removal
        for bag in found.get("bags", ()):
            bag["index"] = received.indices[bag["index"]]
    warnings = [*received.warnings, *found.get("warnings", ())]
    return replied(reply.model_validate(found | {"model": served.ref, "warnings": warnings}))
