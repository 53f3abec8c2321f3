"""Each O(n²d) job as a fraction of the peak that its instruction mix allows.

    python -m benchmarks.peak

The peak is the metric's own tile, repeated on all cores over operands in the first-level
cache, with nothing packed, stored or is_summed by cluster. A job that returns a matrix is also
charged the time to fill one. Matrix multiplication is printed for scale.
"""

from functools import partial

import numba
import numpy as np
from sklearn.datasets import make_blobs

import fastclust
from benchmarks.timing import measure_min_time
from fastclust._distances import create_pairwise_distances
from fastclust._distances.dot_products import select_expansion_origin
from fastclust._execution.limits import count_available_cores
from fastclust._execution.threads import run_blocks
from fastclust._validation.arrays import as_readonly_array
from fastclust.kernels.distances.metrics import DotProductExpansion, distance
from fastclust.kernels.scores.silhouette import append_panel_norms
from fastclust.kernels.simd.memory import allocate_scratch, broadcast_samples, load_panel, store
from fastclust.kernels.simd.panels import allocate_empty_panels, pack_panels
from fastclust.kernels.simd.tile import ROWS

THREADS = count_available_cores()
CACHED_FEATURES, ROUNDS = 128, 5
F32, F64 = np.float32, np.float64


@numba.njit(nogil=True, fastmath={"contract"})
def repeat_tile(metric, panels, rounds):
    lanes = panels.shape[2]
    out = allocate_scratch(panels, 32, 32)
    for iteration in range(rounds):
        row = iteration * ROWS & (lanes - 1)
        store(
            out,
            (row, 0),
            distance(metric, broadcast_samples(panels, row, ROWS), load_panel(panels, lanes)),
        )
    return out[0, 0]


def measure_seconds(call):
    call()
    return measure_min_time(call, 0.15)[0]


def measure_pair_seconds(X, metric, is_summed):
    """At the peak. Long rows would leave the cache, so their cost is extended along a line."""
    d = X.shape[1]
    if d > CACHED_FEATURES and X.dtype != bool:
        short, long = (
            measure_pair_seconds(X[:, :f], metric, is_summed) for f in (16, CACHED_FEATURES)
        )
        return short + (long - short) * (d - 16) / (CACHED_FEATURES - 16)
    distances = create_pairwise_distances(X, None, metric, {}, 1)
    origin = select_expansion_origin(distances, np.arange(len(X)) if is_summed else None)
    tile, lanes, rounds = distances.metric, distances.lanes, 100_000
    panels = allocate_empty_panels(
        2 * lanes, distances.X.shape[1] + (origin is not None), distances.X.dtype
    )
    pack_panels(distances.X, panels, 0, 2)
    if origin is not None:
        tile = DotProductExpansion(tile)
        append_panel_norms(panels, origin)
    task = partial(repeat_tile, tile, as_readonly_array(panels), rounds)
    elapsed = measure_seconds(partial(run_blocks, lambda _: task(), THREADS, THREADS))
    return elapsed / (THREADS * rounds * ROWS * lanes)


def measure_fill_seconds(n, dtype):
    def fill():
        parts = np.array_split(np.empty((n, n), dtype), THREADS)
        run_blocks(lambda part: parts[part].fill(1), THREADS, THREADS)

    return measure_seconds(fill)


def prepare_matrix(X, labels, metric):
    n = len(X) // 2
    call = partial(fastclust.pairwise_distances, X[:n], X[n:], metric)
    return call, n * n, measure_fill_seconds(n, call().dtype)


def prepare_silhouette(X, labels, metric):
    labels = np.random.default_rng(0).permutation(labels)  # So that no pair is pruned.
    return partial(fastclust.silhouette_score, X, labels, metric=metric), len(X) ** 2 / 2, 0


def prepare_argmin(X, labels, metric):
    call = partial(fastclust.pairwise_distances_argmin, X[1000:], X[:1000], metric=metric)
    return call, 1000 * (len(X) - 1000), 0


JOBS = [
    *((prepare_matrix, "euclidean", 10_000, d, dtype) for d in (32, 256) for dtype in (F64, F32)),
    *(
        (prepare_matrix, name, 10_000, 32, F64)
        for name in ("manhattan", "chebyshev", "canberra", "cosine")
    ),
    (prepare_matrix, "hamming", 10_000, 1024, bool),
    *((prepare_argmin, "euclidean", 101_000, 32, dtype) for dtype in (F64, F32)),
    *((prepare_silhouette, "euclidean", 20_000, 16, dtype) for dtype in (F64, F32)),
    *((prepare_silhouette, "euclidean", 10_000, 768, dtype) for dtype in (F64, F32)),
    (prepare_silhouette, "chebyshev", 20_000, 16, F64),
]


def main():
    for dtype in F64, F32:
        A = np.ones((2000, 2000), dtype)
        rate = 2 * 2000**3 / measure_seconds(partial(np.dot, A, A.copy())) / 1e9
        print(f"Matrix multiplication in {np.dtype(dtype)}: {rate:.0f} GFLOP/s.")
    print("\n| Job | d | dtype | ms | At peak, ms | Fraction | As a product, GFLOP/s |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for job, metric, n, d, dtype in JOBS:
        X, labels = make_blobs(n, d, centers=10, random_state=0)
        X = X > 0 if dtype is bool else X.astype(dtype)
        rounds = []
        for _ in range(ROUNDS):  # Alternately, so that both sides see the same load.
            call, n_pairs, write_time = job(X, labels, metric)
            rounds.append(
                (
                    measure_seconds(call),
                    measure_pair_seconds(X, metric, job is prepare_silhouette),
                    write_time,
                )
            )
        elapsed, per_pair, write_time = np.min(rounds, axis=0)
        minimum = n_pairs * per_pair + write_time
        cells = f"{elapsed * 1e3:.1f} | {minimum * 1e3:.1f} | {minimum / elapsed:.0%}"
        rate = 2 * n_pairs * d / elapsed / 1e9
        name = job.__name__.removeprefix("prepare_")
        print(f"| {name}, {metric} | {d:,} | {X.dtype} | {cells} | {rate:,.0f} |")


if __name__ == "__main__":
    main()
