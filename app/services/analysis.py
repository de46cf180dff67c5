"""The questions beside prediction: how good, how far drifted, and what to label next."""

from collections.abc import Callable
from typing import Any, TypeVar

from app.schemas.predictions import Answer, Drift, Evaluation, Question, Suggestions, SuggestRequest
from app.services.calls import Call, Context, Result
from app.services.envelope import open_envelope
from app.services.intake import take_bags
from core.alignment import align
from core.bags import Bags
from core.model import Model

_Question = TypeVar("_Question", bound=Question)

# Each imports its method when it runs, in a helper, so that the API process never loads them.


def evaluate(context: Context, call: Call) -> Result:
    from core.evaluation import evaluate

    return _ask(context, call, Question, Evaluation, lambda model, bags, _: evaluate(model, bags))


def drift(context: Context, call: Call) -> Result:
    from core.drift import measure_drift

    return _ask(context, call, Question, Drift, lambda model, bags, _: measure_drift(model, bags))


def suggest(context: Context, call: Call) -> Result:
    from core.suggest import suggest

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
    envelope = open_envelope(call, question, context.settings)
    served = context.find_model(envelope.fields.model)
    intake = take_bags(context, envelope, served)
    found = method(*align(served.model, intake.bags, served.owner), envelope.fields)
    answer = reply.model_validate(found | {"model": served.ref, "warnings": intake.warnings})
    return Result(answer.model_dump_json().encode())
