"""Choosing K, and the built-in clusterers beside their peers."""

import numpy as np
from scipy.spatial.distance import cdist, squareform
from sklearn.datasets import make_blobs

import fastclust
from benchmarks.case import OURS, Case, Scaled, make_allclose_check

STARTS = 10  # Of k-medoids. With few, the two sides end in different local optima.


def blobs(n, d):
    return make_blobs(n, d, centers=4, cluster_std=6, random_state=42)[0]


def prepare_select_k(n, d, n_init, peer_ks=range(2, 11)):
    def setup():
        from sklearn.cluster import KMeans
        from sklearn.metrics import silhouette_score

        X, ks = blobs(n, d), range(2, 11)

        def ours():
            return fastclust.select_k(X, ks, n_init=n_init, random_state=0).n_clusters

        def loop():
            fits = (KMeans(k, n_init=n_init, random_state=0).fit_predict(X) for k in peer_ks)
            return peer_ks[np.argmax([silhouette_score(X, labels) for labels in fits])]

        return {OURS: ours, "scikit-learn": Scaled(loop, len(ks) / len(peer_ks))}

    return setup


def tree(method):
    def setup():
        from scipy.cluster import hierarchy

        from fastclust._validation.arrays import as_readonly_array
        from fastclust.kernels.cluster.linkage import METHODS, compute_linkage_labels

        X = blobs(4000, 20)
        D = as_readonly_array(cdist(X, X))
        condensed, rows = squareform(D), as_readonly_array(np.arange(len(X)))
        labels = np.empty((1, len(X)), np.int32)

        def ours():
            compute_linkage_labels(D, rows, METHODS[method], as_readonly_array([4]), labels)
            return np.sort(np.bincount(labels[0]))

        def theirs():
            cut = hierarchy.fcluster(hierarchy.linkage(condensed, method), 4, "maxclust")
            return np.sort(np.bincount(cut - 1))

        return {OURS: ours, "SciPy": theirs}

    return setup


def medoids():
    from kmedoids import fasterpam

    from fastclust._validation.arrays import as_readonly_array
    from fastclust.kernels.cluster.pam import fit_pam

    X = blobs(4000, 20)
    D, rows, ks = (
        as_readonly_array(cdist(X, X)),
        as_readonly_array(np.arange(len(X))),
        as_readonly_array(np.arange(2, 8)),
    )
    labels = np.empty((len(ks), len(X)), np.int32)
    return {
        OURS: lambda: fit_pam(D, rows, ks, STARTS, 0, labels),
        "kmedoids": lambda: [
            min(fasterpam(D, int(k), random_state=seed).loss for seed in range(STARTS)) for k in ks
        ],
    }


def medoids_from_rows():
    from kmedoids import fasterpam
    from sklearn.metrics import pairwise_distances

    X = make_blobs(6000, 16, centers=10, cluster_std=6, random_state=42)[0]
    return {
        OURS: lambda: fastclust.KMedoids(10, random_state=0).fit(X).inertia_,
        "kmedoids": lambda: fasterpam(pairwise_distances(X), 10, random_state=0).loss,
    }


THIRD = (4, 6, 8)  # Of K = 2..10: it has the same mean, and the best K.
CASES = [
    Case(
        "select_k 20,000x50, K=2..10, 1 start",
        prepare_select_k(20_000, 50, 1, THIRD),
        {"scikit-learn": 15},
    ),
    Case(
        "select_k 20,000x50, K=2..10, 10 starts",
        prepare_select_k(20_000, 50, 10, THIRD),
        {"scikit-learn": 15},
    ),
    Case("select_k 1,000x20, K=2..10, 10 starts", prepare_select_k(1000, 20, 10), quick=True),
    Case("average linkage of 4,000x4,000 distances", tree("average")),
    Case("Ward linkage of 4,000x4,000 distances", tree("ward")),
    Case(
        "k-medoids of 4,000x4,000 distances, K=2..7", medoids, check=make_allclose_check(rtol=0.005)
    ),
    Case(
        "KMedoids 6,000x16, k=10",
        medoids_from_rows,
        {"kmedoids": 3},
        check=make_allclose_check(rtol=0.005),
    ),
]
