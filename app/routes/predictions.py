"""/predict."""

from fastapi import APIRouter, Request, Response

from app.http.body import receive
from app.http.openapi import takes
from app.http.replies import respond
from app.http.state import state_of
from app.routes import examples
from app.schemas.predictions import Predictions, PredictRequest
from app.services import predictions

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
    async with receive(request) as call:
        return respond(request, await state_of(request).dispatcher.score(predictions.predict, call))
