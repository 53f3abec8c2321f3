"""Calinski-Harabasz and Davies-Bouldin."""

from functools import partial

import numpy as np

import fastclust
from benchmarks.case import OURS, Case, genieclust, make_allclose_check

CH, DB = "calinski_harabasz_score", "davies_bouldin_score"


def contenders(name, n, d, k, dtype=np.float64, frame=False):
    import pandas as pd
    import sklearn.metrics
    from sklearn.datasets import make_blobs

    X, labels = make_blobs(n, d, centers=k, random_state=0)
    X = pd.DataFrame(X.astype(dtype)) if frame else X.astype(dtype)
    calls = {
        OURS: partial(getattr(fastclust, name), X, labels),
        "scikit-learn": partial(getattr(sklearn.metrics, name), X, labels),
    }
    if name == CH:  # Its Davies-Bouldin index takes root-mean-square radii: another score.
        calls |= genieclust("cluster_validity.calinski_harabasz_index", X, labels)
    return calls


def case(title, *arguments, floor=None, rtol=1e-9, quick=False, **options):
    floors = {"scikit-learn": floor} if floor else {}
    return Case(
        title, partial(contenders, *arguments, **options), floors, make_allclose_check(rtol), quick
    )


CASES = [
    case("CH 1,000,000x32, k=20", CH, 1_000_000, 32, 20, floor=20, quick=True),
    case("CH 1,000,000x32, k=20, float32", CH, 1_000_000, 32, 20, np.float32),
    case("CH 1,000,000x32, k=20, DataFrame", CH, 1_000_000, 32, 20, frame=True),
    case("CH 1,000,000x2, k=20", CH, 1_000_000, 2, 20),
    case("CH 500x2, k=4", CH, 500, 2, 4, floor=10),
    case("Davies-Bouldin 1,000,000x32, k=20", DB, 1_000_000, 32, 20, floor=10),
    case("Davies-Bouldin 20,000x16, k=2,000", DB, 20_000, 16, 2_000, rtol=1e-7),
    case("Davies-Bouldin 500x2, k=4", DB, 500, 2, 4),
]
