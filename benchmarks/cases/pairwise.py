"""Distance matrices and nearest rows."""

from functools import partial

import numpy as np

import fastclust
from benchmarks.case import OURS, Case, Scaled, make_allclose_check

F32, F64 = np.float32, np.float64
SCIPY_NAMES = {"manhattan": "cityblock"}


def make_arrays(n, m, d, dtype):
    from sklearn.datasets import make_blobs

    X = make_blobs(n + m, d, centers=10, random_state=0)[0]
    X = X > 0 if dtype is bool else X.astype(dtype)
    return X[:n].copy(), X[n:].copy()


def prepare_matrix(metric, n, d, dtype):
    from scipy.spatial.distance import cdist
    from sklearn.metrics import pairwise_distances

    X, Y = make_arrays(n, n, d, dtype)
    # SciPy's time is proportional to the rows, so on long jobs it does a fraction of them.
    divisor = 1 if n * n * d < 1e9 else 25
    calls = {
        OURS: partial(fastclust.pairwise_distances, X, Y, metric),
        "scikit-learn": partial(pairwise_distances, X, Y, metric),
        "SciPy": Scaled(
            partial(cdist, X[: n // divisor], Y, SCIPY_NAMES.get(metric, metric)), divisor
        ),
    }
    if dtype is bool:  # It calls SciPy.
        calls["scikit-learn"] = Scaled(
            partial(pairwise_distances, X[: n // divisor], Y, metric), divisor
        )
    if dtype is F32 and metric == "euclidean":
        import faiss

        def compute_with_faiss():
            squared = faiss.pairwise_distances(X, Y)
            return np.sqrt(squared, out=squared)

        calls["faiss"] = compute_with_faiss
    return calls


def prepare_argmin(dtype):
    from sklearn.metrics import pairwise_distances_argmin

    X, Y = make_arrays(100_000, 1_000, 32, dtype)
    calls = {
        OURS: partial(fastclust.pairwise_distances_argmin, X, Y),
        "scikit-learn": partial(pairwise_distances_argmin, X, Y),
    }
    if dtype is F32:
        import faiss

        calls["faiss"] = lambda: faiss.knn(X, Y, 1)[1][:, 0]
    return calls


def make_mixed_frame(n, n_numeric, n_categorical):
    import pandas as pd

    rng = np.random.default_rng(0)
    columns = {f"number_{index}": rng.normal(size=n) for index in range(n_numeric)}
    for index in range(n_categorical):
        values = rng.choice(["north", "south", "east", "west", "center"], n)
        columns[f"category_{index}"] = pd.Series(values, dtype=object)  # As the peer requires.
    return pd.DataFrame(columns)


def prepare_gower():
    import gower

    X = make_mixed_frame(5000, 8, 4)
    return {
        OURS: partial(fastclust.pairwise_distances, X, metric="gower"),
        "gower": partial(gower.gower_matrix, X),
    }


def prepare_nan_correlation():
    import pandas as pd

    rng = np.random.default_rng(0)
    X = np.where(rng.random((2000, 200)) < 0.1, np.nan, rng.normal(8, 1, (2000, 200)))
    return {
        OURS: partial(fastclust.pairwise_distances, X, metric="nan_correlation"),
        "pandas": lambda: 1 - pd.DataFrame(X.T).corr().to_numpy(),
    }


def check_indices(ours, theirs):
    assert (ours != theirs).mean() < 1e-3  # float32 peers round near-ties the other way.


def make_case(metric, n, d, dtype, floor=None, quick=False):
    check_close = make_allclose_check(1e-3 if dtype is F32 else 1e-9)
    return Case(
        f"Pairwise {metric} {n:,}x{n:,}, d={d:,}, {np.dtype(dtype).name}",
        partial(prepare_matrix, metric, n, d, dtype),
        {"scikit-learn": floor} if floor else {},
        lambda ours, theirs: check_close(ours[: len(theirs)], theirs),
        quick,
    )


CASES = [
    make_case("euclidean", 5000, 32, F64, 4, quick=True),
    make_case("euclidean", 5000, 32, F32, 8),
    make_case("manhattan", 5000, 32, F64, 10),
    make_case("cosine", 5000, 32, F64),
    make_case("euclidean", 5000, 256, F64, 1.7),
    make_case("euclidean", 5000, 256, F32, 3.5),
    make_case("euclidean", 100, 8, F64),
    make_case("hamming", 5000, 1024, bool, 100),
    make_case("jaccard", 5000, 1024, bool, 500),
    # The peer computes in float32.
    Case(
        "Gower 5,000x12, 4 categorical",
        prepare_gower,
        {"gower": 200},
        make_allclose_check(1e-4, 1e-6),
    ),
    Case("Pairwise nan_correlation 2,000x200, 10% missing", prepare_nan_correlation),
    *(
        Case(
            f"Argmin 100,000x32 against 1,000, {np.dtype(dtype).name}",
            partial(prepare_argmin, dtype),
            {"scikit-learn": floor},
            check_indices,
        )
        for dtype, floor in ((F64, 2), (F32, 4))
    ),
]
