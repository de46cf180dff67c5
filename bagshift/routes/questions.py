"""Asking a model about bags."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias, Unpack

from bagshift.connection import given, route
from bagshift.options import BagOptions, taken
from bagshift.replies import Dataset, Drift, Evaluation, Predictions, Suggestions
from bagshift.routes.base import Base, ModelRef, id_of, ref_of

By: TypeAlias = Literal["bag", "group"] | None
Source: TypeAlias = Callable[[Any], Any] | None
"""The function behind a model that needs external scores."""


class Questions(Base):
    def predict(
        self,
        model: ModelRef,
        bags: Any,
        *,
        source: Source = None,
        explain: int | None = None,
        by: By = None,
        record: bool | None = None,
        indices: Iterable[int] | None = None,
        **options: Unpack[BagOptions],
    ) -> Predictions:
        """Classify bags, in order.

        `explain` names so many instances of each bag, `by="group"` answers once for each group,
        and `record` keeps the answers for `feedback`.
        """
        fields = {"explain": explain, "by": by, "record": record}
        chosen = None if indices is None else list(map(int, indices))
        return Predictions(
            self._ask("/predict", model, bags, source, options, indices=chosen, **fields)
        )

    def predict_csv(self, model: ModelRef, bags: Any, **options: Any) -> str:
        """Predict in the same way, and return a table that is safe to open in a spreadsheet."""
        fields, source = taken(options, ("explain", "by", "record")), options.pop("source", None)
        return str(self._ask("/predict", model, bags, source, options, output="csv", **fields))

    def evaluate(
        self,
        model: ModelRef,
        bags: Any,
        *,
        source: Source = None,
        class_shares: Mapping[Any, float] | None = None,
        by: By = None,
        **options: Unpack[BagOptions],
    ) -> Evaluation:
        """Measure a model on labelled bags; with `class_shares`, as a site with that mix would."""
        fields = {"class_shares": class_shares, "by": by}
        return Evaluation(self._ask("/evaluate", model, bags, source, options, **fields))

    def drift(
        self,
        model: ModelRef,
        bags: Any,
        *,
        source: Source = None,
        reference: str | Dataset | None = None,
        **options: Unpack[BagOptions],
    ) -> Drift:
        """Tell whether bags differ from the model's own, or from the data set `reference`."""
        stored = reference and id_of(reference)
        return Drift(self._ask("/drift", model, bags, source, options, reference=stored))

    def suggest(
        self,
        model: ModelRef,
        bags: Any,
        *,
        source: Source = None,
        count: int | None = None,
        seed: int | None = None,
        **options: Unpack[BagOptions],
    ) -> Suggestions:
        """Name the unlabelled bags that are most worth labelling."""
        fields = {"count": count, "seed": seed}
        return Suggestions(self._ask("/suggest", model, bags, source, options, **fields))

    def _ask(
        self,
        path: str,
        model: ModelRef,
        bags: Any,
        source: Source,
        options: Mapping[str, Any],
        **fields: Any,
    ) -> Any:
        ref, options = ref_of(model), {**options, **given(external_scores=source)}
        # Unless told not to, the service may record a prediction, and would do so twice.
        repeatable = path != "/predict" or fields.get("record") is False
        labelled = path in ("/evaluate", "/suggest")
        with self._prepared(bags, options, route("models", ref), labelled=labelled) as upload:
            if path == "/predict":
                upload.prefer_json()
            response = self._send(path, upload, {"model": ref} | fields, repeatable=repeatable)
            if fields.get("output") == "csv":
                self._reporter.warn(json.loads(response.headers.get("bagshift-warnings", "[]")))
                return response.text
            reply = self.connection.read(response)
            if upload.encoded and fields.get("explain"):
                upload.encoded.describe_instances(reply["predictions"])
        self._reporter.warn(reply["warnings"])
        return reply
