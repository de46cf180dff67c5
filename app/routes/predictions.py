"""/predict."""

from fastapi import APIRouter, Request, Response

from app.http.body import receive
from app.http.dispatch import LIGHT_BYTES, is_light, respond
from app.http.openapi import takes
from app.http.state import State, state_of
from app.requests.bags import ReceivedBags, json_bags, named_dataset
from app.requests.calls import Call, Result
from app.requests.parsing import is_json_object, parse_request
from app.routes import examples
from app.schemas.predictions import Predictions, PredictRequest
from app.services import predictions
from core.formats import WouldBeSlowError

router = APIRouter(tags=["predictions"])


@router.post(
    "/predict",
    response_model=Predictions,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
    openapi_extra=takes(
        PredictRequest, examples.PREDICTION, "model", "explain", "indices", "output"
    ),
)
async def predict(request: Request) -> Response:
    """Classify bags: one prediction for each, in order."""
    state = state_of(request)
    async with receive(request) as call:
        result = await _predict_here(state, call)
        return respond(
            request, result or await state.dispatcher.in_helper(predictions.predict, call)
        )


async def _predict_here(state: State, call: Call) -> Result | None:
    """Answer a light request without leaving the event loop; return None for any other."""
    if not isinstance(call.body, bytes) or not is_json_object(call.body):
        return None
    parsed = parse_request(call, PredictRequest, state.settings)
    if parsed.bags is None or named_dataset(parsed) or parsed.fields.indices:
        return None
    served = await state.models.get(parsed.fields.model)
    if not is_light(served.model, len(parsed.bags)):
        return None
    try:
        bags = json_bags(parsed, served, state.settings, fast_only=len(call.body) > LIGHT_BYTES)
    except WouldBeSlowError:
        return None
    if not is_light(served.model, len(bags), bags):
        return None
    return predictions.answer(parsed, served, ReceivedBags(bags))
