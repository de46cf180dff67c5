"""A version as a file to take away."""

import shutil
import tempfile
from typing import IO

from app.requests.calls import Call, Context, Result
from app.services.models import with_version
from app.storage.blobs import CHUNK_BYTES, open_blob
from app.storage.database import Database


def export_npz(database: Database, ref: str, scratch: str) -> tuple[str, IO[bytes]]:
    """Return the exact reference and a copy of the file, which no deletion can cut short."""

    def copy(exact: str, blob_id: str) -> tuple[str, IO[bytes]]:
        file = tempfile.SpooledTemporaryFile(CHUNK_BYTES, dir=scratch)  # noqa: SIM115
        shutil.copyfileobj(open_blob(database, blob_id), file, CHUNK_BYTES)
        return exact, file

    return with_version(database, ref, copy)


def export_onnx(context: Context, call: Call) -> Result:
    from core.model import to_onnx  # here, in a helper, so that the API process never loads onnx

    served = context.find_model(call.ref)
    headers = download_headers(served.ref, "onnx")
    return Result(to_onnx(served.model), 200, "application/octet-stream", headers)


def download_headers(ref: str, suffix: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{ref.replace(":", "-")}.{suffix}"'}
