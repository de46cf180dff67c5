"""The Open Inference Protocol, for trying out what a serving platform would send."""

from typing import Any

from bagshift.replies import Reply
from bagshift.routes.base import Base, ModelRef, ref_of, v2_route


class Inference(Base):
    def infer(self, model: ModelRef, instances: Any, **inputs: Any) -> dict[str, Any]:
        """Send tensors to /v2, such as `lengths` beside `instances`; return its arrays by name."""
        import numpy as np

        tensors = []
        for name, values in {"instances": instances, **inputs}.items():
            array = np.asarray(values)
            kind = {"f": "FP64", "i": "INT64", "u": "INT64"}.get(array.dtype.kind, "BYTES")
            tensors.append(
                {"name": name, "datatype": kind, "shape": array.shape, "data": array.ravel()}
            )
        reply = self.connection.post(f"{v2_route(ref_of(model))}/infer", inputs=tensors)
        return {out["name"]: np.reshape(out["data"], out["shape"]) for out in reply["outputs"]}

    def signature(self, model: ModelRef) -> Reply:
        """Describe the tensors that a model takes and gives on /v2."""
        return Reply(self.connection.get(v2_route(ref_of(model))))
