"""Seeded data that suits each metric, and the forms in which users hold it."""

import inspect

import numpy as np

from fastclust.metrics import cluster
from tests.reference.distances import FORMULAS

METRICS = list(FORMULAS)


def make_blob_data(n, d, k, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n) % k)
    return 2 * rng.normal(size=(k, d))[labels] + rng.normal(size=(n, d)), labels


def make_data_for_metric(metric, n, d=5, k=3, seed=0):
    """X, labels and the metric's options."""
    X, labels = make_blob_data(n, 2 if metric == "haversine" else d, k, seed)
    if metric in ("hamming", "jaccard"):
        X = X > 0
    elif metric == "haversine":
        X = np.tanh(X / 4) * [1.5, 3]
    elif metric == "braycurtis":
        X = abs(X)
    elif metric == "nan_euclidean":
        X[:, 1:][X[:, 1:] > 2] = np.nan
    options = {
        "minkowski": {"p": 1.5},
        "seuclidean": {"V": np.arange(1.0, d + 1)},
        "mahalanobis": {"VI": np.eye(d) + 0.3},
    }
    return X, labels, options.get(metric, {})


def list_input_formats(X, directory):
    """Whole-numbered X, as users might hold it."""
    import pandas as pd
    import polars as pl
    from scipy import sparse

    np.save(directory / "X.npy", X)
    return [
        X.tolist(),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X.astype(">f8"),
        X.astype(np.int8),
        X.astype(object),
        np.load(directory / "X.npy", mmap_mode="r"),
        pd.DataFrame(X),
        pd.DataFrame(X).astype("Int64"),
        pl.DataFrame(X),
        sparse.csc_array(X),
        sparse.coo_matrix(X.astype(int)),
    ]


LABEL_SCORE_NAMES = [
    name
    for name in cluster.__all__
    if "labels_true" in inspect.signature(getattr(cluster, name)).parameters
]
