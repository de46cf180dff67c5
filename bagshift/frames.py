"""DataFrames of pandas, Polars or Arrow, of which the client imports none to tell."""

from typing import Any

from bagshift.errors import InputError


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "__arrow_c_stream__")


def as_arrow(frame: Any) -> Any:
    """A pandas index is kept, as a column, if it has a name or holds text."""
    import pyarrow as pa

    if hasattr(frame, "reset_index"):
        is_named = any(name is not None for name in frame.index.names)
        if not is_named and frame.index.dtype.kind == "O" and frame.index.nlevels == 1:
            frame, is_named = frame.rename_axis("bag_id"), "bag_id" not in frame.columns
        is_kept = is_named and not any(name in frame.columns for name in frame.index.names)
        frame = frame.reset_index(drop=not is_kept).rename(columns=str)
    try:
        return pa.table(frame).replace_schema_metadata()
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"the DataFrame cannot be sent as a table: {error}") from None
