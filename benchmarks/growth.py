"""How time and peak memory grow when there are ten times the rows.

    python -m benchmarks.growth

Memory is what tracemalloc sees beyond the input: the arrays of NumPy and of Numba.
"""

from functools import partial

from sklearn.datasets import make_blobs

import fastclust
from benchmarks.timing import measure_min_time, measure_peak_bytes

FIXED = {"m": 2.0, "n_init": 1, "max_iter": 10, "tol": 0, "random_state": 0}
# A title, the job, (n, d, k), and the growth in time that its method implies.
JOBS = [
    ("Silhouette", fastclust.silhouette_score, (20_000, 16, 10), 100),
    ("Silhouette, k=10,000", fastclust.silhouette_score, (20_000, 16, 10_000), 100),
    (
        "Cosine silhouette",
        partial(fastclust.silhouette_score, metric="cosine"),
        (200_000, 16, 10),
        10,
    ),
    (
        "Manhattan silhouette",
        partial(fastclust.silhouette_score, metric="manhattan"),
        (20_000, 16, 10),
        12,
    ),
    ("Silhouette estimate", fastclust.silhouette_estimate, (500_000, 16, 10), 10),
    (
        "Nearest of 1,000",
        lambda X, y: fastclust.pairwise_distances_argmin(X, X[:1000]),
        (100_000, 32, 10),
        10,
    ),
    ("Calinski-Harabasz", fastclust.calinski_harabasz_score, (1_000_000, 32, 20), 10),
    ("Davies-Bouldin", fastclust.davies_bouldin_score, (1_000_000, 32, 20), 10),
    ("Adjusted Rand", lambda X, y: fastclust.adjusted_rand_score(y, y), (1_000_000, 1, 100), 10),
    ("FCM", lambda X, y: fastclust.FuzzyCMeans(10, **FIXED).fit(X), (100_000, 16, 10), 10),
    ("RFCM", lambda X, y: fastclust.RoughFuzzyCMeans(10, **FIXED).fit(X), (100_000, 16, 10), 10),
    (
        "Consensus",
        lambda X, y: fastclust.ConsensusClustering(range(2, 8), n_init=1, random_state=0).fit(X),
        (10_000, 20, 4),
        10,
    ),
]


def measure(job, n, d, k):
    call = partial(job, *make_blobs(n, d, centers=k, random_state=0))
    return measure_min_time(call)[0], measure_peak_bytes(call) / 1e6


def main():
    print("| Job | X | ms | Peak, MB | At 10n, ms | Peak, MB | Time grew | Method |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for title, job, (n, d, k), expected in JOBS:
        job(*make_blobs(n, d, centers=k))  # Compiles.
        small, large = measure(job, n, d, k), measure(job, 10 * n, d, k)
        cells = " | ".join(f"{s * 1e3:,.1f} | {megabytes:,.1f}" for s, megabytes in (small, large))
        print(f"| {title} | {n:,}×{d} | {cells} | {large[0] / small[0]:.0f}x | {expected}x |")


if __name__ == "__main__":
    main()
