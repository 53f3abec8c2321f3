"""Data of a random shape, dtype and container."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

FLOATS = ("float32", "float64")
DTYPES = (*FLOATS, *FLOATS, "int64", "uint8", "bool")
CONTAINERS = {
    "C": lambda X: X,
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "pandas": pd.DataFrame,
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "list": np.ndarray.tolist,
    "sparse": sparse.csr_array,
}
LABEL_FORMS = {
    "int64": lambda y: y,
    "int32": lambda y: y.astype(np.int32),
    "strided": lambda y: y.repeat(2)[::2],
    "ids": lambda y: y * 1_000_003,
    "floats": lambda y: y.astype(float),
    "list": np.ndarray.tolist,
    "series": pd.Series,
    "polars": pl.Series,
    "categorical": lambda y: pd.Series(y, dtype="category"),
    "strings": lambda y: _format_labels(y),
    "string list": lambda y: _format_labels(y).tolist(),
    "string series": lambda y: pd.Series(_format_labels(y)),
}


def _format_labels(labels):
    return np.array([f"type {i}" for i in range(labels.max() + 1)])[labels]


def draw_log_uniform(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))


class DataSpec(NamedTuple):
    """``m`` is the number of rows of a second matrix, or 0 for none."""

    n: int
    m: int
    d: int
    k: int
    skewed: bool
    dtype: str
    container: str
    label_form: str
    metric: str

    def input_seconds(self, n_values):
        """Roughly what it takes to make this many values, and for a peer to read them."""
        return n_values * (150e-9 if self.container == "list" else 25e-9)

    def label_seconds(self):
        return self.n * (1e-6 if "string" in self.label_form else 1e-7)


def draw_spec(rng, metric):
    n = draw_log_uniform(rng, 50, 5_000_000)
    return DataSpec(
        n=n,
        m=draw_log_uniform(rng, 1, 20_000) * int(rng.random() < 0.7),
        d=2 if metric == "haversine" else draw_log_uniform(rng, 1, 5000),
        k=draw_log_uniform(rng, 2, rng.choice([25, n // 2])),
        skewed=bool(rng.integers(2)),
        dtype=str(rng.choice(DTYPES)),
        container=str(rng.choice(list(CONTAINERS))),
        label_form=str(rng.choice(list(LABEL_FORMS))),
        metric=metric,
    )


class Data:
    """Blobs as a `DataSpec` describes them. Upper case is a matrix, and ``y`` its labels."""

    def __init__(self, spec, rng):
        self.spec, self.rng = spec, rng
        self.y = self.labeling()

    def labeling(self):
        """Labels that use all k clusters."""
        n, k = self.spec.n, self.spec.k
        labels = (k * self.rng.random(n) ** (6 if self.spec.skewed else 1)).astype(np.int64)
        labels[self.rng.choice(n, k, replace=False)] = np.arange(k)
        return labels

    def noisy_labels(self):
        return np.where(self.rng.random(self.spec.n) < 0.5, self.y, self.labeling())

    def rows(self, labels=None):
        spec, labels = self.spec, self.y if labels is None else labels
        X = self.rng.standard_normal((len(labels), spec.d), np.float32).astype(float)
        X += 2 * self.rng.standard_normal((spec.k, spec.d))[labels]
        if spec.container == "sparse":
            X[np.abs(X) < (4 if spec.d > 50 else 1)] = 0
        if spec.dtype in FLOATS:
            return X.astype(spec.dtype) / (10 if spec.metric == "haversine" else 1)
        return X > 1 if spec.dtype == "bool" else np.abs(8 * X).astype(spec.dtype)

    def held(self, X):
        return CONTAINERS[self.spec.container](X)

    def named(self, labels):
        return LABEL_FORMS[self.spec.label_form](labels)
