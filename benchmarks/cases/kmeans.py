"""KMeans beside its peers, and k-means in consensus and select_k on large data."""

import numpy as np
from sklearn.datasets import make_blobs

import fastclust
from benchmarks.case import OURS, Case, Scaled

SEEDS = range(3)  # One start's inertia depends on its seed, so each side runs several.


def make_fit_setup(n, d, k):
    def setup():
        import faiss
        from sklearn.cluster import KMeans

        X = make_blobs(n, d, centers=k, cluster_std=6, random_state=0)[0].astype(np.float32)

        def fit_estimator(estimator):
            return np.mean([estimator(k, random_state=seed).fit(X).inertia_ for seed in SEEDS])

        def fit_faiss(seed):
            # By default faiss trains on 256 rows per cluster, at a higher inertia.
            model = faiss.Kmeans(d, k, seed=seed, max_points_per_centroid=n)
            model.train(X)
            return model.assign(X)[0].sum(dtype=np.float64)

        return {
            OURS: lambda: fit_estimator(fastclust.KMeans),
            "scikit-learn": lambda: fit_estimator(KMeans),
            "faiss": lambda: np.mean([fit_faiss(seed) for seed in SEEDS]),
        }

    return setup


def check_inertia(ours, theirs):
    assert ours <= theirs * 1.002


def make_large_blobs(n):
    return make_blobs(n, 20, centers=6, cluster_std=4, random_state=0)[0]


def make_sklearn_sweep(X, fit_count):
    """Part of the job in scikit-learn: one unscored start at three K with the mean of 2..10."""
    from sklearn.cluster import KMeans

    def fit_three_ks():
        for k in (3, 6, 9):
            KMeans(k, random_state=0).fit(X)

    return Scaled(fit_three_ks, 3 * fit_count)


def make_selection_setup(n):
    def setup():
        X = make_large_blobs(n)
        return {
            OURS: lambda: fastclust.select_k(X, random_state=0).n_clusters,
            "scikit-learn": make_sklearn_sweep(X, 10),
        }

    return setup


def make_consensus_setup(n, n_resamples):
    def setup():
        X = make_large_blobs(n)
        model = fastclust.ConsensusClustering(n_resamples=n_resamples, random_state=0)
        return {
            OURS: lambda: model.fit(X).n_clusters_,
            "scikit-learn": make_sklearn_sweep(X[: n * 4 // 5], model.n_init * n_resamples),
        }

    return setup


CASES = [
    *(
        Case(
            f"KMeans {n:,}x{d}, k={k}, float32, {len(SEEDS)} seeds",
            make_fit_setup(n, d, k),
            {"fastest": 4},
            check_inertia,
        )
        for n, d, k in [(200_000, 32, 20), (50_000, 384, 100), (1_000_000, 3, 16)]
    ),
    Case("select_k 60,000x20, K=2..10, 10 starts", make_selection_setup(60_000)),
    Case("select_k 1,000,000x20, K=2..10, 10 starts", make_selection_setup(1_000_000)),
    Case("consensus 60,000x20, K=2..10, 20 resamples", make_consensus_setup(60_000, 20)),
    Case("consensus 1,000,000x20, K=2..10, 20 resamples", make_consensus_setup(1_000_000, 20)),
]
