"""Handing a file to the reader of its format, which is loaded only then."""

from pkgutil import resolve_name

from core.errors import InputError
from core.formats.context import Context, Draft, File, parsing
from core.formats.sniff import sniff, unpacked

_READERS = {
    "npz": "native:read_native",
    "npy": "native:read_array",
    "csv": "tables.tabular:read_delimited",
    "tsv": "tables.tabular:read_delimited",
    "parquet": "tables.tabular:read_parquet",
    "xlsx": "tables.tabular:read_workbook",
    "arff": "arff:read_arff",
    "svmlight": "svmlight:read_svmlight",
    "matlab": "matlab:read_matlab",
    "h5": "hdf5:read_slide",
    "zip": "cohorts.archive:read_zip",
    "tar": "cohorts.archive:read_tar",
    "json": "json.files:read_json",
    "jsonl": "json.files:read_json",
}


def read_draft(file: File, context: Context, *, archived: bool = False) -> tuple[str, Draft]:
    """Return a file's format and its bags. Problems may be left in the context."""
    with unpacked(file, context) as plain:
        kind = sniff(plain, context)
        if archived and kind in ("zip", "tar"):
            raise InputError("an archive within an archive is not read")
        reader = resolve_name(f"core.formats.{_READERS[kind]}")
        plain.seek(0)
        with parsing(kind):
            draft = reader(plain, context)
    if context.details.get("delimiter") == "\t":
        kind = "tsv"
    return context.details.pop("format", kind), draft
