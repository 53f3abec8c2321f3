"""The error and the time of silhouette estimates, against the exact score.

Usage: python -m benchmarks.estimate_error [N_ROWS [N_SEEDS]]
"""

import os
import sys
from functools import partial

import numpy as np
from silhouette_scalable import compute_global
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

import fastclust
from benchmarks.timing import time_call


def generate_data_sets(n_rows):
    yield "16 features, k=10", *make_blobs(n_rows, 16, centers=10, random_state=0)
    yield "2 features, k=30, overlapping", *make_blobs(n_rows, 2, centers=30, random_state=0)
    sizes = np.geomspace(1, 1000, 20)
    sizes = np.ceil(sizes / sizes.sum() * n_rows).astype(int)
    yield "32 features, k=20, unequal sizes", *make_blobs(sizes, 32, cluster_std=4, random_state=0)


def estimate_with_fastclust(X, labels, seed):
    return fastclust.silhouette_estimate(X, labels, random_state=seed).score


def estimate_with_scalable(X, labels, seed, m):
    result = compute_global(X, labels, m=m, seed=seed, threads=os.process_cpu_count())
    return result["global_silhouette"]


def estimate_with_sklearn(X, labels, seed):
    return silhouette_score(X, labels, sample_size=10_000, random_state=seed)


ESTIMATORS = {
    "fastclust": estimate_with_fastclust,
    "silhouette-scalable, all rows": partial(estimate_with_scalable, m=-1),
    "silhouette-scalable, m=10,000": partial(estimate_with_scalable, m=10_000),
    "scikit-learn, sample_size=10,000": estimate_with_sklearn,
}


def main(n_rows=500_000, n_seeds=5):
    print("| Data | Estimator | Time, ms | RMS error |\n|---|---|--:|--:|")
    for name, X, labels in generate_data_sets(n_rows):
        exact = fastclust.silhouette_score(X, labels)
        for title, estimate in ESTIMATORS.items():
            runs = [time_call(partial(estimate, X, labels, seed)) for seed in range(n_seeds)]
            seconds, scores = np.transpose(runs)
            error = np.sqrt(np.mean((scores - exact) ** 2))
            print(f"| {name} | {title} | {seconds.min() * 1e3:,.0f} | {error:.5f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
