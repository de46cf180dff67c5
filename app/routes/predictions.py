"""/predict."""

from fastapi import APIRouter, Request, Response

from app.http.access import allow
from app.http.openapi import takes
from app.http.replies import predict_with
from app.routes import examples
from app.schemas.predictions import Predictions, PredictRequest
from app.services import predictions

router = APIRouter(tags=["predictions"])


@router.post(
    "/predict",
    response_model=Predictions,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
    openapi_extra=takes(
        PredictRequest, examples.PREDICTION, "model", "explain", "indices", "output", "by", "record"
    ),
)
@allow("label", "predict")
async def predict(request: Request) -> Response:
    """Classify bags: one prediction for each, in order."""
    return await predict_with(request, predictions.predict)
