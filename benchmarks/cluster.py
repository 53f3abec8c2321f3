"""Jobs on two one-thread Dask workers: their speed beside two local threads, and their traffic.

    python -m benchmarks.cluster [speed] [traffic] [memory]

Traffic is all that crosses the loopback interface, so nothing else should be using it.
"""

import sys
import warnings
from functools import partial
from time import perf_counter

import dask.array as da
import numpy as np
import psutil
from distributed import get_task_stream, wait

import fastclust
from tests.conftest import local_client

CHUNK_ROWS = 250_000


def make_centers(d, k):
    return np.random.default_rng(0).normal(size=(k, d))


def make_chunk_labels(seed, n, k):
    return np.random.default_rng(seed).integers(k, size=n)


def make_chunk_rows(seed, n, d, k):
    noise = np.random.default_rng([seed, 1]).normal(size=(n, d))
    return make_centers(d, k)[make_chunk_labels(seed, n, k)] + noise


def make_lazy_blobs(n, d, k):
    """Overlapping blobs as a lazy Dask array, and their labels."""
    count = max(n // CHUNK_ROWS, 2)
    X = da.map_blocks(
        lambda block_id: make_chunk_rows(block_id[0], n // count, d, k),
        chunks=((n // count,) * count, (d,)),
        meta=np.empty((0, 0)),
    )
    return X, np.concatenate([make_chunk_labels(seed, n // count, k) for seed in range(count)])


def fit_consensus(X, labels):
    return fastclust.ConsensusClustering(range(2, 8), random_state=0).fit(X)


def fit_cmeans(model, X, labels, iterations):
    k = labels.max() + 1
    return model(k, m=1.2, init=make_centers(X.shape[1], k), max_iter=iterations, tol=0).fit(X)


def score_adjusted_rand(X, labels):
    return fastclust.adjusted_rand_score(X[:, 0] > 0, X[:, 1] > 0)


FCM, RFCM = (partial(fit_cmeans, m) for m in (fastclust.FuzzyCMeans, fastclust.RoughFuzzyCMeans))
# A title, the job, whether X is a Dask array, and (n, d, k).
LONG_JOBS = [
    ("Silhouette, in memory", fastclust.silhouette_score, False, (250_000, 16, 10)),
    ("Silhouette, Dask array", fastclust.silhouette_score, True, (250_000, 16, 10)),
    ("Consensus, in memory", fit_consensus, False, (100_000, 20, 4)),
    ("FCM, 20 iterations", partial(FCM, iterations=20), True, (4_000_000, 32, 64)),
    ("RFCM, 20 iterations", partial(RFCM, iterations=20), True, (4_000_000, 32, 64)),
]
GROWING_JOBS = [
    ("Silhouette, in memory", fastclust.silhouette_score, False, (20_000, 200_000)),
    ("Silhouette, Dask array", fastclust.silhouette_score, True, (20_000, 200_000)),
    ("Consensus, in memory", fit_consensus, False, (10_000, 100_000)),
    ("Calinski-Harabasz", fastclust.calinski_harabasz_score, True, (1_000_000, 10_000_000)),
    ("Adjusted Rand", score_adjusted_rand, True, (1_000_000, 10_000_000)),
    ("FCM, 10 iterations", partial(FCM, iterations=10), True, (1_000_000, 10_000_000)),
    ("RFCM, 10 iterations", partial(RFCM, iterations=10), True, (1_000_000, 10_000_000)),
]


def load_array(client, X, chunked):
    """X in this process, or persisted on the workers."""
    if not chunked:
        return X.compute(scheduler="threads")
    wait(X := client.persist(X))
    return X


def time_job(job, X, labels, client):
    start = perf_counter()
    with fastclust.config_context(client=client, n_jobs=2, progress=False):
        job(X, labels)
    return perf_counter() - start


def report_speed(client):
    print("| Job | X | Two threads, s | Two workers, s | Relative speed |\n|---|---|--:|--:|--:|")
    for title, job, chunked, (n, d, k) in LONG_JOBS:
        X, labels = make_lazy_blobs(n, d, k)
        sides = (
            (load_array(client, X, False), labels, None),
            (load_array(client, X, chunked), labels, client),
        )
        local, remote = np.min([[time_job(job, *side) for side in sides] for _ in range(3)], axis=0)
        print(f"| {title} | {n:,}×{d} | {local:.1f} | {remote:.1f} | {local / remote:.0%} |")


def report_traffic(client):
    def count_sent_bytes():
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent

    print("| Job | Rows | X, MB | Tasks | Sent, MB |\n|---|--:|--:|--:|--:|")
    for title, job, chunked, sizes in GROWING_JOBS:
        for n in sizes:
            X, labels = make_lazy_blobs(n, 16, 10)
            X = load_array(client, X, chunked)
            with get_task_stream(client) as stream:
                before = count_sent_bytes()
                time_job(job, X, labels, client)
                megabytes = (count_sent_bytes() - before) / 1e6
            cells = f"{n:,} | {X.nbytes / 1e6:,.0f} | {len(stream.data):,} | {megabytes:,.1f}"
            print(f"| {title} | {cells} |")


def report_memory(client):
    X, labels = make_lazy_blobs(32_000_000, 16, 10)
    seconds = time_job(fastclust.calinski_harabasz_score, X, labels, client)
    print(f"Calinski-Harabasz of {X.nbytes / 1e9:.1f} GB on two workers of 0.5 GB: {seconds:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # About the quality of fits that are only timed.
    parts = {"speed": report_speed, "traffic": report_traffic, "memory": report_memory}
    for name in sys.argv[1:] or parts:
        limit = "500MB" if name == "memory" else None
        with local_client(memory_limit=limit) as client, client.as_current():
            parts[name](client)
