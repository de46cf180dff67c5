"""The endings by which the files of an archive or a folder are sorted. Light to import."""

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")
PICKLES = (".pt", ".pth", ".pkl", ".pickle", ".joblib")
BAG_FAMILIES = (
    (
        *(".h5", ".hdf5", ".npy", ".npz", ".mat", ".csv", ".tsv", ".parquet", ".xlsx"),
        *(".arff", ".svm", ".svmlight", ".libsvm", ".jsonl", ".data"),
    ),
    (".txt", ".json", ".dat"),
)
"""The bags are the files of the first family that is there: the second has notes too."""
