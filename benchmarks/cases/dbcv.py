"""DBCV."""

from functools import partial

import fastclust
from benchmarks.case import OURS, Case, make_allclose_check


def create_contenders(n, d, k, shape="blobs", cluster_std=1.0):
    from DBCV import DBCV_score
    from sklearn.datasets import make_blobs, make_circles

    if shape == "rings":
        X, labels = make_circles(n, noise=0.05, factor=0.5, random_state=0)
    else:
        X, labels = make_blobs(n, d, centers=k, cluster_std=cluster_std, random_state=0)
    return {
        OURS: partial(fastclust.dbcv_score, X, labels),
        "dbcv-revisit": partial(DBCV_score, X, labels, n_jobs=-1),
    }


def create_case(title, *arguments, floor=None, **options):
    floors = {"dbcv-revisit": floor} if floor else {}
    return Case(
        title, partial(create_contenders, *arguments, **options), floors, make_allclose_check(1e-9)
    )


CASES = [
    create_case("DBCV 20,000x16, k=10", 20_000, 16, 10, floor=5),
    create_case("DBCV 20,000x16, k=10, overlapping", 20_000, 16, 10, cluster_std=6),
    create_case("DBCV 10,000x2, two rings", 10_000, 2, 2, "rings"),
    create_case("DBCV 20,000x2, k=200", 20_000, 2, 200, cluster_std=0.1),
    create_case("DBCV 500x2, k=4", 500, 2, 4),
]
