"""Recorded predictions, their true labels, and how a model has done in service."""

from typing import Any, Literal, Unpack

from bagshift.connection import given, route
from bagshift.display import answers as views
from bagshift.errors import InputError
from bagshift.frames import is_frame
from bagshift.options import FileOptions, checked, refuse_any
from bagshift.replies import Feedback, Listing, Performance, Reply
from bagshift.routes.base import Base, ModelRef, ref_of


class Records(Base):
    def predictions(
        self,
        *,
        model: ModelRef | None = None,
        id: str | None = None,
        request_id: str | None = None,
        labelled: bool | None = None,
        limit: int | None = 1000,
    ) -> Listing[Reply]:
        """List the recorded predictions, newest first. `id` is a bag's."""
        query = {"id": id, "request_id": request_id, "labelled": labelled}
        ref = model and ref_of(model)
        return self._list("/predictions", Reply, views.records, limit, model=ref, **query)

    def feedback(
        self, labels: Any, *, model: ModelRef | None = None, **options: Unpack[FileOptions]
    ) -> Feedback:
        """Give recorded predictions their true labels.

        `labels` is a table, or a mapping to labels from prediction ids, or with `model` from the
        bags' ids. None takes a label back.
        """
        from bagshift.sending.matrices import plain
        from bagshift.sending.tables import is_keyed, is_path

        fields, reading = given(model=model and ref_of(model)), checked(options, FileOptions)
        if is_path(labels) or is_frame(labels):
            reply = self._send_table("POST", "/feedback", labels, reading, **fields)
            return self._reply(Feedback, reply)
        refuse_any(reading, "this goes with a table")
        if not is_keyed(labels):
            raise InputError("labels: expected a table, or a mapping from ids to labels")
        key = "id" if fields else "prediction_id"
        rows = [{key: plain(name), "label": plain(label)} for name, label in labels.items()]
        return self._reply(Feedback, self.connection.post("/feedback", labels=rows, **fields))

    def performance(
        self, model: ModelRef, *, period: Literal["hour", "day", "week"] = "day"
    ) -> Performance:
        """Tell a version's volume and accuracy in each period, and whether it is declining."""
        path = route("models", ref_of(model), "performance")
        return Performance(self.connection.get(path, period=period))
