"""The silhouette: exact, of many labelings, and estimated."""

import os
from functools import partial
from pathlib import Path

import numpy as np

import fastclust
from benchmarks.case import OURS, Case, Scaled, genieclust, make_allclose_check
from benchmarks.embeddings import load_embeddings

F32 = np.float32
EMBEDDINGS_PATH = Path(__file__).parents[2] / ".benchmarks" / "embeddings.npz"


def blobs(n, d, k):
    from sklearn.datasets import make_blobs

    return make_blobs(n, d, centers=None if isinstance(k, list) else k, random_state=0)


def versus_sklearn(X, labels, metric):
    from sklearn.metrics import silhouette_score

    return {
        OURS: partial(fastclust.silhouette_score, X, labels, metric=metric),
        "scikit-learn": partial(silhouette_score, X, labels, metric=metric),
    }


def dense(n, d, k, dtype=np.float64, metric="euclidean", largest=0.0):
    X, labels = blobs(n, d, k)
    labels[: int(largest * n)] = 0
    calls = versus_sklearn(X.astype(dtype), labels, metric)
    if metric == "euclidean" and dtype is not F32 and n * n * d < 1e10 and not largest:
        calls |= genieclust("cluster_validity.silhouette_index", X, labels)
    return calls


def versus_scaled_sklearn(X, labels, row_count=10_000):
    """scikit-learn's time is extrapolated from the first rows, so its answer is not compared."""
    from sklearn.metrics import silhouette_score

    def score_first_rows():
        silhouette_score(X[:row_count], labels[:row_count])

    return {
        OURS: partial(fastclust.silhouette_score, X, labels),
        "scikit-learn": Scaled(score_first_rows, (len(X) / row_count) ** 2),
    }


def many_rows(n, d, k, cluster_std=1.0, dtype=np.float64):
    from sklearn.datasets import make_blobs

    X, labels = make_blobs(n, d, centers=k, cluster_std=cluster_std, random_state=0)
    return versus_scaled_sklearn(X.astype(dtype), labels)


def sentence_embeddings(n=60_000, k=50, jitter=0.01):
    """Jittered copies of real embeddings, labeled by k-means."""
    from sklearn.cluster import KMeans

    EMBEDDINGS_PATH.parent.mkdir(exist_ok=True)
    originals, rng = load_embeddings(EMBEDDINGS_PATH)[0], np.random.default_rng(0)
    X = originals[rng.integers(len(originals), size=n)]
    X += jitter * rng.standard_normal(X.shape, F32)
    return versus_scaled_sklearn(X, KMeans(k, random_state=0).fit(X[:10_000]).predict(X))


def random_labels(n, d, k):
    labels = np.random.default_rng(0).integers(k, size=n)
    return versus_sklearn(blobs(n, d, k)[0], labels, "euclidean")


def precomputed():
    import kmedoids

    X, labels = blobs(10_000, 16, 10)
    D = fastclust.pairwise_distances(X)
    calls = versus_sklearn(D, labels, "precomputed")
    return calls | {"kmedoids": lambda: kmedoids.silhouette(D, labels, n_cpu=-1)[0]}


def sparse(metric):
    from scipy.sparse import csr_array

    rng, n = np.random.default_rng(0), 20_000
    entries = rng.random(100 * n), (np.arange(n).repeat(100), rng.integers(50_000, size=100 * n))
    return versus_sklearn(csr_array(entries, (n, 50_000)), rng.integers(10, size=n), metric)


def many():
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    X = blobs(20_000, 50, 6)[0]
    labelings = [KMeans(k, random_state=0).fit_predict(X) for k in range(2, 12)]
    return {
        OURS: lambda: fastclust.evaluate(X, labelings, scores="silhouette")["silhouette"][4],
        "scikit-learn": Scaled(partial(silhouette_score, X, labelings[4]), len(labelings)),
    }


def estimate():
    """`benchmarks.estimate_error` compares the errors."""
    from silhouette_scalable import compute_global
    from sklearn.metrics import silhouette_score

    X, labels = blobs(5_000_000, 16, 10)

    def estimate_with_scalable():  # Its error may exceed the tolerance of the check.
        compute_global(X, labels, m=10_000, threads=os.process_cpu_count())

    return {
        OURS: lambda: fastclust.silhouette_estimate(X, labels, random_state=0).score,
        "scikit-learn, 40,000 rows": partial(silhouette_score, X[:40_000], labels[:40_000]),
        "silhouette-scalable, 10,000 rows": estimate_with_scalable,
    }


def dunn():
    X, labels = blobs(5_000, 16, 10)
    return {
        OURS: partial(fastclust.dunn_score, X, labels),
        **genieclust("cluster_validity.generalised_dunn_index", X, labels, 1, 1),
    }


def case(title, floor, *arguments, quick=False, **options):
    agree = make_allclose_check(1e-5 if options.get("dtype") is F32 else 1e-8)
    setup = partial(dense, *arguments, **options)
    return Case(f"Silhouette {title}", setup, {"scikit-learn": floor}, agree, quick)


CASES = [
    case("20,000x16, k=10", 40, 20_000, 16, 10),
    case("20,000x16, k=10, float32", 80, 20_000, 16, 10, dtype=F32, quick=True),
    case("10,000x768, k=10", 2.5, 10_000, 768, 10),
    case("10,000x768, k=10, float32", 4.5, 10_000, 768, 10, dtype=F32),
    case("10,000x16, k=2,000", 15, 10_000, 16, 2_000),
    case("10,000x16, one cluster of 99%", 15, 10_000, 16, 10, largest=0.989),
    case("20,000x16, k=2", 15, 20_000, 16, 2),
    case("350x532, k=4", 2, 350, 532, 4),
    Case("Silhouette 20,000x16, 10 random labels", partial(random_labels, 20_000, 16, 10)),
    Case(
        "Silhouette 100,000x50, k=30, overlapping, float32",
        partial(many_rows, 100_000, 50, 30, 6, F32),
    ),
    Case("Silhouette 100,000x2, k=100", partial(many_rows, 100_000, 2, 100, 0.3)),
    Case("Silhouette 60,000x384 sentence embeddings, k=50", sentence_embeddings),
    Case("Silhouette 1,000,000x32, k=50", partial(many_rows, 1_000_000, 32, 50)),
    case("500x2, k=4", 15, 500, 2, 4, quick=True),
    case("20,000x16, cosine", 500, 20_000, 16, 10, metric="cosine"),
    case("20,000x16, Manhattan", 150, 20_000, 16, 10, metric="manhattan"),
    Case("Silhouette 10,000x10,000, precomputed", precomputed, {"scikit-learn": 6, "kmedoids": 2}),
    Case("Silhouette 20,000x50,000 sparse, cosine", partial(sparse, "cosine"), {"fastest": 100}),
    Case(
        "Silhouette 20,000x50,000 sparse, Euclidean", partial(sparse, "euclidean"), {"fastest": 4}
    ),
    Case("evaluate, 10 silhouettes of 20,000x50", many, {"scikit-learn": 80}),
    Case(
        "silhouette_estimate 5,000,000x16", estimate, {"fastest": 1}, make_allclose_check(atol=0.01)
    ),
    Case("Dunn 5,000x16, k=10", dunn),
]
