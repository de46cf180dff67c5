"""Between a `Model` and the registry, which itself never opens one."""

from typing import Any

from app.storage import blobs
from app.storage.database import Database
from core.model import Model, read_model


def load_model(database: Database, blob_id: str) -> Model:
    return read_model(blobs.open_blob(database, blob_id))


def describe(model: Model, description: str | None, origin: dict[str, Any]) -> dict[str, Any]:
    """Return a version's `summary` and `details`, so that listing it never opens the model.

    `origin` has its `method`, and its `source`, `dataset` and `job` where it has them.
    """
    report = model.metadata.get("report")
    summary = {
        "description": description,
        "classes": model.classes,
        "n_features": model.n_features,
        "n_codewords": len(model.dictionary),
        "n_tasks": len(model.tasks.names) if model.tasks else 0,
        "feature_space": model.feature_space,
        "calibrated": model.calibration is not None,
        "has_drift_statistics": model.drift is not None,
        "verdict": (report or {}).get("verdict"),
        **{key: origin.get(key) for key in ("method", "source", "dataset", "job")},
    }
    details = {
        "lineage": model.metadata.get("lineage", []),
        "feature_names": model.feature_names,
        "tasks": model.tasks.names if model.tasks else [],
        "report": report,
    }
    return {"summary": summary, "details": details}
