"""The endings by which the files of an archive or a folder are sorted. Light to import."""

from pathlib import Path, PurePath

ARRAY_SUFFIXES = (".npy", ".h5", ".hdf5")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls", ".ods")
PICKLES = (".pt", ".pth", ".pkl", ".pickle", ".joblib")
BAG_FAMILIES = (
    (
        *(".h5", ".hdf5", ".npy", ".npz", ".mat", ".csv", ".tsv", ".parquet", ".xlsx"),
        *(".arff", ".svm", ".svmlight", ".libsvm", ".jsonl", ".data", ".xls", ".ods"),
    ),
    (".txt", ".json", ".dat"),
)
"""The bags are the files of the first family that is there: the second has notes too."""
SLIDE_SUFFIXES = (
    *(".svs", ".ndpi", ".mrxs", ".scn", ".czi", ".bif", ".vsi", ".isyntax", ".i2syntax", ".dcm"),
    *(".qptiff", ".kfb", ".sdpc", ".vms", ".vmu", ".svslide", ".btf", ".zarr"),
)
RAW_SUFFIXES = (
    *(".txt", ".md", ".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp"),
    *(".wav", ".flac", ".mp3", ".ogg"),
)
KNOWN_SUFFIXES = (*BAG_FAMILIES[0], *PICKLES, *SLIDE_SUFFIXES, *RAW_SUFFIXES)


def suffix_of(path: PurePath) -> str:
    """Return a file's ending, in lower case and without that of gzip."""
    return PurePath(path.name.lower().removesuffix(".gz")).suffix


def is_readable(path: PurePath) -> bool:
    return any(suffix_of(path) in family for family in BAG_FAMILIES)


def is_hidden(path: PurePath) -> bool:
    """Whether a system or an editor left this file for itself."""
    return any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts)


def files_of(folder: Path) -> list[Path]:
    found = sorted(folder.rglob("*"))
    return [path for path in found if not is_hidden(path.relative_to(folder)) and path.is_file()]
