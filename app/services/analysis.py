"""The questions beside prediction: how good, how far drifted, and what to label next."""

from collections.abc import Callable
from typing import Any, TypeVar

from app.requests.bags import take_bags
from app.requests.calls import Call, Context, Result
from app.requests.parsing import parse_request
from app.schemas.analysis import Drift, Evaluation, Suggestions, SuggestRequest
from app.schemas.predictions import Answer, Question
from core.data import Bags
from core.model import Model, align

_Question = TypeVar("_Question", bound=Question)

# Each imports its method when it runs, in a helper, so that the API process never loads them.


def evaluate(context: Context, call: Call) -> Result:
    from core.analysis import evaluate

    return _ask(context, call, Question, Evaluation, lambda model, bags, _: evaluate(model, bags))


def drift(context: Context, call: Call) -> Result:
    from core.analysis import measure_drift

    return _ask(context, call, Question, Drift, lambda model, bags, _: measure_drift(model, bags))


def suggest(context: Context, call: Call) -> Result:
    from core.analysis import suggest

    def choose(model: Model, bags: Bags, fields: SuggestRequest) -> dict[str, Any]:
        return {"bags": suggest(model, bags, fields.count, fields.seed)}

    return _ask(context, call, SuggestRequest, Suggestions, choose)


def _ask(
    context: Context,
    call: Call,
    question: type[_Question],
    reply: type[Answer],
    method: Callable[[Model, Bags, _Question], dict[str, Any]],
) -> Result:
    parsed = parse_request(call, question, context.settings)
    served = context.find_model(parsed.fields.model)
    received = take_bags(context, parsed, served)
    found = method(*align(served.model, received.bags, served.owner), parsed.fields)
    answer = reply.model_validate(found | {"model": served.ref, "warnings": received.warnings})
    return Result(answer.model_dump_json().encode())
