"""`assess_stability` beside the time that the same call spends in its clusterer."""

from time import perf_counter

import numpy as np
from sklearn.datasets import make_blobs

import fastclust
from benchmarks.case import OURS, Case, SelfTimed
from benchmarks.search_data import run_leiden, simulate_cells
from benchmarks.timing import time_call

ROW_COUNT = 50_000
PEER = "the fits alone"


def create_calls(X, labels, clusterer, resample_count):
    rng = np.random.default_rng(0)
    resamples = [np.sort(rng.permutation(ROW_COUNT)[:40_000]) for _ in range(resample_count)]
    fit_seconds, runs = [], []

    def time_clusterer(rows):
        seconds, result = time_call(lambda: clusterer(rows))
        fit_seconds.append(seconds)
        return result

    def assess():
        fit_seconds.clear()
        start = perf_counter()
        fastclust.assess_stability(X, labels, time_clusterer, resamples=resamples, n_jobs=1)
        runs.append((perf_counter() - start, sum(fit_seconds)))

    # The harness's first two calls and its last one are not among those that it times.
    return {OURS: assess, PEER: SelfTimed(lambda: (min(runs[2:-1])[1], None))}


def create_kmeans_calls():
    from sklearn.cluster import KMeans

    X, labels = make_blobs(ROW_COUNT, 20, centers=10, cluster_std=6, random_state=0)
    return create_calls(X, labels, lambda X: KMeans(10, random_state=0).fit_predict(X), 20)


def create_leiden_calls():
    problem = simulate_cells(0, ROW_COUNT)
    return create_calls(problem.X, problem.labels_true, lambda X: run_leiden(X), 3)


CASES = [
    Case("assess_stability 50,000x20, scikit-learn's KMeans", create_kmeans_calls, {PEER: 0.87}),
    Case("assess_stability of a 50,000-row graph, Leiden", create_leiden_calls, {PEER: 0.87}),
]
